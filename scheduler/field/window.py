"""One patch's Gaussian process, conditioned on a window of its readings."""

import numpy as np
from scipy.linalg import blas, lapack

from scheduler.columns import Array, Rows
from scheduler.field.kernel import correlations
from scheduler.field.parameters import Parameters

OWN_PRIOR = 3.0
MEMORY = 0.3
OWN_MEMORY = 0.7
FURTHEST = 4.0


class Window:
    def __init__(
        self,
        parameters: Parameters,
        members: Rows,
        between: Array,
        places: Rows,
        times: Array,
        values: Array,
        distance: Array,
    ) -> None:
        """The readings are in time order, and `places` says whose they are among `members`."""
        self.parameters, self.members, self.places, self.times = parameters, members, places, times
        size = len(members)
        self.spans = parameters.kernel.spans * parameters.cycle
        self.noise = parameters.kernel.noise[members].astype(float)
        self.unit, centre = parameters.unit[members], parameters.centre[members]
        warped = parameters.warp(values)
        counts = np.bincount(places, minlength=size)
        level = np.bincount(places, warped, size) / np.maximum(counts, 1)
        self.variance = np.einsum("pii->i", between)
        reach = FURTHEST * self.variance**0.5 * self.unit
        self.centre = np.where(
            counts > 0,
            np.fmin(
                np.fmax(np.where(centre == centre, centre, level), level - reach), level + reach
            ),
            centre,
        )
        scores = (warped - self.centre[places]) / self.unit[places]
        scores = np.clip(scores, -1e100, 1e100)
        self.between = between
        self.columns = between.take(places, axis=2)
        self.instants, self.instant = np.unique(times, return_inverse=True)
        in_time = correlations(self.instants[:, None] - self.instants, self.spans)[0].take(
            self.instant, axis=2
        )
        total = np.einsum(
            "pij,pij->ij", in_time.take(self.instant, axis=1), self.columns.take(places, axis=1)
        )
        total.flat[:: len(total) + 1] += (self.noise + 1e-10 * self.variance)[places]
        self.factor = lapack.dpotrf(total.T, lower=1, overwrite_a=1, clean=0)[0]
        self.innovations = blas.dtrsv(self.factor, scores, lower=1)
        misses = np.abs(self.innovations) * 1.2533
        weights = np.exp(-distance / (MEMORY * distance.mean() * 2 + 1e-9))
        common = (weights @ misses + 1) / (weights.sum() + 1)
        weights = np.exp(-distance / (OWN_MEMORY * distance.mean() * 2 + 1e-9))
        usual = (weights @ misses + 1) / (weights.sum() + 1)
        self.volatility = (
            common
            * (np.bincount(places, weights * misses, size) / usual + OWN_PRIOR)
            / (np.bincount(places, weights, size) + OWN_PRIOR)
        )

    def _whitened(self, places: Rows, times: Array) -> Array:
        in_time = correlations(times[:, None] - self.times, self.spans)[0]
        cross = np.einsum("ptn,pln->tln", in_time, self.columns.take(places, axis=1)).reshape(
            -1, len(self.times)
        )
        return blas.dtrsm(1.0, self.factor, cross.T, lower=1, overwrite_b=1)

    def predict(self, places: Rows, times: Array) -> tuple[Array, Array]:
        """The mean and standard deviation of the warped readings, as times by places."""
        whitened = self._whitened(places, times)
        mean = (self.innovations @ whitened).reshape(len(times), -1)
        variance = (self.variance + self.noise)[places] - np.einsum(
            "nc,nc->c", whitened, whitened
        ).reshape(mean.shape)
        unit = self.unit[places]
        return self.centre[places] + unit * mean, unit * self.volatility[places] * np.sqrt(
            np.maximum(variance, self.noise[places])
        )

    def joint(self, at: float) -> tuple[Array, Array]:
        whitened = self._whitened(np.arange(len(self.members)), np.array([at]))
        covariance = self.between.sum(axis=0) - whitened.T @ whitened
        covariance.flat[:: len(covariance) + 1] += self.noise
        return self.centre + self.unit * (self.innovations @ whitened), covariance
