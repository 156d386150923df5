#!lua flags=allow-oom
return {'ok', redis.call('UNLINK', unpack(KEYS))}
