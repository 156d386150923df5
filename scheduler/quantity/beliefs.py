"""evar-raptor's beliefs: each location's last trusted reading, and how fast that gets out of date.

The belief about location i is N(mᵢ, s²), where mᵢ is its last trusted reading and s is the
network's spread. A reading y therefore gains (y − mᵢ)² / 2s² nats (equation 23). The predictable
part of a change is the location's *drift*. The rest updates a gamma model of the location's gain
per second (equation 14). Gains are stored before the division by s², so they stay valid when s
changes.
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
    """The gamma model's mean, times s². That is half the squared change per second, less drift."""
    gap: Array = column()
    """The usual time between readings."""

    anomaly: Array = column()
    """How far `mean` lies from the location's own slow average."""
    follow: Array = column()
    """The regression coefficient of the location's next change on the network's `shift`."""
    revert: Array = column()
    """How much of its `anomaly` is undone by its next change."""

    # Set by `pooling`.
    prior_rate: Array = column(UNMOVED_RATE)
    drift_weight: Array = column()
    """The factor that converts the squared drift into a rate."""
    rate_cap: Array = column(UNMOVED_RATE)

    # Kept by `surprises`.
    unsettled: Array = column(1.0)
    """Whether its next reading must go through `surprises`, even if it looks ordinary."""
    young_readings: Array = column()
    """The location's number of readings. Counting stops at `WARM_UP_MOST` + 1."""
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
    """Whether the location's last reading confirmed a jump that had been doubted."""
    odd_gap: Array = column()
    """The last gap between readings if it was far from the usual gap, and otherwise 0."""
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
        """The spread of the network's readings, s. It is 0 until two readings differ."""
        self.usual_rate = 0.0
        self.usual_gap = 0.0
        self.usual_swing = 0.0
        self.leeway = 0.0
        """A change is doubted if it is more than this many times the location's `swing`."""
        self.outage_jump = 0.0
        """The latest change across an outage, at any location."""
        self.read_count = self.warm_count = 0
        self.informed = False
        """Whether the network's warm-up is over, so that scores choose the polls."""
        self.pooled = 0
        """How many readings the network's figures are based on."""
        self.unpooled = 0
        """How many readings have come since the last pooling. The next is due at `pool_after`."""
        self.pool_after = 1

    @property
    def unit(self) -> float:
        """The spread, or 1 while the spread is 0, so that it is safe to divide by."""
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
