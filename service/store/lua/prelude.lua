-- The start of every script on a network's keys. It ends the script, with nothing changed, if the
-- network is stored in another format than the caller expects, or by a newer release.
local meta, journal, pieces, models = unpack(KEYS)
local FORMAT, MATHS = ARGV[1], tonumber(ARGV[2])

local format, maths = unpack(redis.call('HMGET', meta, 'format', 'maths'))
if format ~= FORMAT and (format or redis.call('EXISTS', journal) == 1) then
  return {'format', format or 'none'}
end
if maths and tonumber(maths) > MATHS then return {'maths', maths} end

-- After a failover or a restore, another entry may have the same id, so the token must match too.
local function in_journal(id, token)
  local entry = id ~= '' and redis.call('XRANGE', journal, id, id)[1]
  return entry and entry[2][2] == token
end

-- Deletes every piece in the hash that the manifest does not list. If a listed piece is missing,
-- it changes nothing and returns false.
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
