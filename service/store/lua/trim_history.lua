#!lua flags=allow-oom
return {'ok', trim_history(tonumber(ARGV[3]))}
