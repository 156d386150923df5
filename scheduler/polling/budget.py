"""Holds watching nodes to their share of k, by steering the width of their bands."""

import math

import numpy as np

from scheduler.columns import NEVER, Rows

LEEWAY = 0.015
"""The nodes may overspend by this share of all that they have been allowed."""
RESERVE = 0.04
"""The width is steered to keep this share of the allowance in hand, the leeway included."""
MEMORY_CYCLES = 400.0
"""Only this many cycles' allowance counts, so a long calm does not pay for an endless burst."""


class Budget:
    """The watching nodes' account, in reports. Wider bands bring fewer reports."""

    def __init__(self) -> None:
        self.settled_at = NEVER
        """The time up to which the allowance has been paid in."""
        self.allowed = 0.0
        """The allowance so far."""
        self.balance = 0.0
        """The allowance that is unspent. It is negative after overspending."""
        self.log_width = 0.0
        """The logarithm of the width that would keep the balance where it is."""
        self.pressure = 0.0
        """How much to add to `log_width` to bring the balance back to its target."""

    @property
    def width(self) -> float:
        """How wide bands should be now, in units of a usual change."""
        return math.exp(self.log_width + self.pressure)

    def spend(self, at: float, per_second: float, nodes: int) -> None:
        """Charges one report, at time `at`. The `nodes` together are allowed `per_second`."""
        # After an outage, the unused allowance is not made up for.
        earned = min(max(at - self.settled_at, 0) * per_second, nodes)
        self.settled_at = max(self.settled_at, at)
        self.allowed = min(self.allowed + earned, MEMORY_CYCLES * nodes)
        reserve = RESERVE * self.allowed + nodes
        spare = LEEWAY * self.allowed + nodes / 2
        self.balance = min(self.balance + earned - 1, 2 * reserve)
        room = (self.balance + spare) / reserve
        self.pressure = min(0.5 * (1 - room) + 2 * max(0.5 - room, 0) ** 2, 3.0)
        self.log_width += self.pressure / (2 * reserve)
        self.log_width = min(max(self.log_width, -5.0), 5.0)


def set_aside(steps: Rows | int, polls: float) -> Rows:
    """How many polls of each numbered step go to watching nodes, if they get `polls` on average.

    >>> set_aside(np.arange(4), 0.5).tolist()
    [0, 1, 0, 1]
    """
    return np.asarray(np.floor((steps + 1) * polls) - np.floor(steps * polls), np.intp)
