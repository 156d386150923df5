#!lua flags=no-writes
return {'ok', redis.call('HGETALL', checkpoint)}
