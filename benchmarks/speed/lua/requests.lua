-- Sends prepared requests in turn. Arguments: their file, and the mean pause in milliseconds.
local requests, next_one, pause = {}, 0, 0

function init(args)
  local file = assert(io.open(args[1], "rb"))
  for method, path, length in file:lines("*l", "*l", "*l") do
    local body = file:read(tonumber(length))
    requests[#requests + 1] = wrk.format(method, path, nil, method ~= "GET" and body or nil)
  end
  pause = tonumber(args[2])
  if pause == 0 then delay = nil end
end

function request()
  next_one = next_one % #requests + 1
  return requests[next_one]
end

function delay()
  return math.floor(math.random() * 2 * pause + 0.5)
end
