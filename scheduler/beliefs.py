"""evar-raptor's beliefs: each location's last trusted reading, and how fast it goes stale.

Location i is N(mᵢ, s²). A reading y gains (y − mᵢ)² / 2s² nats (equation 23), and gains feed
a gamma model of the rate λᵢ (equation 14). α is kept in the reading's squared units, so that
a change of s never mixes scales. Every threshold is relative to the network's own figures.
"""

import math

import numpy as np

from scheduler.columns import NEVER, Array, Columns, column

MEMORY = 0.9
"""The share of α and β that survives each reading."""
PRIOR_CYCLES = 2.0
"""How many cycles of evidence the network's own rate is worth."""
GAIN_CLIP = 25.0
"""One reading counts for at most this many times its predicted gain."""
RATE_CAP = 16.0
"""No rate exceeds this many times the median, which bounds a location's share of the polls."""

WILD = 5.0
"""A change this many times the largest of late is doubted until the next reading."""
OWN_SWING_CAP = 100.0
"""A location may be this many times livelier than the network before that counts as garbage."""
SWING_MEMORY = 0.995
OUTAGE_GAPS = 12.0
"""A silence this many times the usual gap says nothing about the rate."""
LONGEST_MEMORY_GAPS = 200.0

WARM_UP_LEAST, WARM_UP_MOST = 3, 6
OVERDUE_CYCLES = 4.0
STUCK_AFTER = 8
"""Repeats of one value, each while most of the network moved, that make a location stuck."""

UNMOVED_RATE = 1e-200
"""Stands in for the rate until anything has changed, so that the stalest still ranks first."""


def _median(values: Array) -> float:
    """The lower median of the positive values, or 0. One bad sensor of two cannot move it up."""
    positive = values[values > 0]
    if not len(positive):
        return 0.0
    middle = (len(positive) - 1) // 2
    positive.partition(middle)
    return float(positive[middle])


