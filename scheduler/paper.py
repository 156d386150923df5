"""The beliefs of Axelrod, Carlone, Chowdhary and Karaman (CDC 2016), to the letter."""

import math

import numpy as np

from scheduler.columns import Array, Columns, Rows, column
from scheduler.evar import LARGEST, information_gain, risk_term


class PaperBeliefs(Columns):
    """A normal belief about each location's mean (equation 22), and the gains it has made."""

    count: Array = column()
    sample_mean: Array = column()
    squares: Array = column()
    """The sum of squared deviations from the sample mean."""
    mean: Array = column()
    variance: Array = column()
    """0 until the sample variance is first positive, when the belief starts."""
    alpha: Array = column()
    gains: Array = column()
    last_gain: Array = column()
    first_time: Array = column(math.nan)
    last_time: Array = column(math.nan)

    def learn(self, row: int, value: float, time: float) -> None:
        """Takes in a location's next reading."""
        count, sample_mean, squares, mean, variance, gain = self._if_read(row, value)
        if self.variance[row] > 0:
            self.alpha[row] += gain
            self.gains[row] += 1
            self.last_gain[row] = gain
        if count == 1:
            self.first_time[row] = time
        self.last_time[row] = time
        self.count[row], self.sample_mean[row], self.squares[row] = count, sample_mean, squares
        self.mean[row], self.variance[row] = mean, variance

    def evar_if_read(self, values: Array, risk: float) -> Array:
        """Equation 24 for every location, given its true reading; 0 where that is missing."""
        present = (~np.isnan(values)).nonzero()[0]
        evar = np.zeros(self.size)
        evar[present] = self._if_read(present, values[present])[-1] + self.risk_term(risk)[present]
        return evar

    def risk_term(self, risk: float) -> Array:
        """ln E[exp(dY)] under each belief."""
        return risk_term(self.mean, self.variance, risk)

    def exposure(self) -> Array:
        """β = n·(t_last − t_first) of equation 18, in seconds."""
        return np.nan_to_num(self.count * (self.last_time - self.first_time))

    def _if_read(self, rows: Rows | int, values: Array | float) -> tuple[Array, ...]:
        values = np.minimum(np.maximum(values, -LARGEST), LARGEST)
        count = self.count[rows] + 1
        deviation = values - self.sample_mean[rows]
        sample_mean = self.sample_mean[rows] + deviation / count
        squares = self.squares[rows] + deviation * (values - sample_mean)
        sample_variance = squares / np.maximum(count - 1, 1)

        mean, variance = self.mean[rows], self.variance[rows]
        started = variance > 0
        # A belief that has not started divides by zero here, and is replaced below.
        with np.errstate(all="ignore"):
            weight = count * variance / (count * variance + sample_variance)
            new_mean = mean + weight * (sample_mean - mean)
            new_variance = 1 / (1 / variance + count / sample_variance)
            gain = information_gain(mean, variance, new_mean, new_variance)
        return (
            count,
            sample_mean,
            squares,
            np.where(started, new_mean, sample_mean),
            np.where(started, new_variance, sample_variance),
            np.where(started, np.fmin(gain, LARGEST), 0.0),
        )
