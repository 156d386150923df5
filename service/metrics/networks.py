"""Metrics of each network's health, cached so that scrapes do not keep idle networks in memory."""

import asyncio
import bisect
from collections import OrderedDict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from scheduler import STATUSES, UNWELL, Engine, StatusTable
from service import limits
from service.errors import NotFound, Unavailable
from service.metrics.families import Sample
from service.redis import StoreUnavailable
from service.store import Store
from service.store.fold import Fold

_LOADS_AT_ONCE = 8
_TIMEOUT_SECONDS = 5.0
"""Half of Prometheus's default timeout. A network that loads more slowly misses this scrape."""
_NETWORKS_CACHED = 10_000
_SECONDS_AHEAD = [0.0, *np.geomspace(1, 1e9, 2_000).tolist()]
"""The future offsets at which to look for a status change. Each is 1% larger than the last."""


class _Measured(NamedTuple):
    """A network's metrics as of one journal entry."""

    token: bytes
    """Identifies that journal entry."""
    valid_until: float
    """No location's status changes before this time, unless the journal gets a new entry."""
    samples: list[Sample]
    reading_times: dict[str, float]
    """The newest, median and oldest of the locations' last reading times. Ages would go stale."""


class MetricsCache:
    """Caches each network's metrics until its journal grows or a status is due to change."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last: OrderedDict[str, _Measured] = OrderedDict()
        self._loading = asyncio.Semaphore(_LOADS_AT_ONCE)

    async def of(self, names: list[str]) -> list[list[Sample]]:
        """Each network's samples, in order. Networks that cannot be loaded in time are left out."""
        tasks = [asyncio.create_task(self._samples(name)) for name in names]
        try:
            if tasks:
                await asyncio.wait(tasks, timeout=_TIMEOUT_SECONDS)
            return [task.result() for task in tasks if task.done() and task.result()]
        finally:
            for task in tasks:
                task.cancel()

    async def _samples(self, name: str) -> list[Sample]:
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
                    view = partial(_measure, name=name, now=store.now(), idle=idle)
                    found = await store.look(name, view, empty_too=True)
        except (NotFound, Unavailable, StoreUnavailable):
            return []
        self._last[name] = found
        if len(self._last) > _NETWORKS_CACHED:
            self._last.popitem(last=False)
        ages = [
            ("reading_age_seconds", (name, which), max(store.now() - time, 0.0))
            for which, time in found.reading_times.items()
        ]
        return [*found.samples, *ages, ("history_bytes", (name,), int(history_bytes or 0))]


def _measure(fold: Fold, name: str, now: float, idle: bool) -> _Measured:
    table = fold.network.status(fold.network.present(now))
    enabled = table.ranks[0] != STATUSES.index("disabled")
    times = table.newest[~np.isnan(table.newest) & enabled]
    quantiles = np.quantile(times, [1, 0.5, 0]).tolist() if len(times) else []
    return _Measured(
        token=fold.cursor[1],
        # Search for the next status change only if the network is idle. A busy one will have new
        # readings by the next scrape anyway.
        valid_until=_unchanged_until(fold.network, table, now) if idle else now,
        samples=list(_samples_of(fold, name, table)),
        reading_times=dict(zip(("newest", "median", "oldest"), quantiles, strict=False)),
    )


def _samples_of(fold: Fold, name: str, table: StatusTable) -> Iterator[Sample]:
    for status, count in table.counts().items():
        yield "locations", (name, status), count
    by_quantity = table.unwell_by_quantity() if len(table.quantities) > 1 else {}
    for quantity, count in by_quantity.items():
        yield "quantity_unwell", (name, quantity), count
    for labels in islice(_unwell(table), limits.METRICS_LOCATIONS - len(by_quantity)):
        yield "location_unwell", (name, *labels), 1
    yield "mixed_series", (name,), len(fold.sources.register.mixed)
    yield "thresholds", (name,), len(table.with_thresholds)
    for outcome, count in fold.receipts.totals.items():
        yield "readings_total", (name, outcome), count
    yield "hand_outs_total", (name,), fold.network.hand_outs


def _unwell(table: StatusTable) -> Iterator[tuple[str, ...]]:
    """Yields the location, status and quantity of each fault, worst status first.

    The quantity is left out if all of the location's quantities have that status.
    """
    for status in UNWELL:
        for location, quantities in table.having(status):
            if not quantities:
                yield location, status
            for quantity in quantities:
                yield location, status, quantity


def _unchanged_until(network: Engine, table: StatusTable, now: float) -> float:
    """The time up to which every status stays as it is, if no reading arrives.

    Without readings a status can only get worse, so bisection finds the first change.
    """

    def has_changed(seconds: float) -> bool:
        later = network.status(network.present(now + seconds))
        return not np.array_equal(table.ranks, later.ranks)

    return now + _SECONDS_AHEAD[bisect.bisect_left(_SECONDS_AHEAD, True, 1, key=has_changed) - 1]
