"""The table of status, from which the API, the metrics and the dashboard all take their figures."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import NEVER, Array
from scheduler.frames import frame_of
from scheduler.quantity.quantity import Quantity
from scheduler.state import State
from scheduler.status import clocks, rules
from scheduler.status.rules import RANK, STATUSES, UNWELL, Status

if TYPE_CHECKING:
    from scheduler.frames import DataFrame


class Overview(dict[str, NDArray[Any]]):
    """One quantity's rows of the table of status, as arrays by name. NaN is unknown or unset."""

    def to_frame(self) -> "DataFrame":
        """A DataFrame, indexed by location, whose times are UTC timestamps."""
        times = "time", "late_time", "wake_at", "asked_at", "no_answer_time"
        return frame_of(self, ["location"], times)


class StatusTable:
    """Every location's status in every quantity. It is a copy, so the network may change later.

    Attributes
    ----------
    locations, quantities
        The names.
    ranks
        Indexes into `STATUSES`, with a row for each quantity and a column for each location.
    newest
        The time of each location's newest reading of any quantity; NaN if it has none.
    usual_gap
        By quantity, the usual seconds between two readings of a location; 0 until that is known.
    with_thresholds
        The quantities that have a threshold at some location.
    """

    def __init__(self, state: State, at: float, quantities: list[str]) -> None:
        chosen = {name: state.quantities[name] for name in quantities}
        self.quantities = quantities
        self.ranks = np.array([rules.ranks(state, each, at) for each in chosen.values()])
        self.usual_gap = {name: each.beliefs.usual_gap for name, each in chosen.items()}
        self.with_thresholds = [
            name
            for name, each in chosen.items()
            if each.threshold("above") is not None or each.threshold("below") is not None
        ]
        self.locations = np.array(state.locations.names, object)
        self._shared = _columns_of_locations(state)
        self._own = [_columns_of_quantity(each) for each in chosen.values()]
        self.newest: Array = np.fmax.reduce([columns["time"] for columns in self._own])

    def of(self, quantity: str | None = None) -> Overview:
        """The rows of one quantity, by default of the first."""
        row = 0 if quantity is None else self.quantities.index(quantity)
        first = {"location": self.locations, "status": rules.NAMES[self.ranks[row]]}
        return Overview(first | self._own[row] | self._shared)

    def counts(self) -> dict[str, int]:
        """How many locations have each status as their worst.

        A location that is `ok` in one quantity and has never sent another counts as `ok`.
        """
        worst = self.ranks.min(axis=0)
        worst[(worst == RANK["new"]) & (self.ranks == RANK["ok"]).any(axis=0)] = RANK["ok"]
        return dict(zip(STATUSES, np.bincount(worst, minlength=len(RANK)).tolist(), strict=True))

    def count(self, status: Status) -> int:
        """How many locations have this status in some quantity."""
        return int(np.count_nonzero((self.ranks == RANK[status]).any(axis=0)))

    def unwell_by_quantity(self) -> dict[str, int]:
        """For each quantity, the number of locations that need attention."""
        counts = np.count_nonzero(self.ranks < len(UNWELL), axis=1).tolist()
        return dict(zip(self.quantities, counts, strict=True))

    def having(self, status: Status) -> Iterator[tuple[str, list[str]]]:
        """Each location with this status, and the quantities that have it: [] stands for all."""
        found = self.ranks == RANK[status]
        for column in np.flatnonzero(found.any(axis=0)):
            rows = () if found[:, column].all() else np.flatnonzero(found[:, column])
            yield self.locations[column], [self.quantities[row] for row in rows]


def _columns_of_quantity(quantity: Quantity) -> dict[str, NDArray[Any]]:
    latest, beliefs, read = quantity.latest, quantity.beliefs, quantity.reported()
    rate = beliefs.rates() / beliefs.unit**2 if beliefs.usual_swing else 0.0
    return {
        "value": latest.value.copy(),
        "time": np.where(read, latest.time, np.nan),
        "readings": latest.readings.astype(np.int64),
        "mean": beliefs.mean.copy(),
        "sd": np.where(read, beliefs.spread, np.nan),
        "gain_rate": np.where(read, rate, np.nan),
        "above": quantity.thresholds.above.copy(),
        "below": quantity.thresholds.below.copy(),
        # These two describe a report without a usable value, until a reading follows it.
        "no_answer_time": np.where(latest.missed > 0, latest.no_answer_time, np.nan),
        "unusable_value": np.where(latest.missed > 0, latest.unusable_value, np.nan),
    }


def _columns_of_locations(state: State) -> dict[str, NDArray[Any]]:
    locations, hand_outs = state.locations, state.hand_outs
    gateways = np.empty(locations.size, object)
    gateways.fill(())
    for name, reach in locations.gateways.items():
        gateways[locations.rows[name]] = reach
    return {
        "hand_outs": hand_outs.count.astype(np.int64),
        "asked_at": np.where(hand_outs.asked_at > NEVER, hand_outs.asked_at, np.nan),
        "wake_at": np.where(hand_outs.wake_at > NEVER, hand_outs.wake_at, np.nan),
        "late_time": np.where(clocks.stopped(state), hand_outs.bad_stamp, hand_outs.late_time),
        "lat": locations.lat.copy(),
        "lon": locations.lon.copy(),
        "gateways": gateways,
        "enabled": locations.enabled > 0,
        "weight": locations.weight.copy(),
        "min_interval_seconds": locations.min_interval_seconds.copy(),
        "max_age_seconds": locations.max_age_seconds.copy(),
    }
