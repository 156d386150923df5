-- Opens every script on a network's keys. Returns before anything is touched
-- unless what is stored has the format that the caller expects.
local meta, journal, pieces, models = unpack(KEYS)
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

-- Leaves the hash with the manifest's pieces alone. False, with nothing changed, if one is missing.
local function keep_pieces(hash, manifest)
  local wanted = {}
  for _, name in ipairs(cjson.decode(manifest).pieces) do
    if redis.call('HEXISTS', hash, name) == 0 then return false end
    wanted[name] = true
  end
  for _, name in ipairs(redis.call('HKEYS', hash)) do
    if not wanted[name] then redis.call('HDEL', hash, name) end
  end
  return true
end
