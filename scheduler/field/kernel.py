"""How scores vary together, over time and between locations."""

from dataclasses import dataclass

import numpy as np

from scheduler.columns import Array, Rows

ROUGH, SMOOTH, SLOW = range(3)
COMMON, NEAR, LOCAL = range(3)
FORGOTTEN = 30.0
"""Exponents stop here, short of numbers so small that they slow the processor down."""


def correlations(lags: Array, spans: Array) -> tuple[Array, Array]:
    """Each process's correlation over `lags`, on a new first axis, and the lags in its spans."""
    distance = np.multiply.outer(1 / spans, np.abs(lags))
    np.minimum(distance, FORGOTTEN, out=distance)
    correlation = np.exp(-distance)
    correlation[SMOOTH] *= 1 + distance[SMOOTH]
    return correlation, distance


def near_covariance(sizes: Array, places: Array) -> Array:
    """Squared exponential. `sizes` is (..., location) and `places` (..., location, dimension)."""
    places = places - places[..., :1, :]
    products = places @ places.swapaxes(-1, -2)
    squares = np.einsum("...ii->...i", products)
    distance = squares[..., :, None] + squares[..., None, :] - 2 * products
    return np.exp(-np.minimum(distance, FORGOTTEN)) * sizes[..., :, None] * sizes[..., None, :]


def covariance(sizes: Array, near: Array) -> Array:
    """The three parts together. `sizes` is (part, ..., location)."""
    total = near + sizes[COMMON][..., :, None] * sizes[COMMON][..., None, :]
    np.einsum("...ii->...i", total)[...] += sizes[LOCAL] ** 2
    return total


@dataclass(frozen=True, eq=False)
class Kernel:
    spans: Array
    """(process), in cycles."""
    closeness: Array
    """(process, dimension)"""
    sizes: Array
    """(location, part, process)"""
    noise: Array
    places: Array

    def between(self, rows: Rows) -> Array:
        """(process, location, location)"""
        sizes = self.sizes[rows].transpose(1, 2, 0).astype(float)
        places = self.places[rows].astype(float) * self.closeness[:, None, :]
        return covariance(sizes, near_covariance(sizes[NEAR], places))
