#!lua flags=no-writes
-- Returns the version of the set of API keys, and the record of one key.
local records, version = unpack(KEYS)
return {redis.call('GET', version), redis.call('HGET', records, ARGV[1])}
