#!lua flags=allow-oom
-- Deletes all of a network's keys.
return {'ok', redis.call('UNLINK', unpack(KEYS))}
