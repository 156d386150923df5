"""A copy of what the page needs of a network, taken at one moment."""

import numpy as np
from numpy.typing import NDArray

from scheduler import UNWELL, Engine, Snapshot
from service.dashboard.estimates import Figures
from service.dashboard.readings import Points
from service.dashboard.schemas import LocationLine, ViewQuery
from service.store import Store
from service.store.fold import Fold

QUIET_CYCLES = 3.0
LEAST_QUIET_SECONDS = 30.0
UNKNOWN_CYCLE_SECONDS = 3600.0
SHOWN_STATUSES = (*UNWELL, "overdue", "new", "ok", "asleep", "disabled")
"""Worst first."""
_RANKS = {status: rank for rank, status in enumerate(SHOWN_STATUSES)}


class NetworkView:
    """`table` and `usual_gap` are those of the `quantity` that was asked for.

    `snapshots` has that one's, and those that thresholds and the policy need.
    """

    def __init__(self, network: Engine, query: ViewQuery, now: float) -> None:
        self.name, self.at = query.network, now
        self.health = network.status(network.present(now))
        self.newest = float(np.fmax.reduce(self.health.newest, initial=np.nan))
        if query.rewind and not np.isnan(self.newest):
            self.at = self.newest
            self.health = network.status(network.present(self.at))

        present = network.present(self.at)
        self.settings = network.settings
        self.table = network.overview(present, query.quantity)
        self.gateways = network.gateways()
        self.policy_needs = list(network.dispatcher.trainings())
        wanted = dict.fromkeys([query.quantity, *self.health.with_thresholds, *self.policy_needs])
        snapshots = [network.snapshot(present, quantity=name) for name in wanted]
        self.snapshots = {each.quantity: each for each in snapshots}
        self.quantity, self.locations = snapshots[0].quantity, snapshots[0].locations

        status, wake_at = self.table["status"], self.table["wake_at"]
        self.status = status.copy()
        self.status[(status == "ok") & (wake_at > present)] = "asleep"
        # The API says `silent` only after a step of grace, in which the node may already be dead.
        self.status[((status == "ok") | (status == "new")) & (wake_at <= present)] = "overdue"
        self.ranks = np.fromiter(map(_RANKS.get, self.status), np.uint8, len(status))

        self.usual_gap = self.health.usual_gap[self.quantity]
        self.cycle = self.usual_gap or UNKNOWN_CYCLE_SECONDS
        self.wake_ups = wake_at[wake_at > present]
        lull = max(QUIET_CYCLES * self.cycle, LEAST_QUIET_SECONDS)
        self.quiet = now - self.newest > lull and not len(self.wake_ups)
        self.until = self.newest if self.quiet else float(np.fmax(self.at, self.newest))
        """Where drawings end: now, unless readings have stopped."""

    @classmethod
    async def take(cls, store: Store, query: ViewQuery) -> "NetworkView":
        """Of a network that exists, with locations or not."""
        return await store.look(
            query.network, lambda fold: cls(fold.network, query, store.now()), empty_too=True
        )

    async def snapshot_of(self, store: Store, locations: list[str]) -> Snapshot:
        """Of just these locations, less any that have been removed since."""

        def view(fold: Fold) -> Snapshot:
            still_there = [name for name in locations if name in fold.network]
            return fold.network.snapshot(self.at, still_there, self.quantity)

        return await store.look(self.name, view, empty_too=True)

    def counts(self) -> dict[str, int]:
        """The locations by their status in this quantity, worst first."""
        counts = np.bincount(self.ranks, minlength=len(SHOWN_STATUSES)).tolist()
        return dict(zip(SHOWN_STATUSES, counts, strict=True))

    def trouble(self, figures: Figures) -> NDArray[np.float64]:
        """Lowest for the worst. Being likely beyond a threshold comes after any failing sensor."""
        beyond = figures.likely("above") | figures.likely("below")
        return np.where(beyond, np.minimum(self.ranks, len(UNWELL)) - 0.5, self.ranks)

    def line(self, row: int, figures: Figures, column: int, readings: Points) -> LocationLine:
        """The table's `row` as the page lists it. Its `figures` are at `column`."""
        table, status = self.table, self.status[row]
        thresholds = {side: each.item(column) for side, each in figures.thresholds.items()}
        chances = {side: each.item(column) for side, each in figures.chances.items()}
        return LocationLine(
            location=self.locations[row],
            status=status,
            estimate=figures.estimate.item(column),
            low=figures.low.item(column),
            high=figures.high.item(column),
            above=thresholds.get("above"),
            below=thresholds.get("below"),
            chance_above=chances.get("above"),
            chance_below=chances.get("below"),
            value=table["value"].item(row),
            age_seconds=figures.age.item(column),
            unanswered_at=table["asked_at"].item(row) if status == "silent" else None,
            no_answer_time=table["no_answer_time"].item(row),
            unusable_value=table["unusable_value"].item(row),
            late_time=table["late_time"].item(row),
            wake_at=table["wake_at"].item(row),
            readings=list(zip(readings.time.tolist(), readings.value.tolist(), strict=True)),
        )
