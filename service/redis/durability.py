"""Reads a primary's settings for ways in which it could lose an acknowledged write."""

import re
from collections.abc import Iterator

from redis.exceptions import ResponseError

from service.redis import failures


def from_info(info: bytes | ResponseError, wait_for_replicas: int) -> Iterator[str]:
    """Warnings from the reply to INFO."""
    if isinstance(info, ResponseError):
        yield "Redis does not show its settings; check that it keeps an AOF and evicts nothing"
        return
    if re.search(rb"redis_version:[0-6]\.", info):
        yield failures.TOO_OLD
    # The volatile policies evict only keys that expire, and a network's state never does.
    if b"maxmemory_policy:allkeys" in info:
        yield "Redis may evict a network when it is full; set maxmemory-policy noeviction"
    if b"aof_enabled:1" not in info:
        yield "Redis forgets readings when it restarts; set appendonly yes"
    # Any replica may be promoted, so only a write that all of them have is safe.
    replicas = re.search(rb"connected_slaves:(\d+)", info)
    if replicas and (count := int(replicas[1])) > wait_for_replicas:
        yield f"a failover can lose the last writes; set RAPTOR_WAIT_FOR_REPLICAS={count}"


def from_fsync_setting(reply: list[bytes] | ResponseError) -> Iterator[str]:
    """Warnings from the reply to CONFIG GET appendfsync, which hosted servers often forbid."""
    if isinstance(reply, ResponseError) or not reply:
        yield "Redis does not show appendfsync; check that it is set to always"
    elif reply[1] != b"always":
        yield "a crash can lose Redis's last writes; set appendfsync always"
