#!lua flags=allow-oom
-- Records how many bytes of history a network holds. A negative size removes it from the registry.
-- If all networks together hold more than `most`, returns the largest one and the size that it
-- should shrink to. That size leaves a little room, so that its next checkpoint does not exceed the
-- limit again.
local registry, total_key = unpack(KEYS)
local name, bytes, most = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])

local before = tonumber(redis.call('ZSCORE', registry, name))
if not before then return {} end
if bytes < 0 then redis.call('ZREM', registry, name) else redis.call('ZADD', registry, bytes, name) end
local excess = redis.call('INCRBY', total_key, string.format('%d', math.max(bytes, 0) - before)) - most
local largest = redis.call('ZRANGE', registry, -1, -1, 'WITHSCORES')
if excess <= 0 or #largest == 0 then return {} end
local size = tonumber(largest[2])
return {largest[1], math.floor(math.max(size - excess - size / 32, size / 2))}
