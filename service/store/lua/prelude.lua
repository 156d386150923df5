-- Opens every script on a network's keys. Returns before anything is touched
-- unless this release may read what is stored.
local meta, journal, checkpoint, chunks, chunk_index, field = unpack(KEYS)
local FORMAT, MATHS = ARGV[1], tonumber(ARGV[2])

local format, maths = unpack(redis.call('HMGET', meta, 'format', 'maths'))
if format ~= FORMAT and (format or redis.call('EXISTS', journal) == 1) then
  return {'format', format or 'none'}
end
if maths and tonumber(maths) > MATHS then return {'maths', maths} end

-- Stream ids keep rising after a failover or a restore, so an entry is known by its token too.
local function in_journal(id, token)
  local entry = id ~= '' and redis.call('XRANGE', journal, id, id)[1]
  return entry and entry[2][2] == token
end

-- Drops the oldest history until at most `most` bytes are left. Returns how many are.
local function trim_history(most)
  local bytes = tonumber(redis.call('HGET', meta, 'history_bytes') or 0)
  while bytes > most do
    local oldest = redis.call('LPOP', chunk_index)
    if not oldest then return 0 end
    local chunk = cjson.decode(oldest)
    redis.call('HDEL', chunks, string.format('%d', chunk.start))
    bytes = redis.call('HINCRBY', meta, 'history_bytes', -chunk.bytes)
  end
  return bytes
end

-- ARGV[first] counts the fields that wait in the last key; with none, they follow it in ARGV.
-- False, with nothing changed, if Redis has lost any of them.
local function replace_hash(key, first)
  local staging, staged = KEYS[#KEYS], tonumber(ARGV[first])
  if staged > 0 and redis.call('HLEN', staging) ~= staged then return false end
  redis.call('UNLINK', key)
  if staged == 0 then return redis.call('HSET', key, unpack(ARGV, first + 1)) end
  redis.call('RENAME', staging, key)
  return redis.call('PERSIST', key)
end
