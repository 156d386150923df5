"""How rough the field is just now, and how wide its intervals must be, from recent errors."""

from dataclasses import dataclass

import numpy as np

from scheduler.field.arrays import Array, Index, Mask, grown, zeros
from scheduler.field.belief import Dynamics
from scheduler.field.kalman import JUMP
from scheduler.field.kernel import Kernel

# Polled locations are the better known ones, so they aim a little above 90%.
COVERAGE = 0.91
NORMAL_REACH = 1.645
# Rates and memories are for one reading: of the location itself, or of any.
LOCAL_RATE, LOCAL_MEMORY, TRUST_RATE = 0.36, 0.95, 0.005
COMMON_RATE, COMMON_MEMORY, LARGEST_SURPRISE = 0.022, 0.995, 8.0
REACH_RATE = 0.02
# A larger frame moves the network's figures only as far as this many readings, or they overshoot.
MOST_SAY = 24


@dataclass
class Volatility:
    """Logarithms of factors on the kernel's variances, and on the intervals' width."""

    local: Array = zeros(0)
    trust: float = 0.5  # how far `local` has gone on to predict errors
    common: float = 0.0
    widening: Array = zeros(2)  # with fresh readings of the others at hand, and without
    unsettled: Mask = zeros(0, dtype=np.bool_)  # the last reading was a jump

    def admit(self, new: Mask) -> None:
        """Start these locations as ordinary ones."""
        self.local = grown(self.local, len(new)) * ~new
        self.unsettled = grown(self.unsettled, len(new)) & ~new

    def dynamics(self, kernel: Kernel, cycle: float) -> Dynamics:
        """The kernel, scaled to the present."""
        local, common = np.exp(self.trust * self.local), np.exp(self.common)
        covariance = kernel.covariance(local) * common
        # The floor keeps the noise above the rounding errors of the processes.
        noise = kernel.noise * local * common + 1e-10 * np.einsum("pii->i", covariance)
        return Dynamics(kernel.spans, covariance, noise, cycle)

    def reach(self, ahead: float) -> float:
        """The half-width of a 90% interval, in the filter's standard deviations.

        `ahead` goes from 0 at the newest reading to 1 for a pure forecast.
        """
        fresh, stale = self.widening.tolist()
        return float(NORMAL_REACH * np.exp(fresh + ahead * max(stale - fresh, 0)))

    def calibrate(self, surprises: Array) -> None:
        """Widen or narrow each kind of interval by its row of squared errors, in variances."""
        count = surprises.shape[1]
        outside = surprises > (NORMAL_REACH * np.exp(self.widening[:, None])) ** 2
        push = (outside.sum(axis=1) - (1 - COVERAGE) * count) * MOST_SAY / max(MOST_SAY, count)
        self.widening = np.minimum(np.maximum(self.widening + REACH_RATE * push, -2), 2)

    def update(self, rows: Index, surprises: Array, storms: Array) -> None:
        """Follow the readings' squared errors, in variances. Each has a bounded say."""
        size, own = len(self.local), surprises / storms
        excess = 7 * own / (6 + own) - 0.85  # Student's t score, about 0 for normal errors
        lately = self.local[rows] - self.local.sum() / size
        self.trust = _within(0, self.trust + TRUST_RATE * excess @ lately, 1.2)
        counts = np.bincount(rows, minlength=size)
        push = np.bincount(rows, excess, size) / np.maximum(counts, 1) ** 0.5
        local = self.local * LOCAL_MEMORY**counts + LOCAL_RATE * push
        self.local = np.minimum(np.maximum(local, -6), 8)

        say = MOST_SAY / max(MOST_SAY, len(rows))
        rise = COMMON_RATE * say * (np.minimum(surprises, LARGEST_SURPRISE) - 1).sum()
        self.common = _within(-8, self.common * COMMON_MEMORY ** (say * len(rows)) + rise, 8)
        self.unsettled[rows] = surprises > JUMP


def _within(low: float, value: float | Array, high: float) -> float:
    return min(max(float(value), low), high)
