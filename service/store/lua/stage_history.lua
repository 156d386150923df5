#!lua
-- Holds a chunk of a restore under way. What a killed worker leaves behind expires.
local staging, start, chunk, seconds = KEYS[1], unpack(ARGV)
redis.call('HSET', staging, start, chunk)
return redis.call('EXPIRE', staging, seconds)
