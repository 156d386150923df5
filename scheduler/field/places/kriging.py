"""Ordinary kriging: the best weights of some sensors for a place, given a variogram.

See Cressie, Statistics for Spatial Data (1993), chapters 2 and 3.
"""

from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Rows

NUGGET_RANGE = 0.03
"""The nugget fades within about this distance, so that a map passes through its sensors."""
RECORD_WEIGHT = 2.0
"""Against the priors, a record weighs as this many independent maps. Its maps are much alike, since
the sensors' lasting differences are in every one."""
PRIORS = {
    "log length_scale": (-1.0, 1.0),
    "log stretch": (0.0, 0.15),
    "shear": (0.0, 0.15),
    "logit (power - 1)": (-1.5, 1.5),
    "log nugget": (-1.5, 2.5),
    "log noise_level": (-5.0, 2.0),
    "log rim": (-2.0, 1.5),
}
"""The mean and standard deviation of each parameter's normal prior."""


class Variogram(NamedTuple):
    """How two places' values differ with the offset between them, up to a factor.

    Attributes
    ----------
    length_scale
        The distance at which correlation has fallen to 1/e.
    stretch, shear
        They make correlation reach further in one direction, as along a valley.
    power
        From 1 for a rough field to 2 for a smooth one.
    nugget
        The variance of what is particular to a spot, such as shade.
    noise_level
        The variance by which even sensors in one spot differ.
    rim
        The variance of a trend from the network's middle to its edge. Networks often end at a
        coast or a wall, along which places are alike although far apart.
    """

    length_scale: float
    stretch: float
    shear: float
    power: float
    nugget: float
    noise_level: float
    rim: float

    @classmethod
    def from_scores(cls, scores: Array) -> "Variogram":
        """The variogram whose parameters are this many standard deviations from their priors."""
        mean, sd = np.array([*PRIORS.values()]).T
        length, stretch, shear, power, nugget, noise, rim = mean + sd * scores
        return cls(
            length_scale=np.exp(length),
            stretch=np.exp(stretch),
            shear=shear,
            power=1 + 1 / (1 + np.exp(-power)),
            nugget=np.exp(nugget),
            noise_level=np.exp(noise),
            rim=np.exp(rim),
        )

    def between(self, left: Array, right: Array) -> Array:
        """Half the expected squared difference of points, without noise. The arrays broadcast."""
        north, east, rim = (left[..., axis] - right[..., axis] for axis in range(3))
        squares = (north * self.stretch + east * self.shear) ** 2
        squares += (east / self.stretch + north * self.shear) ** 2
        distance = np.sqrt(squares / (1 + self.shear**2))
        # The sill grows with the length scale, so that the variogram stays near 1 at distance 1.
        reach = self.length_scale**self.power
        found = (1 + reach) * -np.expm1(distance**self.power / -reach)
        found += self.nugget * -np.expm1(distance / -NUGGET_RANGE)
        return np.asarray(found + self.rim / 2 * rim**2)

    def precision(self, sensors: Array) -> Array:
        """(neighbourhood, sensor, sensor): the matrix that measures how rough some values are.

        For n values v, `v @ precision @ v / (n - 1)` estimates the variogram's factor.
        """
        return np.asarray(np.linalg.inv(self.system(sensors))[:, :-1, :-1])

    def system(self, sensors: Array) -> Array:
        """The kriging matrix of each neighbourhood. `sensors` is (neighbourhood, sensor, axis)."""
        count, size, _ = sensors.shape
        matrix = np.ones((count, size + 1, size + 1))
        matrix[:, :-1, :-1] = self.noise_level * np.eye(size)
        matrix[:, :-1, :-1] -= self.between(sensors[:, :, None], sensors[:, None])
        matrix[:, -1, -1] = 0
        return matrix


def fit_variogram(sensors: Array, products: Array) -> Variogram:
    """The most probable variogram, by restricted likelihood. Each neighbourhood has its own factor.

    Parameters
    ----------
    sensors
        (neighbourhood, sensor, axis): the sensors' points.
    products
        (neighbourhood, sensor, sensor): the mean products of their values.
    """
    # Importing the optimiser is slow, and most networks never need it.
    from scipy.optimize import minimize

    freedom = sensors.shape[1] - 1

    def cost(scores: Array) -> float:
        matrix = Variogram.from_scores(scores).system(sensors)
        squares = (np.linalg.inv(matrix)[:, :-1, :-1] * products).sum(axis=(1, 2))
        # Sensors that have always agreed, such as rain gauges in a drought, show nothing.
        shown = squares > 0
        misfit = np.linalg.slogdet(matrix[shown])[1] + freedom * np.log(squares[shown])
        return float(RECORD_WEIGHT * misfit.sum() + scores @ scores) / 2

    # The gradient is found by differences. With SciPy's usual tiny step, rounding can swamp them.
    start, options = np.zeros(len(PRIORS)), {"eps": 1e-5, "ftol": 1e-6}
    found = minimize(cost, start, method="L-BFGS-B", bounds=[(-3, 3)] * len(start), options=options)
    return Variogram.from_scores(found.x)


class Kriging:
    """The kriging of some places, each from one of a few neighbourhoods of sensors.

    Attributes
    ----------
    weights
        (place, sensor of its neighbourhood). Each place's weights sum to 1.
    variance
        (place): the variance of the error, up to the variogram's factor.
    distance
        (place): how far away its nearest sensor is.
    precision
        As `Variogram.precision` gives it.
    """

    def __init__(self, variogram: Variogram, sensors: Array, places: Array, which: Rows) -> None:
        """`sensors` is (neighbourhood, sensor, axis). `which` is each place's neighbourhood."""
        inverse: Array = np.asarray(np.linalg.inv(variogram.system(sensors)))
        target = np.ones((len(places), inverse.shape[1]))
        target[:, :-1] = -variogram.between(places[:, None], sensors[which])
        # A lone neighbourhood broadcasts, which saves a copy of its matrix for every place.
        solved = np.vecdot(inverse[which] if len(inverse) > 1 else inverse, target[:, None])
        self.weights: Array = solved[:, :-1]
        self.variance: Array = variogram.noise_level + np.maximum(-np.vecdot(solved, target), 0)
        offsets = sensors[which, :, :2] - places[:, None, :2]
        self.distance: Array = np.sqrt(np.vecdot(offsets, offsets).min(axis=1))
        self.precision: Array = inverse[:, :-1, :-1]
