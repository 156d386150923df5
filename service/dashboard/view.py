"""A copy of what the page needs from a network, taken at one moment."""

import asyncio
import contextlib

import numpy as np

from scheduler import Engine
from service import queries
from service.dashboard.table import joined
from service.store import Store

LEARNING_SECONDS = 2.0
"""How long a request waits for the field models before it answers without estimates."""
QUIET_GAPS = 3.0
"""A network is quiet when its newest reading is this many typical reading intervals old."""
LEAST_QUIET_SECONDS = 30.0
ASSUMED_GAP_SECONDS = 3600.0
"""The interval between readings that is assumed until some location has been read twice."""


class NetworkView:
    """The network's statuses and snapshots, which later readings do not change.

    `quantity` is the one that the page shows. With `rewind`, the view is taken at the time of the
    newest reading instead of `now`.
    """

    def __init__(self, network: Engine, quantity: str | None, rewind: bool, now: float) -> None:
        self.at, self.status = now, network.status(network.present(now))
        self.newest = float(np.fmax.reduce(self.status.newest, initial=np.nan))
        if rewind and not np.isnan(self.newest):
            self.at, self.status = self.newest, network.status(network.present(self.newest))
        self.present = network.present(self.at)
        self.settings, self.gateways = network.settings, network.gateways()

        self.policy_needs = list(network.dispatcher.trainings())
        needed = dict.fromkeys([quantity, *self.status.with_thresholds, *self.policy_needs])
        snapshots = [network.snapshot(quantity=name, now=self.at) for name in needed]
        self.snapshots = {each.quantity: each for each in snapshots}
        self.overviews = {name: network.overview(self.present, name) for name in self.snapshots}
        self.quantity = snapshots[0].quantity

        self.gap = self.status.usual_gap[self.quantity] or ASSUMED_GAP_SECONDS
        """The usual time between two readings of a location."""
        wake_at = self.overviews[self.quantity]["wake_at"]
        self.next_wake = min(wake_at[wake_at > self.present].tolist(), default=None)
        too_long = max(QUIET_GAPS * self.gap, LEAST_QUIET_SECONDS)
        if rules := snapshots[0].model.rules:
            # Devices that report on change may all be silent until a heartbeat is due.
            too_long += float(np.nan_to_num(np.fmin.reduce(rules.heartbeat)))
        self.quiet = now - self.newest > too_long and self.next_wake is None
        """Whether readings have stopped coming."""
        self.until = self.newest if self.quiet else float(np.fmax(self.at, self.newest))
        """Where the time axes end: now, or at the newest reading if readings have stopped."""

    async def learn(self, store: Store, network: str) -> bool:
        """Waits briefly for the field models, and returns whether they are ready.

        After a bulk load they may not be. Learning then continues in the background.
        """
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(LEARNING_SECONDS):
                for snapshot in self.snapshots.values():
                    await store.learn(network, snapshot)
                return True
        return False

    async def table(
        self, store: Store, network: str, quantity: str, learned: bool
    ) -> queries.Table:
        """A quantity's statuses, with its estimates if the model is ready (`learned`)."""
        snapshot, found = self.snapshots[quantity], None
        if learned:
            found = await queries.estimates_of(store, network, snapshot, self.at, live=True)
        unread = np.isnan(self.status.newest)
        table = joined(self.overviews[quantity], snapshot, found, self.present, unread)
        ages = found.age_seconds if found else np.maximum(self.at - table["time"], 0.0)
        return table | {"age_seconds": ages}