class Beliefs(Columns):
    """Learns from one reading at a time; network-wide figures refresh once in N readings."""

    mean: Array = column(math.nan)
    time: Array = column(NEVER)
    readings: Array = column()
    alpha: Array = column()
    beta: Array = column()
    rate: Array = column(UNMOVED_RATE)
    """λᵢ·s²: half the squared change a second."""
    gap: Array = column()
    """The usual time between readings."""
    swing: Array = column()
    """The largest change of late."""
    doubt: Array = column(math.nan)
    """A wild reading that awaits confirmation."""
    repeats: Array = column()
    stillness: Array = column()
    warm: Array = column()
    patience: Array = column()
    """How many cycles the location may go unread before it jumps the queue."""

    shared = (
        "centre",
        "spread",
        "usual_rate",
        "rate_cap",
        "usual_gap",
        "usual_swing",
        "moving",
        "informed",
        "until_refresh",
    )

    def __init__(self, size: int = 0) -> None:
        super().__init__(size)
        self.centre = 0.0
        self.spread = 0.0
        self.usual_rate = 0.0
        self.rate_cap = 0.0
        self.usual_gap = 0.0
        self.usual_swing = 0.0
        self.moving = False
        self.informed = False
        self.until_refresh = 0

    @property
    def unit(self) -> float:
        """s, or 1 while every reading has been the same."""
        return self.spread or 1.0

    def learn(self, row: int, value: float, time: float, accuracy: float) -> bool:
        """Takes in a location's next reading. Returns whether it is doubted."""
        cells = self.cells
        readings = cells.readings[row] = cells.readings[row] + 1
        doubted = False
        if readings == 1:
            cells.mean[row] = value
            cells.time[row] = time
        else:
            doubted = self._track(row, value, time)
        if not cells.warm[row] and self._is_accurate(row, readings, accuracy):
            cells.warm[row] = 1.0
        # Only the first of a run of wild readings earns a re-poll, or garbage would take them all.
        if doubted and math.isnan(cells.doubt[row]):
            cells.patience[row] = 0.0
        else:
            cells.patience[row] = OVERDUE_CYCLES if cells.warm[row] else 1.0
        cells.doubt[row] = value if doubted else math.nan
        self.until_refresh -= 1
        if self.until_refresh <= 0:
            self._refresh()
        return doubted

    def _track(self, row: int, value: float, time: float) -> bool:
        cells = self.cells
        mean = cells.mean[row]
        change = abs(value - mean)
        elapsed = time - cells.time[row]
        cells.time[row] = time

        gap = cells.gap[row] or self.usual_gap or elapsed
        outage = elapsed > OUTAGE_GAPS * gap and elapsed > OUTAGE_GAPS * self.usual_gap
        # The gap moves at most twofold a reading: one outage or burst barely shifts it.
        cells.gap[row] = gap = (
            2 * gap if elapsed > 2 * gap else gap / 2 if 2 * elapsed < gap else elapsed
        )

        swing = cells.swing[row]
        doubted = change > WILD * self.usual_swing and self._is_wild(row, value, change, outage)
        if doubted:
            cells.swing[row] = 1.5 * max(swing, self.usual_swing)
        else:
            cells.mean[row] = value
            if not outage:
                swing *= SWING_MEMORY
                cells.swing[row] = change if change > swing else swing

        if change:
            cells.repeats[row] = cells.stillness[row] = 0.0
        else:
            cells.repeats[row] += 1
            cells.stillness[row] += self.moving

        if not outage:
            gain = change * change / 2
            if self.usual_rate:
                most = GAIN_CLIP * cells.rate[row] * elapsed
                gain = most if gain > most else gain
            beta = cells.beta[row]
            # After the pace quickens, evidence from the slow days must not outweigh the new.
            longest = LONGEST_MEMORY_GAPS * gap
            decay = MEMORY if beta < longest else MEMORY * longest / beta
            alpha = cells.alpha[row] = decay * cells.alpha[row] + gain
            beta = cells.beta[row] = decay * beta + elapsed
            if self.usual_rate:
                prior = PRIOR_CYCLES * self.usual_gap
                rate = (alpha + prior * self.usual_rate) / (beta + prior)
                cells.rate[row] = rate if rate < self.rate_cap else self.rate_cap
        return doubted

    def _is_wild(self, row: int, value: float, change: float, outage: bool) -> bool:
        cells = self.cells
        if abs(value - cells.doubt[row]) < change / 2:
            return False  # it confirms the doubted reading
        if not self.usual_swing:
            # Nothing has moved yet. Leaving a settled value is news, but zero is where rain rests.
            return bool(cells.repeats[row] >= WARM_UP_LEAST and (cells.mean[row] or value < 0))
        swing = max(min(cells.swing[row], OWN_SWING_CAP * self.usual_swing), self.usual_swing)
        return bool(change > WILD * swing * (2 if outage else 1))

    def _is_accurate(self, row: int, readings: float, accuracy: float) -> bool:
        """Corollary 7, αβ > 1/c², with β = n·(t_last − t_first) counted in gaps between polls."""
        if not WARM_UP_LEAST <= readings < WARM_UP_MOST:
            return readings >= WARM_UP_MOST
        nats = self.cells.alpha[row] / self.unit / self.unit
        return bool(nats * readings * (readings - 1) * accuracy * accuracy > 1)

    def _refresh(self) -> None:
        """Recomputes the network's figures, from medians, so that no one sensor sets them."""
        means = self.mean[self.readings > 0]
        self.until_refresh = len(means)
        self.usual_gap = _median(self.gap)
        self.usual_swing = _median(self.swing)
        self.moving = 2 * int(np.count_nonzero(self.repeats)) <= len(means)
        self.informed = self.informed or bool(
            2 * self.warm.sum() > len(means) or self.readings.max() > WARM_UP_MOST
        )

        measured = (self.beta > 0).nonzero()[0]
        beta = self.beta[measured]
        own_rates = self.alpha[measured] / beta
        if typical := _median(own_rates):
            self.rate_cap = RATE_CAP * typical
            own_rates = np.minimum(own_rates, self.rate_cap)
            self.alpha[measured] = own_rates * beta
            self.usual_rate = float(own_rates.sum()) / len(own_rates)
            prior = PRIOR_CYCLES * self.usual_gap
            np.divide(self.alpha + prior * self.usual_rate, self.beta + prior, out=self.rate)

        # s covers both how locations differ and how far one moves between polls.
        means.sort()
        self.centre = float(means[(len(means) - 1) // 2])
        between = 1.4826 * _median(np.abs(means - self.centre)) if len(means) > 2 else 0.0
        spread = math.hypot(between, math.sqrt(self.usual_rate * self.usual_gap))
        if 0 < self.spread < 100 * spread and spread < 100 * self.spread:
            self.spread += 0.1 * (spread - self.spread)
        elif spread:
            self.spread = spread
