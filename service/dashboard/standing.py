"""A copy of what the page needs of a network, taken while its mirror is caught up and still."""

import asyncio
import contextlib
from functools import partial
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from scheduler import Estimates, Readings, Summary
from service.dashboard.schemas import Condition, LocationLine, Poller
from service.demo import is_simulated
from service.http.schemas import Rejection
from service.store import Store
from service.store.fold import Fold
from service.values import moment

Array = NDArray[np.float64]
Rows = NDArray[np.intp]

CONDITIONS: tuple[Condition, ...] = get_args(Condition)
"""Worst first."""
TROUBLE = CONDITIONS[:4]

LEARNING_SECONDS = 0.75
"""After a bulk load the page shows no estimates at first, and does not wait for longer."""
QUIET_CYCLES = 3.0
QUIET_STEPS = 10.0
LEAST_QUIET_SECONDS = 30.0
UNKNOWN_CYCLE_SECONDS = 3600.0
RETIRED_SECONDS = 86_400.0
"""A gateway that no location names may just have been renamed, so it is missed only this long."""


class Standing:
    """`table` is the scheduler's overview; `rank` indexes `CONDITIONS`, row by row."""

    def __init__(self, name: str, fold: Fold, now: float, rewind: bool = False) -> None:
        network = fold.network
        self.table = network.overview(network.present(now))
        times = self.table["time"][~np.isnan(self.table["time"])]
        self.newest = float(times.max()) if len(times) else None
        self.name, self.at = name, now
        if rewind and self.newest is not None:
            self.at = self.newest
            self.table = network.overview(network.present(self.at))
        summary = network.summary(self.at)
        self.cycle = summary.usual_gap or None
        lull = max(QUIET_CYCLES * (self.cycle or UNKNOWN_CYCLE_SECONDS), LEAST_QUIET_SECONDS)
        self.quiet = self.newest is not None and now - self.newest > lull

        self.settings = network.settings
        self.phase, self.warmed_up = summary.phase, summary.warmed_up
        self.simulated = is_simulated(name, self.settings.seed)
        self.snapshot = network.snapshot(network.present(self.at))
        holds = [self.table["status"] == each for each in CONDITIONS]
        self.rank = np.select(holds, range(len(CONDITIONS)))
        rates = self.table["gain_rate"]
        self.pace = rates / (float(np.nansum(rates)) / max(len(times), 1) or np.nan)
        self.resolution = summary.usual_change or None
        self._asked_at = summary.asked_at
        self.gateways = _pollers(summary, set().union(*self.table["gateways"]), network.k, self.at)
        self.readings = fold.receipts.totals.copy()
        self.rejections = [
            Rejection(moment(at), who, why) for at, who, why in reversed(fold.receipts.rejections)
        ]

    def status(self, row: int) -> Condition:
        """The row's status, in words."""
        return CONDITIONS[int(self.rank[row])]

    async def estimates(self, store: Store) -> tuple[Estimates, bool]:
        """The field model's view of the same locations, and whether it is up to date."""
        snapshot = self.snapshot
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(store.learn(self.name, snapshot), LEARNING_SECONDS)
            question = partial(snapshot.estimates, self.at, live=True)
            return await store.models.predict(len(snapshot.locations), question), True
        unknown = np.full(len(snapshot.locations), np.nan)
        figures = unknown, unknown, unknown, unknown, unknown
        return Estimates(self.at, snapshot.locations, *figures, snapshot.status, None, None), False

    def line(self, estimates: Estimates, row: int, polls: Readings) -> LocationLine:
        """The row as the page lists it. `polls` are its recent readings."""
        status = self.status(row)
        return LocationLine(
            location=self.snapshot.locations[row],
            status=status,
            estimate=estimates.estimate.item(row),
            low=estimates.low.item(row),
            high=estimates.high.item(row),
            value=self.table["value"].item(row),
            age_seconds=float(np.maximum(self.at - self.table["time"][row], 0.0)),
            unanswered_at=self._asked_at.item(row) if status == "silent" else None,
            late_time=self.table["late_time"].item(row),
            polls=list(zip(polls.time.tolist(), polls.value.tolist(), strict=True)),
        )


def _pollers(summary: Summary, named: set[str], k: int, at: float) -> list[Poller]:
    """Those that have asked come first, each kind in alphabetical order."""
    asking = {}
    for each in summary.gateways:
        away = at - each.asked_at
        quiet = (
            len(each.gaps) > 1
            and away > max(QUIET_STEPS * max(each.gaps), LEAST_QUIET_SECONDS)
            and (each.gateway in named or away < RETIRED_SECONDS)
        )
        asking[each.gateway] = Poller(each.gateway, each.k, each.asked_at, quiet)
    idle = [Poller(name, k, None, False) for name in sorted(named - asking.keys())]
    pollers = [asking[name] for name in sorted(asking)] + idle
    return pollers or [Poller("", k, None, False)]
