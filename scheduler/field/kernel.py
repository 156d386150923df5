"""How scores vary together, over time and between locations.

A score is the sum of white noise and three processes:

    rough    Ornstein-Uhlenbeck, at first the fastest
    smooth   Matérn 3/2, which carries a trend and reaches each location after its own delay
    slow     Ornstein-Uhlenbeck, the drifting level

Each process has three parts: one common to all locations, one shared between neighbours and one
local. Neighbours are near each other in a learned space, so positions are optional.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Rows

Floats = NDArray[np.floating[Any]]
"""Covariances are built in single precision, where `exp` is four times as fast."""

ROUGH, SMOOTH, SLOW = range(3)
COMMON, NEAR, LOCAL = range(3)

FORGOTTEN = 30.0
"""Squared distances stop here, short of numbers so small that they slow the processor down."""
JITTER = 3e-6
"""This share of the variance is added as noise, to cover the rounding of single precision."""


def in_time(lags: Floats) -> Floats:
    """Each process's correlation over lags in its spans. Overwrites them with their sizes."""
    correlation = np.negative(np.abs(lags, out=lags))
    np.exp(correlation, out=correlation)
    correlation[SMOOTH] *= 1 + lags[SMOOTH]
    return correlation


def in_space(sizes: Floats, places: Floats) -> tuple[Floats, Floats]:
    """Each process's covariance between locations, and its neighbours' part alone.

    `sizes` is (part, process, ..., location) and `places` (process, ..., location, dimension).
    """
    places = places - places[..., :1, :]
    products = places @ places.swapaxes(-1, -2)
    squares = diagonal(products)
    distance = squares[..., :, None] + squares[..., None, :] - 2 * products
    near = np.exp(-np.minimum(distance, FORGOTTEN)) * _outer(sizes[NEAR])
    total = near + _outer(sizes[COMMON])
    diagonal(total)[:] += sizes[LOCAL] ** 2
    return total, near


def diagonal(matrices: Floats) -> Floats:
    """A view of the diagonals that can be written to."""
    view: Floats = np.einsum("...ii->...i", matrices)
    return view


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


@dataclass(frozen=True, eq=False)
class Kernel:
    """The covariance's parameters. Time is in cycles."""

    spans: Array
    """(process)"""
    closeness: Array
    """(process, dimension): inverse length scales."""
    sizes: Floats
    """(location, part, process): standard deviations."""
    noise: Floats
    """(location): a variance."""
    delays: Floats
    places: Floats

    def __getitem__(self, rows: Rows) -> Self:
        sizes, noise = self.sizes[rows], self.noise[rows]
        delays, places = self.delays[rows], self.places[rows]
        return replace(self, sizes=sizes, noise=noise, delays=delays, places=places)

    def memory(self, lag: float) -> float:
        """Roughly, an ordinary location's correlation with itself this many cycles on."""
        variances = (self.sizes[-1] ** 2).sum(axis=0)
        return float(variances @ np.exp(-lag / self.spans) / (variances.sum() + self.noise[-1]))

    def between_locations(self) -> Floats:
        """(process, location, location)"""
        sizes = self.sizes.transpose(1, 2, 0).astype(float)
        return in_space(sizes, self.places * self.closeness[:, None])[0].astype(np.float32)
