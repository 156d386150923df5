#!lua flags=allow-oom
-- Makes uploaded pieces the network's checkpoint, unless it has a later one, and trims the journal.
-- It runs even when Redis is full, since trimming is what makes room.
local cursor_id, cursor_token, journal_bytes, manifest, written, history_bytes, final, erases =
  unpack(ARGV, 3)

local saved_id, saved_bytes = unpack(redis.call('HMGET', meta, 'saved_id', 'saved_bytes'))
if not in_journal(cursor_id, cursor_token) or tonumber(saved_bytes or 0) > tonumber(journal_bytes)
  or not keep_pieces(pieces, manifest) then
  return {'overtaken'}
end
redis.call('HSET', meta, 'maths', MATHS, 'manifest', manifest, 'saved_id', cursor_id,
  'saved_bytes', journal_bytes, 'saved_written', written, 'history_bytes', history_bytes)
if erases ~= '' then redis.call('UNLINK', models) end

-- Usually the entries since the previous checkpoint stay, so that other workers can catch up
-- without reloading. They are trimmed if the network is idle, or if they hold data that was
-- removed.
local keep_from = (final ~= '' or erases ~= '') and cursor_id or saved_id
if keep_from then redis.call('XTRIM', journal, 'MINID', keep_from) end
return {'ok'}
