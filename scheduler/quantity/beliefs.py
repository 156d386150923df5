"""evar-raptor's beliefs: each location's last trusted reading, and how fast it goes stale.

Location i is N(mᵢ, s²), so a reading y gains (y − mᵢ)² / 2s² nats (equation 23). Part of that
change can be foreseen: the location's *drift*. The rest feeds a gamma model of its rate
(equation 14). Gains are kept in the reading's squared units, so that a new s never mixes scales.
"""

import math

import numpy as np

from scheduler.columns import Array, Columns, column
from scheduler.quantity.tuning import SWING_CEILING, UNMOVED_RATE


class Beliefs(Columns):
    """The columns are each location's own; the attributes are the network's."""

    mean: Array = column(math.nan)
    mean_time: Array = column(math.nan)
    """When the location read `mean`."""
    alpha: Array = column()
    beta: Array = column()
    rate: Array = column(UNMOVED_RATE)
    """The gamma model's mean, times s²: half the unforeseen squared change a second."""
    gap: Array = column()
    """The usual time between readings."""

    anomaly: Array = column()
    """How far `mean` lies from the location's own slow average."""
    follow: Array = column()
    """How much of the network's `shift` shows in the location's next change."""
    revert: Array = column()
    """How much of its `anomaly` is undone by its next change."""

    # Set by `pooling`.
    prior_rate: Array = column(UNMOVED_RATE)
    drift_weight: Array = column()
    rate_cap: Array = column(UNMOVED_RATE)

    # Kept by `surprises`.
    unsettled: Array = column(1.0)
    """Whether the next reading needs a closer look, however ordinary it looks."""
    young_readings: Array = column()
    """Readings so far. The count stops once warm-up must be over."""
    warm: Array = column()
    due_cycles: Array = column(1.0)
    """How many cycles the location may go unread before it jumps the queue."""
    swing: Array = column()
    """The largest change of late."""
    swing_ceiling: Array = column(SWING_CEILING)
    doubt: Array = column(math.nan)
    """A wild reading that awaits confirmation."""
    shifted: Array = column()
    """Whether the last reading confirmed a wild one."""
    odd_gap: Array = column()
    """The last gap, if it was far from the usual."""
    burst_seconds: Array = column()
    """How long the gaps have been far shorter than usual."""
    repeats: Array = column()
    """How many times in a row it has read `mean` again."""

    def __init__(self, size: int = 0) -> None:
        super().__init__(size)
        self.shift = 0.0
        """The average anomaly of the latest readings: how far the network as a whole has moved."""
        self.centre = 0.0
        self.spread = 0.0
        self.usual_rate = 0.0
        self.usual_gap = 0.0
        self.usual_swing = 0.0
        self.leeway = 0.0
        """How many swings a change may be before it is doubted."""
        self.outage_jump = 0.0
        """The latest change across an outage, at any location."""
        self.read_count = self.warm_count = 0
        self.informed = False
        self.evidence = 0
        """Readings that the pooled figures rest on."""
        self.unpooled = 0
        self.pool_after = 1

    @property
    def unit(self) -> float:
        """s, or 1 while every reading has been the same."""
        return self.spread or 1.0

    def rates(self) -> Array:
        """λᵢ·s² for every location: the gamma model's rate, plus the drift's gain over a cycle."""
        rates = self.uncapped_rates()
        return np.minimum(rates, self.rate_cap, out=rates)

    def uncapped_rates(self) -> Array:
        """`rates`, before the cap that bounds a location's share of the polls."""
        drift = self.follow * self.shift
        drift -= self.revert * self.anomaly
        drift *= drift
        drift *= self.drift_weight
        drift += self.rate
        return drift

    def reset(self, row: int) -> None:
        self.read_count -= self.cells.young_readings[row] > 0
        self.warm_count -= self.cells.warm[row] > 0
        super().reset(row)
