"""The HTTP service: routes, wire formats, access and the Redis store."""
