-- Lists a network, unless there are too many.
local registry, name, most = KEYS[1], ARGV[1], tonumber(ARGV[2])
if redis.call('ZSCORE', registry, name) then return 1 end
if redis.call('ZCARD', registry) >= most then return 0 end
return redis.call('ZADD', registry, 0, name)
