"""evar-raptor's beliefs: each location's last trusted reading, and how fast that gets out of date.

Location i is N(mᵢ, s²), so a reading y gains (y − mᵢ)² / 2s² nats (equation 23). Part of that
change can be foreseen: the location's *drift*. The rest feeds a gamma model of its rate
(equation 14). Gains are stored before the division by s², so they stay valid when s changes.
"""

import math

import numpy as np

from scheduler.columns import Array, Columns, column
from scheduler.quantity.tuning import SWING_CEILING, UNMOVED_RATE


class Beliefs(Columns):
    """The columns have a row for each location. The attributes describe the whole network."""

    mean: Array = column(math.nan)
    """The last trusted reading, mᵢ."""
    mean_time: Array = column(math.nan)
    """When the location read `mean`."""
    alpha: Array = column()
    """The sum of recent gains, with older ones fading."""
    beta: Array = column()
    """The seconds over which those gains were made."""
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
    """Turns the squared drift into a rate."""
    rate_cap: Array = column(UNMOVED_RATE)

    # Kept by `surprises`.
    unsettled: Array = column(1.0)
    """Whether its next reading must go through `surprises`, even if it looks ordinary."""
    young_readings: Array = column()
    """How many readings it has had. Counting stops just past the longest warm-up."""
    warm: Array = column()
    """Whether its warm-up is over."""
    due_cycles: Array = column(1.0)
    """How many cycles the location may go unread before it is polled ahead of the others."""
    swing: Array = column()
    """Its largest recent change between two readings."""
    swing_ceiling: Array = column(SWING_CEILING)
    """A change of more than this many of the network's usual swings counts as garbage."""
    doubt: Array = column(math.nan)
    """A doubted reading: a jump that is not trusted until the next reading confirms it."""
    shifted: Array = column()
    """Whether its last reading confirmed a doubted one."""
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
        """The median of the means, m̄."""
        self.spread = 0.0
        """s. It is 0 until two readings differ."""
        self.usual_rate = 0.0
        self.usual_gap = 0.0
        self.usual_swing = 0.0
        self.leeway = 0.0
        """A change of more than this many swings is doubted."""
        self.outage_jump = 0.0
        """The latest change across an outage, at any location."""
        self.read_count = self.warm_count = 0
        self.informed = False
        self.pooled = 0
        """How many readings the network's figures are based on."""
        self.unpooled = 0
        """How many have come since. The figures are worked out again at `pool_after`."""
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
