"""A copy of what the page needs of a network, taken at one moment."""

import numpy as np

from scheduler import Readings, Snapshot
from service.dashboard.estimates import Figures
from service.dashboard.schemas import Chance, LocationLine, ViewQuery
from service.health import Health
from service.store import Store
from service.store.fold import Fold

QUIET_CYCLES = 3.0
LEAST_QUIET_SECONDS = 30.0
UNKNOWN_CYCLE_SECONDS = 3600.0


class NetworkView:
    """`table` and `summary` are those of the `quantity` that was asked for.

    `snapshots` has that one's, and those that thresholds and the policy need.
    """

    def __init__(self, fold: Fold, query: ViewQuery, now: float) -> None:
        network = fold.network
        self.name, self.at = query.network, now
        self.health = Health(network, now)
        self.newest = float(np.fmax.reduce(self.health.newest, initial=np.nan))
        if query.rewind and not np.isnan(self.newest):
            self.at = self.newest
            self.health = Health(network, self.at)

        present = network.present(self.at)
        self.settings = network.settings
        self.table = network.overview(present, query.quantity)
        self.summary = network.summary(self.at, query.quantity)
        self.policy_needs = list(network.trainings())
        wanted = dict.fromkeys([query.quantity, *self.summary.with_thresholds, *self.policy_needs])
        snapshots = [network.snapshot(present, quantity=name) for name in wanted]
        self.snapshots = {each.quantity: each for each in snapshots}
        self.quantity, self.locations = snapshots[0].quantity, snapshots[0].locations
        self.ranks = self.health.ranks[self.health.quantities.index(self.quantity)]

        self.cycle = self.summary.usual_gap or UNKNOWN_CYCLE_SECONDS
        self.wake_ups = self.table["wake_at"][self.table["wake_at"] > present]
        lull = max(QUIET_CYCLES * self.cycle, LEAST_QUIET_SECONDS)
        self.quiet = now - self.newest > lull and not len(self.wake_ups)
        self.until = self.newest if self.quiet else float(np.fmax(self.at, self.newest))
        """Where drawings end: now, unless readings have stopped."""
        self.readings = fold.receipts.totals.copy()
        self.rejections = list(reversed(fold.receipts.rejections))
        self.mixed_series = list(fold.sources.register.mixed.items())

    @classmethod
    async def take(cls, store: Store, query: ViewQuery) -> "NetworkView":
        """Of a network that exists, with locations or not."""
        return await store.look(
            query.network, lambda fold: cls(fold, query, store.now()), empty_too=True
        )

    async def snapshot_of(self, store: Store, locations: list[str]) -> Snapshot:
        """Of just these locations, less any that have been removed since."""

        def view(fold: Fold) -> Snapshot:
            still_there = [name for name in locations if name in fold.network]
            return fold.network.snapshot(self.at, still_there, self.quantity)

        return await store.look(self.name, view, empty_too=True)

    def line(self, row: int, figures: Figures, column: int, readings: Readings) -> LocationLine:
        """The table's `row` as the page lists it. Its `figures` are at `column`."""
        table, status = self.table, self.table["status"][row]
        return LocationLine(
            location=self.locations[row],
            status=status,
            estimate=figures.estimate.item(column),
            low=figures.low.item(column),
            high=figures.high.item(column),
            chances=[
                Chance(side, thresholds.item(column), figures.chances[side].item(column))
                for side, thresholds in figures.thresholds.items()
                if not np.isnan(thresholds[column])
            ],
            value=table["value"].item(row),
            age_seconds=float(np.maximum(self.at - table["time"][row], 0.0)),
            unanswered_at=self.summary.asked_at.item(row) if status == "silent" else None,
            unusable_value=self.summary.unusable_value.item(row),
            late_time=table["late_time"].item(row),
            wake_at=table["wake_at"].item(row),
            readings=list(zip(readings.time.tolist(), readings.value.tolist(), strict=True)),
        )
