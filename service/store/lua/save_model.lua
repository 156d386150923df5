#!lua
-- Stores the field model's learned parameters, and returns them. `key` identifies the training. If
-- another worker has stored a result under the same key, that result is returned instead. A full
-- Redis may refuse this script, since the parameters can be learned again.
local quantity, key, parameters = unpack(ARGV, 3)

local stored = redis.call('HGET', models, quantity)
if stored and string.sub(stored, 1, #key) == key then return {'ok', string.sub(stored, #key + 1)} end
if format then redis.call('HSET', models, quantity, key .. parameters) end
return {'ok', parameters}
