"""The test for a change of level: a regression of one location on its neighbours and on a ramp.

It works on the means of blocks of readings. Their errors are taken to be an AR(1) process with
heavy tails, so that neither a wet season nor one storm passes for a shift.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field.ramps import Ramp, progress
from scheduler.field.seasonality import DAY, YEAR
from scheduler.field.shifts.panel import run_means
from scheduler.field.transform import MAD_TO_SD

BLOCKS = 64
"""A location's readings are averaged in this many blocks."""
SHARE_BEFORE, SHARE_AFTER, READINGS_AFTER = 0.1, 0.03, 12
"""A step needs these shares of the readings before and after it, and at least this many after."""
RIDGE = 0.01
"""The penalty on the neighbours' weights, as a share of a typical neighbour's sum of squares."""
DEGREES_OF_FREEDOM = 4.0
"""Errors are weighted as if they had Student's t distribution with this many."""
MOST_AUTOCORRELATION = 0.98
LEAST_NOISE = 1e-3
"""A block's error is taken to be at least this share of the location's standard deviation."""
LEVELLING_PENALTY = 9.0
"""A drift that levels off has one more parameter, so its squared t is lowered by this."""


class Fit(NamedTuple):
    """A fitted regression.

    Attributes
    ----------
    ramps
        The ramps with their fitted sizes. If one was searched for, it is the last.
    t
        The size of each ramp over its standard error.
    autocorrelation
        That of the blocks' errors.
    weights
        The weight of each neighbour.
    apart
        (reading): how far the location is from what the others say. It includes the ramps.
    """

    ramps: list[Ramp]
    t: Array
    autocorrelation: float
    weights: Array
    apart: Array


