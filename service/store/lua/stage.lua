#!lua
-- Holds pieces of a backup that is being restored. They expire, in case the worker is killed.
redis.call('HSET', KEYS[1], unpack(ARGV))
return redis.call('EXPIRE', KEYS[1], 600)
