"""How residuals vary together, over time and between locations.

A residual is the sum of white noise and three processes in time:

    rough    Ornstein-Uhlenbeck, for quick changes
    smooth   Matérn 3/2, which carries a trend and reaches each location after its own delay
    slow     Ornstein-Uhlenbeck, for a drifting level

Each process has three parts: one common to all locations, one shared between neighbours and one
local. Neighbours are near each other in a learned embedding, so positions are optional.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Rows

Floats = NDArray[np.floating[Any]]
"""Covariances are built in single precision, where `exp` is four times as fast."""

ROUGH, SMOOTH, SLOW = range(3)
UNDELAYED = slice(ROUGH, None, SLOW - ROUGH)
"""Selects the rough and slow processes, which reach every location at the same time."""
COMMON, NEAR, LOCAL = range(3)

JITTER = 3e-6
"""This share of the variance is added as noise, to cover the rounding of single precision."""
_FURTHEST = 30.0
"""Squared distances are capped here. Larger ones give subnormal numbers, which are slow."""


def in_time(lags: Floats) -> Floats:
    """Each process's correlation at these lags, which are in units of its time scale.

    `lags` is overwritten with its absolute values.
    """
    correlation = _ornstein_uhlenbeck(lags)
    correlation[SMOOTH] *= 1 + lags[SMOOTH]
    return correlation


def in_space(amplitudes: Floats, embedding: Floats) -> tuple[Floats, Floats]:
    """Each process's covariance between locations, and the part of it that neighbours share.

    `amplitudes` is (part, process, ..., location), and `embedding` is (process, ..., location,
    dimension), already divided by the length scales.
    """
    # Squared distances come from |a|² + |b|² - 2a·b, which is more accurate near the origin.
    embedding = embedding - embedding[..., :1, :]
    products = embedding @ embedding.swapaxes(-1, -2)
    squares = diagonal(products)
    distance = squares[..., :, None] + squares[..., None, :] - 2 * products
    near = np.exp(-np.minimum(distance, _FURTHEST)) * _outer(amplitudes[NEAR])
    total = near + _outer(amplitudes[COMMON])
    diagonal(total)[:] += amplitudes[LOCAL] ** 2
    return total, near


def covariance(between: Floats, left: Floats, right: Floats) -> Floats:
    """The covariance of two sets of points, as (left point, right point).

    Parameters
    ----------
    between
        (process, left point, right point): each process's covariance between their locations.
    left, right
        (process, point): their times, less any delay, in each process's time scale.
    """
    # Successive points often have the same time. The undelayed processes' correlations are then the
    # same too, so compute them once for each distinct time.
    new_time = np.empty(left.shape[1], np.bool_)
    new_time[0], new_time[1:] = True, left[ROUGH, 1:] != left[ROUGH, :-1]
    rows = _ornstein_uhlenbeck(left[UNDELAYED, new_time, None] - right[UNDELAYED, None])
    undelayed = rows.take(new_time.cumsum() - 1, axis=1)
    undelayed *= between[UNDELAYED]
    total = _matern(left[SMOOTH, :, None] - right[SMOOTH])
    total *= between[SMOOTH]
    total += undelayed[0]
    total += undelayed[1]
    return total


def covariance_at(between: Floats, left: Floats, right: Floats) -> Floats:
    """`covariance` for a grid of left points, (process, time, location).

    `between` is (process, location, right point), and the result (time, location, right point).
    """
    rough, slow = _ornstein_uhlenbeck(left[UNDELAYED, :, :1, None] - right[UNDELAYED, None, None])
    scratch = left[SMOOTH, ..., None] - right[SMOOTH]
    total = _matern(scratch)
    total *= between[SMOOTH]
    total += np.multiply(rough, between[ROUGH], out=scratch)
    total += np.multiply(slow, between[SLOW], out=scratch)
    return total


def state_covariance(between: Floats, left: Floats, right: Floats) -> Floats:
    """The covariance of the locations' states with some earlier points: (entry, location, point).

    A state's entries are the three processes, and then the slope of the smooth one. `left` is
    (process, location), and the other arguments are those of `covariance_at`.
    """
    lags = left[..., None] - right[:, None]
    found = np.empty((len(lags) + 1, *lags.shape[1:]), lags.dtype)
    np.multiply(_ornstein_uhlenbeck(lags), between, out=found[:-1])
    np.multiply(-lags[SMOOTH], found[SMOOTH], out=found[-1])
    found[SMOOTH] -= found[-1]
    return found


def carried(elapsed: Array) -> Array:
    """The weight of each entry of a state in the residual to expect later, as (entry, time).

    `elapsed` is (process, time), in units of each process's time scale. The processes are Markov:
    given their state, earlier times say nothing more about later ones.
    """
    left = np.exp(-elapsed)
    found = np.concatenate([left, [elapsed[SMOOTH] * left[SMOOTH]]])
    found[SMOOTH] += found[-1]
    return found


def _ornstein_uhlenbeck(lags: Floats) -> Floats:
    """exp(-|lag|). `lags` is overwritten with its absolute values."""
    correlation = np.negative(np.abs(lags, out=lags))
    return np.exp(correlation, out=correlation)


def _matern(lags: Floats) -> Floats:
    """(1 + |lag|) exp(-|lag|). The lags are overwritten."""
    correlation = _ornstein_uhlenbeck(lags)
    lags += 1
    correlation *= lags
    return correlation


def diagonal(matrices: Floats) -> Floats:
    """A view of the diagonals that can be written to."""
    view = matrices.diagonal(0, -2, -1)
    view.setflags(write=True)
    return view


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]


@dataclass(frozen=True, eq=False)
class Kernel:
    """The covariance's hyperparameters.

    Attributes
    ----------
    time_scales
        (process), in seconds.
    length_scales
        (process, dimension of the embedding).
    amplitudes
        (location, part, process): standard deviations.
    noise_level
        (location): the variance of the white noise.
    delays
        (location): seconds until the smooth process arrives.
    embedding
        (location, dimension).
    """

    time_scales: Array
    length_scales: Array
    amplitudes: Floats
    noise_level: Floats
    delays: Floats
    embedding: Floats

    def __getitem__(self, rows: Rows) -> Self:
        own = "amplitudes", "noise_level", "delays", "embedding"
        return replace(self, **{name: getattr(self, name)[rows] for name in own})

    def between(self, rows: Rows) -> Floats:
        """(process, location, location): the covariance of these locations at zero time lag."""
        amplitudes = self.amplitudes[rows].transpose(1, 2, 0).astype(float)
        embedding = self.embedding[rows] / self.length_scales[:, None]
        return in_space(amplitudes, embedding)[0].astype(np.float32)

    def autocorrelation(self, seconds: float) -> float:
        """A typical location's approximate autocorrelation at a lag of `seconds`."""
        # The last row is the one for new locations, so it holds the network's shared values.
        variances = (self.amplitudes[-1] ** 2).sum(axis=0)
        kept = variances @ np.exp(-seconds / self.time_scales)
        return float(kept / (variances.sum() + self.noise_level[-1]))
