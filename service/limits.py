"""Every limit that the service enforces. docs/reference/limits.md lists them for users."""

from scheduler import NAME_CHARACTERS as NAME_CHARACTERS

MIB = 1024 * 1024

BODY_BYTES = 16 * MIB
"""The largest request body. For a gzipped body, the limit also applies after decompression."""
BODY_VALUES = 2_000_000
"""The most JSON values, or lines, in a request body."""
BACKUP_BYTES = 512 * MIB
"""An uploaded backup may be this large, plus twice the size limit of a network's history."""
URL_BYTES = 65_535
"""The longest URL. The HTTP parser, httptools, cannot accept a longer one."""
HEAD_BYTES = 128 * 1024
"""The largest total size of a request's URL and headers."""
READINGS_PER_REQUEST = 50_000
LOCATIONS_PER_REQUEST = 100_000
NETWORKS = 100_000
KEYS = 200_000
"""The most API keys, over all networks."""
SECONDS_AHEAD = 600.0
"""How far a timestamp may be ahead of the server's clock."""

QUEUED_REQUESTS = 10_000
"""The most requests that may be queued for one network, in one worker."""
BODY_BYTES_IN_FLIGHT = 128 * MIB
"""The largest total size of the unparsed request bodies that one worker holds."""
POOL_BYTES = 192 * MIB
"""The size of each of a worker's two memory pools: one for parsed bodies, one for large replies."""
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
"""A client that sends fewer bytes than this within `--client-timeout` counts as stalled."""
BUSY_TIMEOUT_SECONDS = 2
"""How long a client may stall while others need its memory or its connection."""
WAIT_SECONDS = 10.0
"""How long a request may wait for the memory to parse its body or to build its reply."""

METRICS_NETWORKS = 100
"""How many networks one page of /metrics covers."""
METRICS_LOCATIONS = 50
"""The most series per network with which /metrics names faulty locations and quantities."""
METRICS_ESTIMATES = 1_900
"""The most estimates in one scrape, over all of a network's quantities. Fewer with warnings."""
METRICS_SHIFTS = 200
"""The most shifts that one scrape names, over all of a network's quantities."""

IDEMPOTENCY_KEYS = 10_000
"""How many recent Idempotency-Key values each network remembers."""
REJECTIONS_KEPT = 20
"""The length of a network's lists of recent rejections, late readings and mixed series."""
HISTORY_PAGE = 10_000
"""The most rows on a JSON page of /observations or /series."""
SERIES_CELLS = 1_000_000_000
"""The most rows (times multiplied by locations) in a whole series."""
IDLE_SECONDS = 300.0
"""A worker unloads a network from memory after it has been unused for this long."""
NETWORKS_KEPT_IDLE = 20_000
"""If a worker has more networks than this in memory, it unloads idle ones after a few seconds."""
