-- Adds a network to the registry and returns 1. Returns 0 if `most` others are already there.
local registry, name, most = KEYS[1], ARGV[1], tonumber(ARGV[2])
if redis.call('ZSCORE', registry, name) then return 1 end
if redis.call('ZCARD', registry) >= most then return 0 end
return redis.call('ZADD', registry, 0, name)
