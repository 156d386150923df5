#!lua flags=allow-oom
-- Removes one of a network's API keys, or all of them if none is named. Returns how many.
local records, of_network, version = unpack(KEYS)
local new_version, id = unpack(ARGV)

local removed = 0
for _, each in ipairs(id and {id} or redis.call('SMEMBERS', of_network)) do
  redis.call('SREM', of_network, each)
  removed = removed + redis.call('HDEL', records, each)
end
if removed > 0 then redis.call('SET', version, new_version) end
return removed
