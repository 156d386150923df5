"""A copy of what the page needs of a network, taken while its mirror is caught up and still."""

from typing import get_args

import numpy as np

from scheduler import Estimates, Network
from scheduler.columns import Array, Rows
from scheduler.evar import entropic_value_at_risk
from service.dashboard import patience
from service.dashboard.recent import Recent
from service.dashboard.schemas import Condition, LocationLine, Poller
from service.demo import is_simulated
from service.http.schemas import Rejection
from service.store.mirror import Mirror
from service.values import moment

CONDITIONS: tuple[Condition, ...] = get_args(Condition)
"""Worst first."""
TROUBLE = CONDITIONS[:4]

STALE_CYCLES = 12.0
"""Well past the point at which the scheduler would have called the location overdue."""
QUIET_CYCLES = 3.0
QUIET_STEPS = 10.0
LEAST_QUIET_SECONDS = 30.0
UNKNOWN_CYCLE_SECONDS = 3600.0
RETIRED_SECONDS = 86_400.0
"""A gateway that no location names may just have been renamed, so it is missed only this long."""


class Standing:
    """`table` is the scheduler's overview; `rank` indexes `CONDITIONS`, row by row."""

    def __init__(self, mirror: Mirror, now: float, rewind: bool = False) -> None:
        fold, network = mirror.fold, mirror.fold.network
        beliefs, times = network.beliefs, network.ledger.time[network.ledger.readings > 0]
        self.newest = float(times.max()) if len(times) else None
        self.at = self.newest if rewind and self.newest is not None else now
        self.cycle = beliefs.usual_gap or None
        lull = max(QUIET_CYCLES * (self.cycle or UNKNOWN_CYCLE_SECONDS), LEAST_QUIET_SECONDS)
        self.quiet = self.newest is not None and now - self.newest > lull

        self.settings = network.settings
        self.phase = network.plan(network.ask(self.at, 1, "", among=())).phase
        self.simulated = is_simulated(mirror.journal.name, network.settings.seed)
        self.table = network.overview(fold.present(self.at))
        self.subjects = network.subjects()
        self.rank = self._ranks(beliefs.gap)
        self.warmed_up = int(np.count_nonzero((beliefs.warm > 0) & self.table["enabled"]))
        rates = self.table["gain_rate"]
        usual_rate = float(np.nansum(rates)) / max(len(times), 1)
        self.pace = rates / (usual_rate or np.nan)
        usual_gain = usual_rate * beliefs.usual_gap
        self.resolution = entropic_value_at_risk(0.0, beliefs.spread, usual_gain) or None
        self._asked_at = network.hand_outs.asked_at.copy()
        self.gateways = _pollers(network, self.at)
        self.readings = fold.totals.copy()
        self.rejections = [
            Rejection(moment(at), who, why) for at, who, why in reversed(fold.rejections)
        ]
        self.recent = Recent(mirror)
        self.heavy = mirror.field.heavy
        self._field, self._log_end = mirror.field, network.log.end

    def status(self, row: int) -> Condition:
        """The row's status, in words."""
        return CONDITIONS[int(self.rank[row])]

    async def estimates(self) -> tuple[Estimates, bool]:
        """The field model's view of the same locations, and whether it is up to date."""
        return await patience.estimates(self._field, self._log_end, self.subjects, self.at)

    def line(self, estimates: Estimates, row: int, polls: Array) -> LocationLine:
        """The row as the page lists it. `polls` are its rows of the reading log."""
        status = self.status(row)
        return LocationLine(
            location=self.subjects.names[row],
            status=status,
            estimate=estimates.estimate.item(row),
            low=estimates.low.item(row),
            high=estimates.high.item(row),
            value=self.table["value"].item(row),
            age_seconds=float(np.maximum(self.at - self.table["time"][row], 0.0)),
            unanswered_at=self._asked_at.item(row) if status == "silent" else None,
            late_time=self.table["late_time"].item(row),
            polls=polls[:, 1:3].tolist(),
        )

    def _ranks(self, gaps: Array) -> Rows:
        table = self.table
        holds = {name: table["status"] == name for name in CONDITIONS}
        # A sensor that pushes its readings is never handed out, so it can never be `silent`.
        if self.cycle:
            usual = np.maximum(np.maximum(gaps, self.cycle), table["min_interval_seconds"])
            lag = self.at - table["time"]
            holds["stale"] = holds["ok"] & (
                lag > np.maximum(STALE_CYCLES * usual, LEAST_QUIET_SECONDS)
            )
        return np.select(list(holds.values()), range(len(CONDITIONS)))


def _pollers(network: Network, at: float) -> list[Poller]:
    """Those that have asked come first, each kind in alphabetical order."""
    named = set().union(*network.roster.gateways.values())
    asking = {}
    for each in network.hand_outs.gateways.rounds:
        ask = each.schedule.ask
        away = at - ask.at
        quiet = (
            len(each.gaps) > 1
            and away > max(QUIET_STEPS * max(each.gaps), LEAST_QUIET_SECONDS)
            and (ask.gateway in named or away < RETIRED_SECONDS)
        )
        asking[ask.gateway] = Poller(ask.gateway, ask.k, ask.at, quiet)
    idle = [Poller(name, network.settings.k, None, False) for name in sorted(named - asking.keys())]
    pollers = [asking[name] for name in sorted(asking)] + idle
    return pollers or [Poller("", network.settings.k, None, False)]
