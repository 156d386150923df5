-- Appends to the journal and returns the entries that the worker missed. See `Journal.sync`.
local cursor_id, cursor_token, create, worker, token, events, decides, basis, hand_outs =
  unpack(ARGV, 3)

local tail, decision, saved_bytes, saved_written =
  unpack(redis.call('HMGET', meta, 'tail', 'decision', 'saved_bytes', 'saved_written'))

local missed = {}
if cursor_token ~= (tail or '') then
  if cursor_id == '' then
    if saved_bytes then return {'stale'} end
    missed = redis.call('XRANGE', journal, '-', '+')
  elseif tail and in_journal(cursor_id, cursor_token) then
    missed = redis.call('XRANGE', journal, '(' .. cursor_id, '+')
  else
    return {'stale'}
  end
end

local clock = redis.call('TIME')
local now = string.format('%s.%06d', clock[1], clock[2])
if not format and create == '' then return {'absent', now} end

local function append(entry_token, payload, is_decision)
  local id = redis.call('XADD', journal, '*', 'token', entry_token, 'time', now, 'events', payload)
  if is_decision then decision = entry_token end
  redis.call('HSET', meta, 'tail', entry_token, 'decision', decision or '')
  if tonumber(maths or 0) < MATHS then redis.call('HSET', meta, 'format', FORMAT, 'maths', MATHS) end
  return id
end

-- Hand-outs are appended if the worker missed no entry. They are also appended if it missed only
-- readings, provided that it has caught up once since they were requested. In that case `basis` is
-- the token of the last decision (any entry but readings) that the worker has seen; otherwise it is
-- '-'. A worker whose hand-outs are refused because of another's decision takes the `floor`, a lock
-- that lets only its own hand-outs in for up to 0.25 s, so that it cannot be starved.
local hand_outs_id, events_id = '', ''
if hand_outs ~= '' then
  local holder, held_until = unpack(redis.call('HMGET', meta, 'floor', 'floor_until'))
  if holder and holder ~= worker and tonumber(held_until) > tonumber(now) then
    -- Another worker holds the floor, so these hand-outs must wait.
  elseif #missed == 0 or basis == (decision or '-') then
    hand_outs_id = append(token .. 'h', hand_outs, true)
    if holder then redis.call('HDEL', meta, 'floor', 'floor_until') end
  elseif basis ~= '-' then
    redis.call('HSET', meta, 'floor', worker, 'floor_until', string.format('%.6f', now + 0.25))
  end
end
if events ~= '' then events_id = append(token, events, decides ~= '') end

return {'ok', now, missed, hand_outs_id, events_id, decision or '',
  saved_bytes or '0', saved_written or '0'}
