-- Each thread is a gateway: it asks for a schedule, reports those locations, and repeats.
-- Arguments: the networks' common prefix, how many of them there are, and k.
local ask, report_path, body, carried
readings = 0

function init(args)
  local network = args[1] .. id % tonumber(args[2])
  ask = wrk.format("GET", "/schedule?network=" .. network .. "&k=" .. args[3] .. "&gateway=g" .. id)
  report_path = "/observations?network=" .. network
  math.randomseed(id)
end

function request()
  return body and wrk.format("POST", report_path, nil, body) or ask
end

function response(status, _, reply)
  if body then
    if status == 200 then readings = readings + carried end
    body = nil
  elseif status == 200 then
    local items = {}
    for name in reply:gmatch('"location":"(.-)"') do
      items[#items + 1] = string.format('{"location":"%s","value":%.3f}', name, 20 + math.random())
    end
    body, carried = "[" .. table.concat(items, ",") .. "]", #items
  end
end
