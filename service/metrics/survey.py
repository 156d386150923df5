"""Each network's health, at a bounded cost, and without keeping idle networks in memory."""

import asyncio
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from scheduler import STATUSES
from service import limits
from service.errors import NotFound, Unavailable
from service.redis import StoreUnavailable
from service.store import Store
from service.store.fold import Fold

_UNWELL = ("silent", "stuck", "suspect", "stale")
_AT_ONCE = 8
_SECONDS = 5.0
"""Half of Prometheus's default patience. What is still loading then is in the next scrape."""
_REMEMBERED = 10_000
_HORIZONS = (1e11, 3600.0, 300.0)
"""Seconds ahead at which to check that time alone changes no status."""


@dataclass(slots=True)
class Findings:
    """A network as of one journal entry. It holds times, not ages, so that it keeps."""

    token: bytes
    holds_until: float
    """Until then, time alone changes no status."""
    statuses: dict[str, int]
    unwell: list[tuple[str, str]]
    reading_times: dict[str, float]
    readings: dict[str, int]
    hand_outs: int
    history_bytes: int = 0


class Survey:
    """One worker's."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._last: OrderedDict[str, Findings] = OrderedDict()
        self._turns = asyncio.Semaphore(_AT_ONCE)

    async def of(self, names: list[str]) -> dict[str, Findings]:
        """The findings that can be had in time, in the order of `names`."""
        tasks = {name: asyncio.create_task(self._find(name)) for name in names}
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

    async def _find(self, name: str) -> Findings | None:
        store = self._store
        meta = store.journal(name).keys.meta
        try:
            async with self._turns:
                tail, history_bytes = await store.link.command(
                    "HMGET", meta, "tail", "history_bytes"
                )
                found = self._last.pop(name, None)
                if found is None or found.token != tail or found.holds_until <= store.now():
                    found = await store.look(name, self._examine, empty_too=True)
        except (NotFound, Unavailable, StoreUnavailable):
            return None
        found.history_bytes = int(history_bytes or 0)
        self._last[name] = found
        if len(self._last) > _REMEMBERED:
            self._last.popitem(last=False)
        return found

    def _examine(self, fold: Fold) -> Findings:
        network, now = fold.network, self._store.now()
        table = network.overview(network.present(now))
        status = table["status"]

        def holds(ahead: float) -> bool:
            return np.array_equal(status, network.overview(network.present(now + ahead))["status"])

        unwell = np.concatenate([np.flatnonzero(status == each) for each in _UNWELL])
        times = table["time"][~np.isnan(table["time"]) & table["enabled"]]
        spread = np.quantile(times, [1, 0.5, 0]).tolist() if len(times) else []
        return Findings(
            token=fold.cursor[1],
            holds_until=now + next(filter(holds, _HORIZONS), 0.0),
            statuses={each: int(np.count_nonzero(status == each)) for each in STATUSES},
            unwell=[
                (table["location"][row], status[row]) for row in unwell[: limits.METRICS_LOCATIONS]
            ],
            reading_times=dict(zip(("newest", "median", "oldest"), spread, strict=False)),
            readings=fold.receipts.totals.copy(),
            hand_outs=network.summary(now).hand_outs,
        )
