#!lua
-- Replaces a network with a backup. With its first line, a full Redis refuses it before any change.
local staging = KEYS[#KEYS]
local replace, cursor_id, token, journal_bytes, archived, field_epoch, field_position,
  notes, model_fields = unpack(ARGV, 3, 11)
local last_note = 11 + tonumber(notes)
local last_of_model = last_note + tonumber(model_fields)

if format and replace == '' then return {'exists', 0} end
if redis.call('HLEN', staging) ~= tonumber(notes) then return {'lost', 0} end

redis.call('UNLINK', unpack(KEYS, 1, #KEYS - 1))
local bytes = 0
for place = 12, last_note do
  redis.call('RPUSH', chunk_index, ARGV[place])
  bytes = bytes + cjson.decode(ARGV[place]).bytes
end
if bytes > 0 then
  redis.call('RENAME', staging, chunks)
  redis.call('PERSIST', chunks)
end
redis.call('HSET', checkpoint, 'format', FORMAT, unpack(ARGV, last_of_model + 1))
redis.call('XADD', journal, cursor_id, 'token', token, 'time', '0', 'events', '[]')
redis.call('HSET', meta, 'format', FORMAT, 'maths', MATHS, 'born', token, 'tail', token,
  'decision', token, 'saved_id', cursor_id, 'saved_bytes', journal_bytes, 'archived', archived,
  'history_bytes', string.format('%d', bytes))
if last_of_model > last_note then
  redis.call('HSET', field, unpack(ARGV, last_note + 1, last_of_model))
  redis.call('HSET', meta, 'field_epoch', field_epoch, 'field_position', field_position)
end
return {'ok', bytes}
