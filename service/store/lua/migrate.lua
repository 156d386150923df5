#!lua flags=allow-oom
-- Moves a network to a new format at one stroke, if its checkpoint is still the one that was
-- converted. The keys after the usual ones held the old checkpoint.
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
