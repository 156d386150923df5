"""Each network's health, at a bounded cost, and without keeping idle networks in memory."""

import asyncio
import bisect
from collections import OrderedDict
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from scheduler import Network
from service import limits
from service.errors import NotFound, Unavailable
from service.health import UNWELL, Health
from service.redis import StoreUnavailable
from service.store import Store
from service.store.fold import Fold

_AT_ONCE = 8
_SECONDS = 5.0
"""Half of Prometheus's default timeout. What is still loading then is in the next scrape."""
_REMEMBERED = 10_000
_SECONDS_AHEAD = [0.0, *np.geomspace(1, 1e9, 2_000).tolist()]
"""The times, a hundredth apart, among which the next change of a status is looked for."""


@dataclass(slots=True)
class NetworkMetrics:
    """A network as of one journal entry. It holds times, not ages, so that it keeps."""

    token: bytes
    valid_until: float
    """Until then, time alone changes no status."""
    statuses: dict[str, int]
    unwell: list[list[str]]
    """Location and status, and the quantity unless all are concerned."""
    unwell_by_quantity: dict[str, int]
    reading_times: dict[str, float]
    readings: dict[str, int]
    hand_outs: int
    mixed_series: int
    thresholds: int
    history_bytes: int = 0


class MetricsCache:
    """One worker's. A network is loaded again only when it, or one of its statuses, has changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last: OrderedDict[str, NetworkMetrics] = OrderedDict()
        self._loading = asyncio.Semaphore(_AT_ONCE)

    async def of(self, names: list[str]) -> dict[str, NetworkMetrics]:
        """Those that can be had in time, in the order of `names`."""
        tasks = {name: asyncio.create_task(self._get(name)) for name in names}
        try:
            if tasks:
                await asyncio.wait(tasks.values(), timeout=_SECONDS)
            return {
                name: found
                for name, task in tasks.items()
                if task.done() and (found := task.result())
            }
        finally:
            for task in tasks.values():
                task.cancel()

    async def _get(self, name: str) -> NetworkMetrics | None:
        store = self._store
        meta = store.journal(name).keys.meta
        try:
            async with self._loading:
                tail, history_bytes = await store.link.command(
                    "HMGET", meta, "tail", "history_bytes"
                )
                found = self._last.pop(name, None)
                idle = found is not None and found.token == tail
                if not (found and idle and store.now() < found.valid_until):
                    view = partial(_measure, now=store.now(), idle=idle)
                    found = await store.look(name, view, empty_too=True)
        except (NotFound, Unavailable, StoreUnavailable):
            return None
        found.history_bytes = int(history_bytes or 0)
        self._last[name] = found
        if len(self._last) > _REMEMBERED:
            self._last.popitem(last=False)
        return found


def _measure(fold: Fold, now: float, idle: bool) -> NetworkMetrics:
    """Only for an `idle` network is it worth finding out how long the result will hold."""
    network = fold.network
    health = Health(network, now)
    by_quantity = health.unwell_by_quantity() if len(health.quantities) > 1 else {}
    unwell = (
        labels
        for status in UNWELL
        for location, quantities in health.having(status)
        for labels in [[location, status, each] for each in quantities] or [[location, status]]
    )
    times = health.newest[~np.isnan(health.newest) & health.enabled]
    spread = np.quantile(times, [1, 0.5, 0]).tolist() if len(times) else []
    return NetworkMetrics(
        token=fold.cursor[1],
        valid_until=_unchanged_until(network, health, now) if idle else now,
        statuses=health.counts(),
        unwell=list(islice(unwell, limits.METRICS_LOCATIONS - len(by_quantity))),
        unwell_by_quantity=by_quantity,
        reading_times=dict(zip(("newest", "median", "oldest"), spread, strict=False)),
        readings=fold.receipts.totals.copy(),
        hand_outs=network.summary(now).hand_outs,
        mixed_series=len(fold.sources.register.mixed),
        thresholds=health.with_thresholds,
    )


def _unchanged_until(network: Network, health: Health, now: float) -> float:
    """With no news, statuses only get worse, so the first change can be found by bisection."""

    def has_changed(seconds: float) -> bool:
        return not np.array_equal(health.ranks, Health(network, now + seconds).ranks)

    return now + _SECONDS_AHEAD[bisect.bisect_left(_SECONDS_AHEAD, True, 1, key=has_changed) - 1]
