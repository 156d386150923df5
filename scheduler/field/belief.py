"""What the Kalman filter carries from one frame of readings to the next."""

from dataclasses import dataclass

import numpy as np

from scheduler.field import kernel as k
from scheduler.field.arrays import Array, Index, Mask, grown, symmetric, zeros

# The variance of a new location's level about the mean of its first few readings.
LEVEL_DOUBT = 0.8


@dataclass
class Dynamics:
    """The kernel at today's volatility."""

    spans: Array  # (process)
    covariance: Array  # (process, location, location)
    noise: Array  # (location)
    cycle: float  # seconds

    def drift(self, rows: Index, lags: Array) -> Array:
        """The variance of each row's change over its lag."""
        kept = k.correlations(lags[None], self.spans)[0][:, 0]
        return np.asarray(2 * (self.covariance[:, rows, rows] * (1 - kept)).sum(axis=0))


@dataclass
class Belief:
    """The states at one time.

    Column 0 of the mean filters the scores. The others filter the daily profiles alike, so that
    any mix of those can be taken out afterwards.
    """

    time: float = 0.0
    mean: Array = zeros(4, 0, 1)
    covariance: Array = symmetric(4, 0, 4, 0)

    def admit(self, new: Mask, prior: Array) -> None:
        """Know nothing of these locations but each process's covariance."""
        self.mean = grown(self.mean, len(new), axes=(1,))
        self.covariance = grown(self.covariance, len(new), axes=(1, 3))
        self.mean[:, new] = self.covariance[:, new] = self.covariance[..., new] = 0
        for state, process in enumerate(k.PROCESS):
            self.covariance[state, :, state] += prior[process] * np.outer(new, new)
        self.covariance[k.SLOW, new, k.SLOW, new] += LEVEL_DOUBT

    def widen(self, columns: int) -> None:
        """Make room for the daily profiles."""
        self.mean = grown(self.mean, columns, axes=(2,))

    def rescale(self, factors: Array, levels: Array) -> None:
        """Follow a change of scaling: errors grow by `factors` and scores become `levels`."""
        self.mean[..., 0] *= factors
        self.mean[k.SLOW, :, 0] += levels - k.SEEN @ self.mean[..., 0]
        self.covariance *= np.outer(factors, factors)[:, None]
