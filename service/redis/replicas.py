"""How many of a primary's replicas must confirm a write.

Any replica may be promoted, so a write is safe only when all of them have it. A replica that goes
missing may be in the middle of being promoted. Writes therefore still need its confirmation, until
enough time has passed that any failover would have been announced.
"""

import re
import time
from collections.abc import Iterator

from redis.exceptions import ResponseError

# Once a primary is declared down, this much more time is allowed to elect and announce another.
ELECTION_SECONDS = 10.0
# Sentinel and Cluster promote no replica that has been away for ten times the failover timeout.
_VALIDITY_FACTOR = 10
# A replica reports to its primary every second.
_LONGEST_LAG_SECONDS = 2

# Redis computes the lag from two different clocks, so it can be -1 at the start of a second.
_ONLINE = re.compile(rb"state=online,offset=\d+,lag=(-?\d+)")
_PREDECESSOR = re.compile(rb"master_replid2:(?!0{40})(\w+)")


class Replicas:
    """Tracks one primary's replicas. If `wanted` is set, a write needs that many confirmations."""

    def __init__(self, wanted: int | None) -> None:
        self.wanted = wanted
        self.can_wait = True
        # Sentinel or Cluster supplies these three: the number of replicas that it lists, the
        # silence after which it declares a primary down, and whether it is in a position to report
        # a failover.
        self.listed = 0
        self.down_after_seconds = 30.0
        self.failover_would_show = True

        self._online = 0
        self._predecessor: bytes | None = None
        # For each replica, when it was first missed; None while it is present.
        self._missed_at: list[float | None] | None = None

    def observe(self, info: bytes | ResponseError) -> None:
        """Take in the primary's reply to INFO."""
        if isinstance(info, ResponseError):
            self._online = present = self.listed
        else:
            lags = _ONLINE.findall(info)
            self._online = len(lags)
            present = sum(int(lag) <= _LONGEST_LAG_SECONDS for lag in lags)
            promotion = _PREDECESSOR.search(info)
            if promotion and promotion[1] != self._predecessor:
                self._predecessor, self._missed_at = promotion[1], None
        if self._missed_at is None:
            # A replica may have left just before our first look.
            self._missed_at = [None] * max(self._online, self.listed)

        now = time.monotonic()
        missing = []
        for since in self._missed_at[present:]:
            if since is None or (self._is_awaited(since) and not self.failover_would_show):
                since = now
            if now - since < _VALIDITY_FACTOR * self._patience:
                missing.append(since)
        self._missed_at = [*[None] * present, *missing]

    @property
    def required(self) -> int:
        """How many confirmations a write needs."""
        if self.wanted is not None:
            return self.wanted
        return sum(map(self._is_awaited, self._missed_at or ()))

    @property
    def too_few_online(self) -> bool:
        """Whether too few replicas are connected to confirm a write, so that waiting is useless."""
        return self.wanted is None and self._online < self.required

    def risks(self) -> Iterator[str]:
        """Why a failover could lose an acknowledged write now."""
        if self.wanted is not None:
            if self._online > self.wanted:
                yield "a failover can lose the last writes; unset RAPTOR_WAIT_FOR_REPLICAS"
        elif self._missed_at and not self.can_wait:
            yield "a failover can lose the last writes, since Redis denies WAIT; allow it"
        elif not all(map(self._is_awaited, self._missed_at or ())):
            yield (
                "writes are continuing without a Redis replica, which is offline; "
                "start it, since promoting it now would lose those writes"
            )

    @property
    def _patience(self) -> float:
        return self.down_after_seconds + ELECTION_SECONDS

    def _is_awaited(self, missed_at: float | None) -> bool:
        return missed_at is None or time.monotonic() - missed_at < self._patience
