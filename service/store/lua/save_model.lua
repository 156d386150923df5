#!lua
-- Stores learned parameters, and returns them. If another worker has stored the same training's
-- result, it returns that instead. A full Redis refuses it, since they can be learned again.
local quantity, key, parameters = unpack(ARGV, 3)

local stored = redis.call('HGET', models, quantity)
if stored and string.sub(stored, 1, #key) == key then return {'ok', string.sub(stored, #key + 1)} end
if format then redis.call('HSET', models, quantity, key .. parameters) end
return {'ok', parameters}
