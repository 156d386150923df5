"""A table of every location's status, from which the metrics and the dashboard take counts."""

from collections.abc import Iterator

import numpy as np

from scheduler.columns import NEVER, Array
from scheduler.state import State
from scheduler.status import rules
from scheduler.status.rules import RANK, STATUSES, UNWELL, Status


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

    def __init__(self, state: State, at: float) -> None:
        chosen = state.quantities.by_name
        self.locations, self.quantities = state.locations.names.copy(), list(chosen)
        self.ranks = np.array([rules.ranks(state, each, at) for each in chosen.values()])
        self.usual_gap = {name: each.beliefs.usual_gap for name, each in chosen.items()}
        self.with_thresholds = [
            name
            for name, each in chosen.items()
            if each.setting("above") is not None or each.setting("below") is not None
        ]
        newest = np.maximum.reduce([each.latest.time for each in chosen.values()])
        self.newest: Array = np.where(newest > NEVER, newest, np.nan)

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
        """Yields each location that has this status, with the quantities in which it has it.

        The list is empty if the location has the status in every quantity.
        """
        found = self.ranks == RANK[status]
        for column in np.flatnonzero(found.any(axis=0)):
            rows = () if found[:, column].all() else np.flatnonzero(found[:, column])
            yield self.locations[column], [self.quantities[row] for row in rows]
