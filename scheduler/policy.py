"""What a policy is: it ranks the locations that the hand-out rules leave free."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from scheduler.columns import Array, Columns, Mask, Rows
from scheduler.evar import top_k
from scheduler.schedule import Ask, Reason

if TYPE_CHECKING:
    from scheduler.network import Network

Queue = tuple[Reason, Rows, Array]
"""Why some free locations go ahead of the scores, their rows, and their priorities."""


@dataclass(slots=True)
class Turn:
    """What a policy may look at. Arrays have one entry a location, in order of registration."""

    network: Network
    ask: Ask
    cycle: float
    """Seconds in which round robin would read everything once."""
    idle: Array
    """Seconds since each location's last reading, Δt; about 1e18 before its first."""
    rates: Array
    """Half the squared change a second that evar-raptor predicts: λ·s²."""
    free: Mask
    """Eligible, neither awaited nor backed off, and not yet in this list."""
    retry: Rows
    """The silent locations whose back-off has run out."""
    informed: bool = False

    def waited(self, rows: Rows | slice = slice(None)) -> Array:
        """Seconds since each of `rows` was last handed out or read."""
        hand_outs = self.network.hand_outs
        return self.ask.at - np.maximum(hand_outs.handed_at[rows], hand_outs.seen_at[rows])

    def queue(self, reason: Reason, rows: Rows) -> Queue:
        """Those of `rows` that are free, longest wait first."""
        rows = rows[self.free[rows]]
        return reason, rows, self.waited(rows)


class Policy:
    """Subclass this and define `scores`; define `learn` as well to keep beliefs of your own.

    >>> from scheduler import Network
    >>> class Stalest(Policy):
    ...     def scores(self, turn):
    ...         return turn.idle
    >>> network = Network(["dock", "roof"], policy=Stalest())
    >>> _ = network.observe("dock", 4.5, time=0)
    >>> network.schedule(at=60).locations
    ['roof']
    """

    name = "custom"
    memory: Columns | None = None
    """A table that the network grows, shrinks and saves along with its own."""

    def learn(self, row: int, value: float, time: float) -> None:
        """Sees each accepted reading. `row` is the location's place in every array."""

    def scores(self, turn: Turn) -> Array:
        """A score for every location; the highest are polled."""
        raise NotImplementedError(f"{type(self).__name__} must define scores(self, turn)")

    def informed(self, turn: Turn) -> bool:
        """Whether the accuracy bound holds."""
        return False

    def queues(self, turn: Turn, scores: Array) -> Iterator[Queue]:
        """Locations that go first whatever their score. Each queue is served before the next."""
        if len(turn.retry):
            yield turn.queue("retry", turn.retry)

    def choose(self, turn: Turn, scores: Array, taken: Rows, k: int) -> Rows:
        """Up to `k` free locations, best first. `taken` are being polled anyway."""
        return top_k(scores, k, turn.free)

    def reason(self, turn: Turn, row: int) -> Reason:
        """Why `choose` chose a location."""
        return "baseline"
