"""Metrics about Redis, from each primary's INFO."""

import re

from service.metrics.families import Sample
from service.redis import Link

_METRIC_OF_FIELD = {
    b"used_memory": "redis_memory_bytes",
    b"maxmemory": "redis_memory_limit_bytes",
    b"connected_slaves": "redis_replicas",
}


async def redis_samples(link: Link) -> list[Sample]:
    """Each primary's memory use and number of replicas. A primary that forbids INFO is left out."""
    infos = [each for each in await link.ask_primaries(("INFO",)) if type(each) is bytes]
    return [
        (metric, (str(primary),), int(match[1]))
        for field, metric in _METRIC_OF_FIELD.items()
        for primary, info in enumerate(infos)
        if (match := re.search(rb"\n%b:(\d+)" % field, info))
    ]