class Regression:
    """Fits ramps to a location's readings at `times`, given its neighbours' values `others`."""

    def __init__(self, times: Array, others: Array, steps_only: bool = False) -> None:
        self.times, self._neighbours = times, len(others)
        self._blocks = blocks = min(BLOCKS, len(times))
        # The location's daily and yearly cycles need not be the same as its neighbours'.
        periods = [period for period in (DAY, YEAR) if times[-1] - times[0] > 2 * period]
        turns = (times / np.array(periods)[:, None] % 1 * 2 * np.pi).astype(np.float32)
        self._terms = np.concatenate([others, np.sin(turns), np.cos(turns)])
        self._terms -= self._terms.mean(axis=1, keepdims=True)
        self._block_terms = run_means(self._terms, blocks)
        starts = np.append(times[np.arange(blocks) * len(times) // blocks], times[-1])
        blocks_after = math.ceil(least_after(times) * blocks / len(times))
        first, last = _candidates(blocks, blocks_after, steps_only)
        self._since, self._until = starts[first], starts[last]
        self._penalty = LEVELLING_PENALTY * ((first < last) & (last < blocks))
        middles = run_means(times - times[0], blocks) + times[0]
        self._shapes = progress(middles, self._since[:, None], self._until[:, None])

    def fit(self, own: Array, ramps: Sequence[Ramp], search: bool = False) -> Fit:
        """Fits the sizes of `ramps`. With `search`, it adds the one further ramp that fits best."""
        blocks, terms, ramps = self._blocks, len(self._terms), list(ramps)
        shapes = [run_means(progress(self.times, *ramp[:2]), blocks) for ramp in ramps]
        known = np.vstack([self._block_terms, np.ones(blocks), *shapes])
        means, design = run_means(own, blocks), known
        autocorrelation, block_weights = 0.5, np.ones(blocks)
        # The errors' autocorrelation and weights depend on the fit, so it is repeated.
        for _ in range(3):
            whiten = _whitening(autocorrelation, block_weights)
            y, x = means @ whiten, known @ whiten
            ridge = self._ridge(x, len(x) + search)
            if search:
                candidates = self._shapes @ whiten
                best = self._best(y, x, ridge[:-1, :-1], candidates)
                x, design = np.vstack([x, candidates[best]]), np.vstack([known, self._shapes[best]])
            inverse = np.linalg.inv(x @ x.T + ridge)
            fitted = inverse @ (x @ y)
            # The search for a time costs about two degrees of freedom.
            freedom = blocks - len(x) + (ridge * inverse).sum() - 2 * search
            noise = max(y @ (y - fitted @ x) / freedom, (LEAST_NOISE * means.std()) ** 2, 1e-300)
            autocorrelation, block_weights, tails = _error_model(means - fitted @ design)

        apart = own - fitted[:terms] @ self._terms - fitted[terms]
        if search:
            ramps.append(Ramp(self._since.item(best), self._until.item(best)))
        sizes, variances = fitted[terms + 1 :], noise * tails * inverse.diagonal()[terms + 1 :]
        ramps = [ramp._replace(size=size) for ramp, size in zip(ramps, sizes.tolist(), strict=True)]
        t = sizes / np.sqrt(variances)
        return Fit(ramps, t, autocorrelation, fitted[: self._neighbours], apart)

    def _ridge(self, x: Array, size: int) -> Array:
        """The penalty matrix for `size` terms, of which `x` has the first. It spares the ramps.

        The neighbours' weights are pulled toward each other, and hardly toward 0. Otherwise a drift
        would be bent to take over some of the season that they share.
        """
        neighbours, terms = self._neighbours, len(self._terms)
        penalty = np.diag(1.0 * (np.arange(size) < terms))
        penalty[:neighbours, :neighbours] -= 0.99 / neighbours
        strength = RIDGE * np.median((x[:neighbours] ** 2).sum(axis=1))
        return np.asarray(strength * penalty + 1e-9 * np.eye(size))

    def _best(self, y: Array, x: Array, ridge: Array, candidates: Array) -> int:
        """The index of the candidate that explains most of what `x` leaves unexplained of `y`."""
        unexplained = np.eye(len(y)) - x.T @ np.linalg.solve(x @ x.T + ridge, x)
        rest = candidates @ unexplained
        gains = (rest @ y) ** 2 / (np.vecdot(rest, candidates) + 1e-6)
        noise = (y @ unexplained @ y - gains.max()) / (len(y) - len(x))
        return int((gains - noise * self._penalty).argmax())


def redundancy(autocorrelation: Array) -> Array:
    """How many errors with this autocorrelation say as much of a mean as one independent error."""
    return (1 + autocorrelation) / (1 - autocorrelation)


def least_after(times: Array) -> int:
    """How many of a location's readings must follow a step."""
    return max(int(SHARE_AFTER * len(times)), READINGS_AFTER)


@cache
def _candidates(blocks: int, after: int, steps_only: bool) -> tuple[Rows, Rows]:
    """The blocks at whose starts the candidate ramps begin and end.

    They are the steps, the drifts that go on, and on a coarser grid the drifts that level off.
    Each covers at least the last `after` blocks.
    """
    earliest = int(SHARE_BEFORE * blocks)
    pairs = [(first, first) for first in range(earliest, blocks - after + 1)]
    if not steps_only:
        pairs += [(first, blocks) for first in range(0, blocks - 2 * after, 2)]
        grid = range(earliest, blocks - after, 4)
        pairs += [(first, last) for first in grid for last in grid if first < last]
    first, last = np.transpose(pairs)
    return first, last


def _whitening(autocorrelation: float, block_weights: Array) -> Array:
    """The matrix by which a row of AR(1) errors is multiplied to give its weighted innovations."""
    matrix = np.eye(len(block_weights)) - autocorrelation * np.eye(len(block_weights), k=1)
    matrix[0, 0] = np.sqrt(1 - autocorrelation**2)
    return np.asarray(matrix * np.sqrt(block_weights))


def _error_model(errors: Array) -> tuple[float, Array, float]:
    """The errors' autocorrelation, the weight of each innovation, and how heavy their tails are.

    The last is about 1 for normal errors. Weighting makes heavy-tailed errors look smaller than
    they are, so their variance is multiplied by it.
    """
    found = float(errors[1:] @ errors[:-1] / (errors @ errors + 1e-300))
    # A short series understates its autocorrelation, and more so once a ramp has been fitted to it.
    found = min(max(found + 2 * (1 + 3 * found) / len(errors), 0), MOST_AUTOCORRELATION)
    sizes = np.abs(errors @ _whitening(found, np.ones(len(errors))))
    sizes /= MAD_TO_SD * np.sort(sizes)[len(sizes) // 2] + 0.1 * sizes.mean() + 1e-300
    tails = max(float(np.sqrt(sizes @ sizes / len(sizes))), 1.0)
    return found, (DEGREES_OF_FREEDOM + 1) / (DEGREES_OF_FREEDOM + sizes**2), tails
