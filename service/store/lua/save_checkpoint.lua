#!lua flags=allow-oom
-- Stores a checkpoint whose readings are all in history, and trims the journal. Only ever forward.
-- It runs when Redis is full, since it is what frees the journal.
local cursor_id, cursor_token, journal_bytes, log_end, history_most, final = unpack(ARGV, 3, 8)

local saved_id, saved_bytes, archived =
  unpack(redis.call('HMGET', meta, 'saved_id', 'saved_bytes', 'archived'))
if not in_journal(cursor_id, cursor_token) or tonumber(archived or 0) < tonumber(log_end)
  or tonumber(saved_bytes or 0) > tonumber(journal_bytes) or not replace_hash(checkpoint, 9) then
  return {'overtaken'}
end
redis.call('HSET', checkpoint, 'format', FORMAT)
redis.call('HSET', meta, 'saved_id', cursor_id, 'saved_bytes', journal_bytes)

-- A busy network keeps the stretch before the checkpoint, so that other workers need not reload.
local keep_from = final ~= '' and cursor_id or saved_id
if keep_from then redis.call('XTRIM', journal, 'MINID', keep_from) end
return {'ok', trim_history(tonumber(history_most))}
