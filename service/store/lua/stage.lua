#!lua
-- Holds a piece of a hash that is on its way. What a killed worker leaves behind expires.
local staging, name, value = KEYS[1], unpack(ARGV)
redis.call('HSET', staging, name, value)
return redis.call('EXPIRE', staging, 600)
