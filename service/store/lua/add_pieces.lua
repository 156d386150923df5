#!lua flags=allow-oom
-- Stores pieces of a checkpoint that is on its way, unless a later one has trimmed the journal.
if not in_journal(ARGV[3], ARGV[4]) then return {'overtaken'} end
redis.call('HSET', pieces, unpack(ARGV, 5))
return {'ok'}
