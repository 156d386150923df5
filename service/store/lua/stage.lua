#!lua
-- Holds pieces of a backup that is being restored. What a killed worker leaves behind expires.
redis.call('HSET', KEYS[1], unpack(ARGV))
return redis.call('EXPIRE', KEYS[1], 600)
