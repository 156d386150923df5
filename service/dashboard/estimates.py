"""The field model's figures, for a page that does not wait long for it to learn."""

import asyncio
import contextlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from scheduler import Array, Estimates, Snapshot
from service import queries
from service.dashboard.schemas import Side
from service.store import Store

LEARNING_SECONDS = 2.0
LIKELY = 0.5


async def learn_in_time(store: Store, network: str, snapshots: Iterable[Snapshot]) -> bool:
    """False if that takes too long, as after a bulk load. The learning then goes on."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(LEARNING_SECONDS):
            for snapshot in snapshots:
                await store.learn(network, snapshot)
            return True
    return False


class Figures:
    """Estimates and chances at a snapshot's locations. A disabled location has no chances."""

    def __init__(self, snapshot: Snapshot, at: float, found: Estimates | None) -> None:
        self.known, self.status = found is not None, snapshot.status
        self.age = found.age_seconds if found else np.maximum(at - snapshot.newest, 0.0)

        def column(name: str) -> Array:
            return getattr(found, name, np.full(len(snapshot.locations), np.nan))

        self.estimate, self.low, self.high = column("estimate"), column("low"), column("high")
        sides: dict[Side, Array | None] = {"above": snapshot.above, "below": snapshot.below}
        self.thresholds = {side: each for side, each in sides.items() if each is not None}
        self.chances = {
            side: np.where(snapshot.status == "disabled", np.nan, column(f"chance_{side}"))
            for side in self.thresholds
        }

    @classmethod
    async def of(
        cls, store: Store, network: str, snapshot: Snapshot, at: float, learned: bool
    ) -> "Figures":
        """Only the ages are known unless the model has been `learned`."""
        if not learned:
            return cls(snapshot, at, None)
        return cls(
            snapshot, at, await queries.estimates_of(store, network, snapshot, at, live=True)
        )

    def likely(self, side: Side) -> NDArray[np.bool_]:
        """The locations that are likely to be on this side of their threshold."""
        return self.chances.get(side, np.zeros(len(self.estimate))) >= LIKELY

    def worst_first(self, side: Side) -> NDArray[np.intp]:
        """The rows that have a chance: by whole percent, and then by how far beyond they are."""
        chances = self.chances[side]
        # Halved, so that no difference overflows.
        excess = self.estimate / 2 - self.thresholds[side] / 2
        order = np.lexsort(
            (excess if side == "below" else -excess, -np.floor(100 * chances).clip(max=99))
        )
        return order[~np.isnan(chances[order])]
