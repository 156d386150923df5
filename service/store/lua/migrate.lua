#!lua flags=allow-oom
-- Switches a network to a new format, unless its checkpoint has changed since it was converted.
-- The keys from the fifth on hold the old checkpoint, and are deleted.
local new_format, saved_id, manifest = unpack(ARGV, 3)

if not format or (redis.call('HGET', meta, 'saved_id') or '') ~= saved_id then return {'overtaken'} end
if manifest ~= '' then
  if not keep_pieces(pieces, manifest) then return {'overtaken'} end
  redis.call('HSET', meta, 'manifest', manifest)
end
redis.call('HSET', meta, 'format', new_format, 'maths', MATHS)
redis.call('HDEL', meta, 'archived', 'field_epoch', 'field_position', 'born')
redis.call('UNLINK', unpack(KEYS, 5))
return {'ok'}
