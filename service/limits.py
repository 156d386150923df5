"""Every limit that the service enforces. docs/limits.md lists them for users."""

from scheduler import NAME_CHARACTERS as NAME_CHARACTERS

MIB = 1024 * 1024

BODY_BYTES = 16 * MIB
"""After unpacking."""
BODY_VALUES = 2_000_000
BACKUP_BYTES = 512 * MIB
"""And twice the history that a network may keep."""
URL_BYTES = 65_535
"""The parser's own limit."""
HEAD_BYTES = 128 * 1024
READINGS_PER_REQUEST = 50_000
LOCATIONS_PER_REQUEST = 100_000
NETWORKS = 100_000
KEYS = 200_000
SECONDS_AHEAD = 600.0

QUEUED_REQUESTS = 10_000
"""Waiting for one network, in one worker."""
BODY_BYTES_IN_FLIGHT = 128 * MIB
"""Of all requests in one worker."""
POOL_BYTES = 192 * MIB
"""For parsed bodies, and as much again for large replies."""
POOL_SHARE_BYTES = 128 * MIB
"""The most that one request is charged, so that the largest go one at a time beside small ones.
It is also the most that all the replies about one network take."""
SMALL_BYTES = 64_000
CONNECTIONS = 20_000
PIPELINED_REQUESTS = 1_000
PROGRESS_BYTES = 1024
"""A client that sends less than this within its timeout has stalled."""
BUSY_TIMEOUT_SECONDS = 2
WAIT_SECONDS = 10.0
"""For room to parse a body or to build a reply."""

METRICS_NETWORKS = 100
METRICS_LOCATIONS = 50
"""Named in /metrics, for each network."""
METRICS_ESTIMATES = 1_900

IDEMPOTENCY_KEYS = 10_000
REJECTIONS_KEPT = 20
HISTORY_PAGE = 10_000
SERIES_CELLS = 1_000_000_000
IDLE_SECONDS = 300.0
NETWORKS_KEPT_IDLE = 20_000
"""With more than this in a worker's memory, one leaves after a few idle seconds."""
