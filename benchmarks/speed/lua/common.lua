-- wrk.py puts this before each of the other scripts.
-- It numbers the threads, and at the end prints the totals as one line of JSON.
local threads = {}
function setup(thread)
  thread:set("id", #threads)
  threads[#threads + 1] = thread
end

function done(summary, latency)
  local errors, acknowledged = summary.errors, 0
  for _, thread in ipairs(threads) do acknowledged = acknowledged + (thread:get("readings") or 0) end
  print(string.format(
    '{"requests": %d, "seconds": %f, "failed": %d, "p99": %f, "worst": %f, "readings": %d}',
    summary.requests, summary.duration / 1e6, errors.connect + errors.read + errors.write + errors.status,
    latency:percentile(99) / 1e6, latency.max / 1e6, acknowledged))
end

wrk.headers["Content-Type"] = "application/json"
