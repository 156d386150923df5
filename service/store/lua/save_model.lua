#!lua
-- Stores what a training gave, unless another worker has: then all use that. It can be learned
-- again, so a full Redis refuses it.
local quantity, key, parameters = unpack(ARGV, 3)

local stored = redis.call('HGET', models, quantity)
if stored and string.sub(stored, 1, #key) == key then return {'ok', string.sub(stored, #key + 1)} end
if format then redis.call('HSET', models, quantity, key .. parameters) end
return {'ok', parameters}
