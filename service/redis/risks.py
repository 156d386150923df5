"""Reads a primary's settings for ways in which it could lose an acknowledged write."""

import re
from collections.abc import Iterator

from redis.exceptions import ResponseError

from service.redis import failures


def from_info(info: bytes | ResponseError) -> Iterator[str]:
    """Risks in the reply to INFO."""
    if isinstance(info, ResponseError):
        yield "Redis denies INFO, so its persistence, eviction and replicas are unchecked; allow it"
        return
    if re.search(rb"redis_version:[0-6]\.", info):
        yield failures.TOO_OLD
    # The volatile policies evict only keys that expire, and a network's state never does.
    if b"maxmemory_policy:allkeys" in info:
        yield "Redis may evict a network when it is full; set maxmemory-policy noeviction"
    if b"aof_enabled:1" not in info:
        yield "Redis forgets readings when it restarts; set appendonly yes"


SETTINGS_QUERY = ("CONFIG", "GET", "appendfsync", "no-appendfsync-on-rewrite")


def from_settings(reply: list[bytes] | ResponseError) -> Iterator[str]:
    """Risks in the reply to SETTINGS_QUERY, which hosted servers often forbid."""
    if isinstance(reply, ResponseError) or b"appendfsync" not in reply:
        yield "Redis does not show appendfsync; check that it is set to always"
    elif b"always" not in reply:
        yield "a crash can lose Redis's last writes; set appendfsync always"
    elif b"yes" in reply:
        yield "a crash during a log rewrite can lose writes; set no-appendfsync-on-rewrite no"
