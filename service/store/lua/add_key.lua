#!lua
-- Stores an API key's record, unless there are too many. A new `version` clears workers' caches.
local records, of_network, version = unpack(KEYS)
local new_version, id, record, most = unpack(ARGV)

if redis.call('HLEN', records) >= tonumber(most) then return 0 end
redis.call('HSET', records, id, record)
redis.call('SADD', of_network, id)
redis.call('SET', version, new_version)
return 1
