#!lua flags=allow-oom
-- Stores the field model. A model that skipped readings starts a new epoch, which all must adopt.
local cursor_id, cursor_token, epoch, new_epoch, position = unpack(ARGV, 3, 7)

local stored_epoch, stored_position =
  unpack(redis.call('HMGET', meta, 'field_epoch', 'field_position'))
if not in_journal(cursor_id, cursor_token) or (stored_epoch or '0') ~= epoch
  or (new_epoch == epoch and tonumber(stored_position or 0) >= tonumber(position))
  or not replace_hash(field, 8) then
  return {'overtaken'}
end
redis.call('HSET', meta, 'field_epoch', new_epoch, 'field_position', position)
return {'ok'}
