-- usage: wrk -s wrk.lua URL BODY_FILE. Ends with one line of JSON.

function init(args)
  wrk.method = "POST"
  wrk.body = assert(io.open(args[1], "rb")):read("*a")
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format('{"count": %d, "failed": %d, "us": %d, "p50": %d, "p99": %d}',
    summary.requests, errors.connect + errors.read + errors.write + errors.status + errors.timeout,
    summary.duration, latency:percentile(50), latency:percentile(99)))
end
