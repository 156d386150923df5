#!lua flags=no-writes
local records, version = unpack(KEYS)
return {redis.call('GET', version), redis.call('HGET', records, ARGV[1])}
