"""The chance of being beyond a threshold at any of several steps, from their joint distribution.

Each step's own chance is taken as given, and a Gaussian copula joins the steps. The chance of no
crossing is then a normal orthant probability. Mendell and Elston's method (Biometrics, 1974) finds
it without sampling, so every worker gets the same figure.

That method's cost is cubic in the number of steps. So later steps are gathered into ever longer
runs, and each run's highest value stands in for its steps.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from scheduler.columns import Array, Rows
from scheduler.field import tuning

FURTHEST = 7.0
"""A threshold counts as at most this many standard deviations away, on either side."""
GROWTH = 4
"""A run that starts at step n has n // 4 steps, so the first eight steps are runs of their own."""
BRIEF = 16
"""Changes that pass within a sixteenth of a run give it further chances to cross."""

_NODES, _WEIGHTS = np.array(np.polynomial.legendre.leggauss(3), np.float32)


class Runs:
    """The runs of a span of `count` steps. A longer span begins with the same runs.

    Attributes
    ----------
    starts, lasts
        Each run's first step, and its last.
    pairs
        The pairs of steps whose correlations `chance_by_run` needs. Each run's start is paired with
        itself and the later starts. Then each long run's start is paired with a step soon after it.

    Examples
    --------
    >>> Runs(16).starts.tolist()
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15]
    """

    def __init__(self, count: int) -> None:
        edges = [0]
        while edges[-1] < count:
            edges.append(edges[-1] + max(edges[-1] // GROWTH, 1))
        self.starts: Rows = np.array(edges[:-1])
        lengths = np.diff(edges)
        self.lasts: Rows = np.minimum(self.starts + lengths, count) - 1
        self._single = int(np.count_nonzero(lengths == 1))
        soon_after = np.minimum(self.starts + np.ceil(lengths / BRIEF).astype(np.intp), count - 1)
        earlier, later = np.triu_indices(len(lengths))
        self._own = np.flatnonzero(earlier == later)
        long = slice(self._single, None)
        self.pairs = (
            np.r_[self.starts[earlier], self.starts[long]],
            np.r_[self.starts[later], soon_after[long]],
        )

    def chance_by_run(self, chances: Array, correlation: Array) -> Array:
        """The chance of having been beyond the threshold by the end of each run: (run, location).

        `chances` is (step, location), and `correlation` is (pair, location).
        """
        count, long = len(self.starts), slice(self._single, None)
        likeliest = totals = chances
        if count < len(chances):
            likeliest, totals = (it.reduceat(chances, self.starts) for it in (np.maximum, np.add))
        margins = np.minimum(np.maximum(-ndtri(likeliest), -FURTHEST), FURTHEST)
        own = self._own
        covariance = correlation[: own[-1] + 1]
        if self._single < count:
            # A run's errors are taken to be one that they share, plus a brief one at each step. The
            # highest of the brief ones is about normal, with the same median and upper tail.
            brief = np.maximum(1 - correlation[own[-1] + 1 :], 0)
            steps = totals[long] / (likeliest[long] + 1e-300)
            median, tail = (ndtri(ndtr(sds) ** (1 / np.maximum(steps, 1))) for sds in (0, 2))
            margins[long] -= np.sqrt(brief) * median
            covariance = covariance.copy()
            covariance[own[long]] -= brief * (1 - np.square((tail - median) / 2))
        under = _under_given_all(margins, np.split(covariance, own[1:]))
        # Mendell and Elston's method finds too many crossings where errors hardly change from step
        # to step. There the run before says nearly all that the earlier ones do.
        pairwise = _under_given_previous(margins, covariance[own], covariance[own[:-1] + 1])
        np.maximum(under[1:], pairwise, out=under[1:])
        crossed = np.minimum(1 - under.cumprod(axis=0), totals.cumsum(axis=0))
        return np.asarray(np.maximum.accumulate(np.maximum(crossed, likeliest)))


runs_of = lru_cache(maxsize=32)(Runs)


def strengthened(correlation: Array) -> Array:
    """A Gaussian process's correlations, raised to the strength that real errors show."""
    return np.asarray(np.maximum(correlation, 0) ** tuning.CORRELATION_POWER)


def _under_given_all(margins: Array, rows: list[Array]) -> Array:
    """The chance that each normal variable is under its margin, given that those before it were.

    Each of `rows` holds one variable's covariances with itself and with the later ones.
    """
    under, margins = np.empty(margins.shape), margins.copy()
    slopes = np.empty((len(rows), *margins.shape))
    for index, row in enumerate(rows):
        # The earlier variables being under their margins has taken this much off the covariances.
        row = row - np.einsum("ej,elj->lj", slopes[:index, index], slopes[:index, index:])
        sd = np.sqrt(np.maximum(row[0], 1e-9))
        margin = np.maximum(margins[index] / sd, -FURTHEST)
        chance = ndtr(margin, out=under[index])
        # Condition the later variables on this one, and take them to be normal still.
        fall = np.exp(margin * margin / -2) / (math.sqrt(2 * math.pi) * chance)
        margins[index:] += row * (fall / sd)
        np.multiply(row, np.sqrt(fall * (fall + margin)) / sd, out=slopes[index, index:])
    return under


def _under_given_previous(margins: Array, variance: Array, covariance: Array) -> Array:
    """The chance that each later variable is under its margin, given that the previous one was.

    It integrates the bivariate normal density over the correlation, down from 1 (Plackett, 1954).
    """
    sd = np.sqrt(np.maximum(variance, 1e-9))
    margins = margins / sd
    under, single = ndtr(margins), margins.astype(np.float32)
    before, after = single[:-1], single[1:]
    gap = (1 - covariance / (sd[:-1] * sd[1:])).clip(1e-9, 1).astype(np.float32)
    half_angle = np.arcsin(np.sqrt(gap / 2))
    # The squared sines of half the angles keep their digits where the correlation is nearly 1.
    sines = np.square(np.sin(np.multiply.outer((1 + _NODES) / 2, half_angle)))
    exponent = (np.square(before - after) / (4 * sines) + before * after) / (2 * sines - 2)
    apart = np.einsum("n,nrj->rj", _WEIGHTS, np.exp(exponent)) * (half_angle / (2 * math.pi))
    return np.asarray((np.minimum(under[:-1], under[1:]) - apart) / (under[:-1] + 1e-300))
