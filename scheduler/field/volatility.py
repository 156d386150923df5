"""How rough the field is just now, and how wide its intervals must be, from recent errors."""

from dataclasses import dataclass

import numpy as np

from scheduler.field.arrays import Array, Index, Mask, grown, zeros
from scheduler.field.kalman import Dynamics
from scheduler.field.kernel import Kernel

LOCAL_RATE, LOCAL_MEMORY = 0.3, 0.95  # a reading of the location
COMMON_RATE, COMMON_MEMORY = 0.015, 0.995  # a reading of any
COVERAGE = 0.9
NORMAL_REACH = 1.645
REACH_RATE = 0.02
SURPRISE = 16.0  # variances
CAP = 8.0
OWN = 1.0


@dataclass
class Volatility:
    """Logarithms of factors on the kernel's variances, and on the intervals' width."""

    local: Array = zeros(0)
    common: float = 0.0
    widening: float = 0.0
    unsettled: Mask = zeros(0, dtype=np.bool_)  # the last reading was a surprise

    def admit(self, new: Mask) -> None:
        """Start these locations as ordinary ones."""
        self.local = grown(self.local, len(new)) * ~new
        self.unsettled = grown(self.unsettled, len(new)) & ~new

    def dynamics(self, kernel: Kernel, cycle: float) -> Dynamics:
        """The kernel, scaled to the present."""
        local, common = np.exp(self.local), np.exp(self.common)
        covariance = kernel.covariance(local) * common
        # The floor keeps the noise above the rounding errors of the processes.
        floor = 1e-10 * np.einsum("pii->i", covariance)
        return Dynamics(kernel.spans, covariance, kernel.noise * local * common + floor, cycle)

    def reach(self) -> float:
        """The half-width of a 90% interval, in the filter's standard deviations."""
        return float(NORMAL_REACH * np.exp(self.widening))

    def update(self, rows: Index, squares: Array, storms: Array) -> None:
        """Follow the readings' squared errors, in variances. Each has a bounded say."""
        size = len(self.local)
        counts = np.bincount(rows, minlength=size)
        own = squares / storms**OWN
        push = np.bincount(rows, 7 * own / (6 + own) - 0.85, size)
        local = self.local * LOCAL_MEMORY**counts + LOCAL_RATE * push / np.maximum(counts, 1) ** 0.5
        self.local = np.clip(local, -6, 8)
        push = COMMON_RATE * (np.minimum(squares, CAP) - 1).sum() / max(1, len(rows) / 24)
        self.common = float(
            np.clip(self.common * COMMON_MEMORY ** min(len(rows), 24) + push, -8, 8)
        )
        misses = (squares > self.reach() ** 2).sum() - (1 - COVERAGE) * len(rows)
        self.widening = float(
            np.clip(self.widening + REACH_RATE * misses / max(1, len(rows) / 24), -2, 2)
        )
        self.unsettled[rows] = squares > SURPRISE
