#!lua flags=no-writes
-- A model saved under other maths is left out, and learned again from history.
local epoch, position = unpack(redis.call('HMGET', meta, 'field_epoch', 'field_position'))
local field_maths, model = unpack(redis.call('HMGET', field, 'maths', 'model'))
return {'ok', epoch or '0', position or '0', tonumber(field_maths or 0) == MATHS and model or ''}
