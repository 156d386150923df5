"""Holds watching nodes to their share of k, by steering the width of their bands.

The error is least if the width stays the same through calm and storm. So the nodes keep a reserve
of unspent reports for storms, and the width moves only as far as is needed to protect that.
"""

import math

import numpy as np

from scheduler.columns import NEVER, Rows

LONGEST_SLEEP = 4.0
"""A watching node reports at least once in this many cycles, which shows that it is alive."""
MEMORY = 400.0
"""The allowance counts up to this many reports a node, so the width can still follow seasons."""
RESERVE, LEAST_RESERVE = 0.04, 0.5
"""The balance is steered to this share of the allowance, plus this many reports for each node."""
SWING, LEAST_SWING = 0.08, 5.0
"""Bands are e times as wide when the balance is short of its target by one swing. A swing is this
share of the allowance, plus this many reports for each node."""
NARROWEST, WIDEST = -3.0, 8.0
"""Limits on the logarithm of the width, for readings that no width can hold to the budget."""


class Budget:
    """The watching nodes' account, in reports. Wider bands bring fewer reports."""

    def __init__(self) -> None:
        self.settled_at = NEVER
        """The time up to which the allowance has been paid in."""
        self.allowed = 0.0
        """The allowance so far."""
        self.balance = 0.0
        """The allowance that is unspent. It is negative after overspending."""
        self.log_width = -0.25
        """The logarithm of the width that would keep the balance where it is."""
        self.pressure = 0.0
        """How much to add to `log_width` to bring the balance back to its target."""

    @property
    def width(self) -> float:
        """How wide bands should be now, in units of a usual change."""
        return math.exp(self.log_width + self.pressure)

    def spend(self, at: float, per_second: float, nodes: int) -> None:
        """Charges one report, at time `at`. The `nodes` together are allowed `per_second`."""
        # An outage earns no more than the longest sleep does.
        seconds = max(at - self.settled_at, 0.0) if self.settled_at > NEVER else 0.0
        earned = min(seconds * per_second, LONGEST_SLEEP * nodes)
        self.settled_at = max(self.settled_at, at)
        self.allowed = min(self.allowed + earned, MEMORY * nodes)
        reserve = RESERVE * self.allowed + LEAST_RESERVE * nodes
        swing = SWING * self.allowed + LEAST_SWING * nodes
        self.balance = min(self.balance + earned - 1, reserve + 2 * swing)
        self.pressure = min((reserve - self.balance) / swing, WIDEST)
        # The first reports say nothing of the width, since they follow no band.
        if self.allowed > nodes / 2:
            # This is the integral term of a PI controller, and `pressure` the proportional one. Its
            # gain falls as the allowance grows, so the width settles.
            self.log_width += (self.pressure + 1 - earned) / (2 * (self.allowed + nodes))
            self.log_width = min(max(self.log_width, NARROWEST), WIDEST)


def set_aside(steps: Rows | int, polls: float) -> Rows:
    """How many polls of each numbered step go to watching nodes, if they get `polls` on average.

    >>> set_aside(np.arange(4), 0.5).tolist()
    [0, 1, 0, 1]
    """
    return np.asarray(np.floor((steps + 1) * polls) - np.floor(steps * polls), np.intp)
