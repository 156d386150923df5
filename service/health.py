"""Which locations need attention, over all of a network's quantities."""

from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from scheduler import Network

Severity = Literal["silent", "stuck", "suspect", "stale", "new", "ok", "disabled"]
SEVERITY: tuple[Severity, ...] = get_args(Severity)
"""The statuses, worst first."""
UNWELL = SEVERITY[:4]
RANK = {status: rank for rank, status in enumerate(SEVERITY)}


class Health:
    """A copy, which keeps while the network moves on.

    `ranks` index `SEVERITY`, with a row for each quantity and a column for each location.
    `newest` is the time of each location's newest reading of any quantity.
    `with_thresholds` counts the quantities that have a threshold anywhere.
    """

    def __init__(self, network: Network, now: float) -> None:
        settings = network.settings.quantities
        self.quantities = list(settings) or ["value"]  # until it has a name
        self.newest = np.full(network.size, np.nan)
        self.ranks = np.empty((len(self.quantities), network.size), np.uint8)
        self.with_thresholds = 0
        for row, quantity in enumerate(self.quantities):
            table = network.overview(network.present(now), quantity)
            self.ranks[row] = np.fromiter(map(RANK.get, table["status"]), np.uint8, network.size)
            self.newest = np.fmax(self.newest, table["time"])
            own = settings.get(quantity)
            is_set = own is not None and (own.above, own.below) != (None, None)
            self.with_thresholds += bool(
                is_set or np.isfinite([table["above"], table["below"]]).any()
            )
        self.locations, self.enabled = table["location"], table["enabled"]

    def counts(self) -> dict[str, int]:
        """The locations by their worst status. One is not `new` for lacking some quantities."""
        worst = self.ranks.min(axis=0)
        worst[(worst == RANK["new"]) & (self.ranks == RANK["ok"]).any(axis=0)] = RANK["ok"]
        return dict(zip(SEVERITY, np.bincount(worst, minlength=len(RANK)).tolist(), strict=True))

    def count(self, status: Severity) -> int:
        """How many locations have this status in some quantity."""
        return int(np.count_nonzero((self.ranks == RANK[status]).any(axis=0)))

    def unwell_by_quantity(self) -> dict[str, int]:
        """At how many locations each quantity needs attention."""
        counts = np.count_nonzero(self.ranks < len(UNWELL), axis=1).tolist()
        return dict(zip(self.quantities, counts, strict=True))

    def having(self, status: Severity) -> Iterator[tuple[str, list[str]]]:
        """The locations with this status, each with the quantities concerned, unless all are."""
        found = self.ranks == RANK[status]
        for column in np.flatnonzero(found.any(axis=0)):
            rows = () if found[:, column].all() else np.flatnonzero(found[:, column])
            yield self.locations[column], [self.quantities[row] for row in rows]
