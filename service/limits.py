"""Every limit that the service enforces. docs/reference/limits.md lists them for users."""

from scheduler import NAME_CHARACTERS as NAME_CHARACTERS

MIB = 1024 * 1024

BODY_BYTES = 16 * MIB
"""A gzipped body must be within this after it is unpacked."""
BODY_VALUES = 2_000_000
BACKUP_BYTES = 512 * MIB
"""A backup may be this large, plus twice the history that a network may keep."""
URL_BYTES = 65_535
"""The HTTP parser itself accepts no more."""
HEAD_BYTES = 128 * 1024
READINGS_PER_REQUEST = 50_000
LOCATIONS_PER_REQUEST = 100_000
NETWORKS = 100_000
KEYS = 200_000
SECONDS_AHEAD = 600.0

QUEUED_REQUESTS = 10_000
"""Requests that may wait for one network, in one worker."""
BODY_BYTES_IN_FLIGHT = 128 * MIB
"""The raw bodies of all the requests in one worker."""
POOL_BYTES = 192 * MIB
"""The size of each of a worker's two pools: one for parsed bodies, and one for large replies."""
POOL_SHARE_BYTES = 128 * MIB
"""The most of a pool that one request, or all the replies about one network, can reserve.

It is over half a pool, so the largest requests run one at a time and leave room for small ones.
"""
SMALL_BYTES = 64_000
"""Bodies and replies up to this size get priority when memory is short."""
CONNECTIONS = 20_000
KEEP_ALIVE_SECONDS = 75
PIPELINED_REQUESTS = 1_000
PROGRESS_BYTES = 1024
"""A client that sends less than this within its timeout has stalled."""
BUSY_TIMEOUT_SECONDS = 2
"""How long a client may stall while others need its memory or its connection."""
WAIT_SECONDS = 10.0
"""How long a request may wait for the memory to parse its body or to build its reply."""

METRICS_NETWORKS = 100
METRICS_LOCATIONS = 50
"""How many of each network's locations /metrics may name."""
METRICS_ESTIMATES = 1_900

IDEMPOTENCY_KEYS = 10_000
REJECTIONS_KEPT = 20
HISTORY_PAGE = 10_000
SERIES_CELLS = 1_000_000_000
IDLE_SECONDS = 300.0
NETWORKS_KEPT_IDLE = 20_000
"""If a worker holds more networks than this, it drops each after a few idle seconds."""
