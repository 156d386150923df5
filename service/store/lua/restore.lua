#!lua
-- Replaces a network with a backup.
-- The `#!lua` line makes a full Redis refuse the script before it changes anything.
local staging = KEYS[#KEYS]
local new_format, replace, cursor_id, token, journal_bytes, manifest, history_bytes = unpack(ARGV, 3)

if format and replace == '' then return {'exists'} end
if not keep_pieces(staging, manifest) then return {'lost'} end

redis.call('UNLINK', unpack(KEYS, 1, #KEYS - 1))
redis.call('RENAME', staging, pieces)
redis.call('PERSIST', pieces)
redis.call('XADD', journal, cursor_id, 'token', token, 'time', '0', 'events', '[]')
redis.call('HSET', meta, 'format', new_format, 'maths', MATHS, 'tail', token, 'decision', token,
  'manifest', manifest, 'saved_id', cursor_id, 'saved_bytes', journal_bytes,
  'history_bytes', history_bytes)
return {'ok'}
