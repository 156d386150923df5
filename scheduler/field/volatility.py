"""How rough the field is just now, and how wide its intervals must be, from recent errors."""

from dataclasses import dataclass

import numpy as np

from scheduler.field.arrays import Array, Index, Mask, grown, zeros
from scheduler.field.kalman import SURPRISE, Dynamics
from scheduler.field.kernel import Kernel

LOCAL_RATE, LOCAL_MEMORY = 0.3, 0.95  # a reading of the location
COMMON_RATE, COMMON_MEMORY = 0.015, 0.995  # a reading of any
COVERAGE = 0.9
NORMAL_REACH = 1.645
REACH_RATE = 0.02
TRUST_RATE = 0.005
BACK = 0.5
JITTER_RATE, JITTER_MEMORY, JB = 0.0, 0.95, 0.3
CAP = 8.0
OWN = 1.0


@dataclass
class Volatility:
    """Logarithms of factors on the kernel's variances, and on the intervals' width."""

    local: Array = zeros(0)
    jitter: Array = zeros(0)
    errors: Array = zeros(0)
    trust: float = 0.5  # how well `local` has predicted errors
    common: float = 0.0
    widening: float = 0.0
    unsettled: Mask = zeros(0, dtype=np.bool_)  # the last reading was a surprise

    def admit(self, new: Mask) -> None:
        """Start these locations as ordinary ones."""
        self.local = grown(self.local, len(new)) * ~new
        self.jitter = grown(self.jitter, len(new)) * ~new
        self.errors = grown(self.errors, len(new)) * ~new
        self.unsettled = grown(self.unsettled, len(new)) & ~new

    def dynamics(self, kernel: Kernel, cycle: float) -> Dynamics:
        """The kernel, scaled to the present."""
        local, common = np.exp(self.trust * self.local), np.exp(self.common)
        covariance = kernel.covariance(local * np.exp(-self.jitter * JB)) * common
        # The floor keeps the noise above the rounding errors of the processes.
        floor = 1e-10 * np.einsum("pii->i", covariance)
        return Dynamics(
            kernel.spans,
            covariance,
            kernel.noise * local * common * np.exp(self.jitter) + floor,
            cycle,
        )

    def reach(self) -> float:
        """The half-width of a 90% interval, in the filter's standard deviations."""
        return float(NORMAL_REACH * np.exp(self.widening))

    def update(self, rows: Index, squares: Array, storms: Array, signs: Array) -> None:
        """Follow the readings' squared errors, in variances. Each has a bounded say."""
        size = len(self.local)
        counts = np.bincount(rows, minlength=size)
        own = squares / storms**OWN
        excess = 7 * own / (6 + own) - 0.85
        lately = self.local[rows] - self.local.mean()
        self.trust = float(np.clip(self.trust + TRUST_RATE * excess @ lately, 0, 1.2))
        push = np.bincount(rows, excess + (self.trust - 1) * self.local[rows] * BACK, size)
        local = self.local * LOCAL_MEMORY**counts + LOCAL_RATE * push / np.maximum(counts, 1) ** 0.5
        self.local = np.minimum(np.maximum(local, -6), 8)
        push = COMMON_RATE * (np.minimum(squares, CAP) - 1).sum() / max(1, len(rows) / 24)
        self.common = float(
            np.clip(self.common * COMMON_MEMORY ** min(len(rows), 24) + push, -8, 8)
        )
        misses = (squares > self.reach() ** 2).sum() - (1 - COVERAGE) * len(rows)
        self.widening = float(
            np.clip(self.widening + REACH_RATE * misses / max(1, len(rows) / 24), -2, 2)
        )
        errors = signs * np.minimum(own, 4) ** 0.5
        self.jitter[rows] = np.clip(
            self.jitter[rows] * JITTER_MEMORY - JITTER_RATE * errors * self.errors[rows], -3, 6
        )
        self.errors[rows] = errors
        self.unsettled[rows] = squares > SURPRISE
