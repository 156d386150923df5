#!lua flags=allow-oom
-- Adds the next chunk of the reading log to history, if no other worker has.
local cursor_id, cursor_token, from, to, chunk, note, history_most = unpack(ARGV, 3)

if not in_journal(cursor_id, cursor_token)
  or (redis.call('HGET', meta, 'archived') or '0') ~= from then
  return {'overtaken'}
end
redis.call('HSET', chunks, from, chunk)
redis.call('RPUSH', chunk_index, note)
redis.call('HSET', meta, 'archived', to)
redis.call('HINCRBY', meta, 'history_bytes', cjson.decode(note).bytes)
return {'ok', trim_history(tonumber(history_most))}
