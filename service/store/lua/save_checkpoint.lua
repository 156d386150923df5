#!lua flags=allow-oom
-- Makes a checkpoint of pieces that are stored already, and trims the journal. Only ever forward.
-- It runs when Redis is full, since it is what frees the journal.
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

-- A busy network keeps the stretch before the checkpoint, so that other workers need not reload.
local keep_from = (final ~= '' or erases ~= '') and cursor_id or saved_id
if keep_from then redis.call('XTRIM', journal, 'MINID', keep_from) end
return {'ok'}
