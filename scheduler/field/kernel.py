"""How scores vary together, over time and between locations.

A score is the sum of three processes and white noise:

    rough    Ornstein-Uhlenbeck, at first the fastest
    smooth   Matérn 3/2, which carries a trend
    slow     Ornstein-Uhlenbeck, the drifting level

Each process has three parts: one common to all locations, one shared between neighbours and
one local. Neighbours are near each other in a learned space, so no coordinates are needed.
"""

from dataclasses import dataclass

import numpy as np

from scheduler.field.arrays import Array

# The filter keeps four numbers a location: rough, smooth, smooth's slope and slow.
ROUGH, SMOOTH, SLOPE, SLOW = range(4)
PROCESS = np.array([0, 1, 1, 2])
SEEN = np.array([1.0, 1.0, 0.0, 1.0])
COMMON, NEAR, LOCAL = range(3)

# Columns of the parameters, all logarithms but PLACE. The network and each location have SIZES
# (process by part) and NOISE, which add up.
SIZES, NOISE = slice(0, 9), 9
SPANS, CLOSENESS = slice(10, 13), slice(13, 16)  # the network's, one a process
LIVELINESS, PLACE = 10, slice(11, None)  # a location's
DIMENSIONS = 4

# Exponents stop here, short of numbers so small that they slow the processor down.
FORGOTTEN = 60.0


def response(lags: Array, spans: Array) -> Array:
    """The correlation of a reading with the four states `lags` seconds later, on a last axis."""
    scaled = lags[..., None] / spans[PROCESS]
    distance = np.minimum(np.abs(scaled), FORGOTTEN)
    result: Array = np.exp(-distance)
    result[..., SMOOTH] *= 1 + distance[..., SMOOTH]
    result[..., SLOPE] *= -np.copysign(distance[..., SLOPE], lags)
    return result


def correlations(lags: Array, spans: Array) -> tuple[Array, Array]:
    """Each process's correlation over a matrix of lags, and those lags in its spans."""
    distance = np.minimum(np.abs(lags) / spans[:, None, None], FORGOTTEN)
    result = np.exp(-distance)
    result[SMOOTH] *= 1 + distance[SMOOTH]
    return result, distance


def turnover(spans: Array) -> tuple[Array, Array]:
    """The share of each process that one cycle renews, and its slope in the log of the span.

    Sizes are learned as changes over a cycle, so a span can grow into a random walk on its own.
    """
    kept, lags = (each.ravel() for each in correlations(np.ones((1, 1)), spans))
    lags[SMOOTH] *= lags[SMOOTH] / (1 + lags[SMOOTH])
    return 1 - kept, -kept * lags


def transition(lag: float, spans: Array) -> Array:
    """The matrix that carries a location's four states `lag` seconds on."""
    rough, smooth, slope, slow = response(np.array(lag), spans).tolist()
    return np.array(
        [
            [rough, 0, 0, 0],
            [0, smooth, -slope, 0],
            [0, slope, smooth + 2 * slope, 0],
            [0, 0, 0, slow],
        ]
    )


@dataclass
class Kernel:
    """The covariances that a set of parameters stands for."""

    spans: Array  # (process) seconds
    sizes: Array  # (process, part, location) standard deviations
    noise: Array  # (location) variance
    distance: Array  # (process, location, location) squared
    near: Array  # (process, location, location) covariance of the neighbours' part

    @classmethod
    def of(cls, network: Array, locations: Array, cycle: float) -> "Kernel":
        """From the network's parameters and a row for each location."""
        spans = np.exp(network[SPANS])
        logs = network[: NOISE + 1] + locations[:, : NOISE + 1] + locations[:, LIVELINESS, None]
        deviations = np.exp(logs.T)
        sizes = deviations[SIZES].reshape(3, 3, -1) / turnover(spans)[0][:, None, None] ** 0.5
        products = locations[:, PLACE] @ locations[:, PLACE].T
        squares = products.diagonal()
        apart = squares[:, None] + squares - 2 * products
        distance = apart * np.exp(network[CLOSENESS])[:, None, None]
        near = np.exp(-np.minimum(distance, FORGOTTEN))
        near *= sizes[:, NEAR, :, None] * sizes[:, NEAR, None, :]
        return cls(spans * cycle, sizes, deviations[NOISE] ** 2, distance, near)

    def covariance(self, local: Array | float = 1.0) -> Array:
        """(process, location, location), with the local parts' variances times `local`."""
        total = self.sizes[:, COMMON, :, None] * self.sizes[:, COMMON, None, :] + self.near
        np.einsum("pii->pi", total)[...] += self.sizes[:, LOCAL] ** 2 * local
        return total
