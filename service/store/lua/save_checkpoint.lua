#!lua flags=allow-oom
-- Stores a checkpoint, moves its readings into history and trims the journal. Only ever forward.
-- It runs when Redis is full, since it is what frees the journal.
local cursor_id, cursor_token, journal_bytes, archived_from, archived_to, chunk, chunk_note,
  history_most, final = unpack(ARGV, 3, 11)

local saved_id, saved_bytes, archived =
  unpack(redis.call('HMGET', meta, 'saved_id', 'saved_bytes', 'archived'))
if not in_journal(cursor_id, cursor_token) or (archived or '0') ~= archived_from
  or tonumber(saved_bytes or 0) > tonumber(journal_bytes) then
  return {'overtaken'}
end

redis.call('UNLINK', checkpoint)
redis.call('HSET', checkpoint, 'format', FORMAT, unpack(ARGV, 12))
redis.call('HSET', meta, 'saved_id', cursor_id, 'saved_bytes', journal_bytes, 'archived', archived_to)
if chunk ~= '' then
  redis.call('HSET', chunks, archived_from, chunk)
  redis.call('RPUSH', chunk_index, chunk_note)
  redis.call('HINCRBY', meta, 'history_bytes', cjson.decode(chunk_note).bytes)
end

-- A busy network keeps the stretch before the checkpoint, so that other workers need not reload.
local keep_from = final ~= '' and cursor_id or saved_id
if keep_from then redis.call('XTRIM', journal, 'MINID', keep_from) end
return {'ok', trim_history(tonumber(history_most))}
