#!lua flags=allow-oom
-- Stores some pieces of a checkpoint that is being uploaded. It refuses them if the checkpoint's
-- last entry has left the journal, since a later checkpoint then exists.
if not in_journal(ARGV[3], ARGV[4]) then return {'overtaken'} end
redis.call('HSET', pieces, unpack(ARGV, 5))
return {'ok'}
