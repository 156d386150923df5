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

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class Runs:
    """The runs of a span of `count` steps. A longer span begins with the same runs.

    Attributes
    ----------
    starts, middles
        Each run's first step, and its middle one.
    sampled
        The steps between which `chance_by_run` needs the correlations.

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
        self.middles: Rows = np.minimum(self.starts + lengths // 2, count - 1)
        self._single = int(np.count_nonzero(lengths == 1))
        soon_after = self.starts + np.ceil(lengths / BRIEF).astype(np.intp)
        self.sampled: Rows = np.append(self.starts, soon_after[self._single :])

    def chance_by_run(self, chances: Array, correlation: Array) -> Array:
        """The chance of having been beyond the threshold by the end of each run: (run, location).

        `chances` is (step, location), and `correlation` is (sampled, sampled, location).
        """
        count, long = len(self.starts), slice(self._single, None)
        likeliest = totals = chances
        if count < len(chances):
            likeliest, totals = (it.reduceat(chances, self.starts) for it in (np.maximum, np.add))
        margins = np.minimum(np.maximum(-ndtri(likeliest), -FURTHEST), FURTHEST)
        covariance = correlation[:count, :count]
        if self._single < count:
            # A run's errors are taken to be one that they share, plus a brief one at each step. The
            # highest of the brief ones is about normal, with the same median and upper tail.
            brief = 1 - correlation[long, count:].diagonal().T
            steps = totals[long] / (likeliest[long] + 1e-300)
            median, tail = (ndtri(ndtr(sds) ** (1 / np.maximum(steps, 1))) for sds in (0, 2))
            margins[long] -= np.sqrt(brief) * median
            covariance, own = covariance.copy(), np.arange(count)[long]
            covariance[own, own] -= brief * (1 - np.square((tail - median) / 2))
        under = _under_given_all(margins, covariance)
        # Mendell and Elston's method finds too many crossings where errors hardly change from step
        # to step. There the run before says nearly all that the earlier ones do.
        np.maximum(under[1:], _under_given_previous(margins, covariance), out=under[1:])
        crossed = np.minimum(1 - under.cumprod(axis=0), totals.cumsum(axis=0))
        return np.asarray(np.maximum.accumulate(np.maximum(crossed, likeliest)))


runs_of = lru_cache(maxsize=32)(Runs)


def strengthened(correlation: Array) -> Array:
    """A Gaussian process's correlations, raised to the strength that real errors show."""
    return np.asarray(np.copysign(np.abs(correlation) ** tuning.CORRELATION_POWER, correlation))


def _under_given_all(margins: Array, covariance: Array) -> Array:
    """The chance that each normal variable is under its margin, given that those before it were."""
    under = np.empty(margins.shape)
    for index in range(len(under)):
        sd = np.sqrt(np.maximum(covariance[0, 0], 1e-9))
        margin = np.maximum(margins[0] / sd, -FURTHEST)
        chance = ndtr(margin, out=under[index])
        # Condition the later variables on this one, and take them to be normal still.
        fall = np.exp(margin * margin / -2) / (math.sqrt(2 * math.pi) * chance)
        slopes = covariance[0, 1:] / sd
        margins = margins[1:] + slopes * fall
        covariance = covariance[1:, 1:] - slopes[:, None] * (slopes * (fall * (fall + margin)))
    return under


def _under_given_previous(margins: Array, covariance: Array) -> Array:
    """The chance that each later variable is under its margin, given that the previous one was.

    It integrates the bivariate normal density over the correlation, down from 1 (Plackett, 1954).
    """
    sd = np.sqrt(np.maximum(covariance.diagonal().T, 1e-9))
    margins = margins / sd
    before, after, under = margins[:-1], margins[1:], ndtr(margins)
    angle = np.arccos(np.minimum(covariance.diagonal(1).T / (sd[:-1] * sd[1:]), 1 - 1e-9).clip(0))
    cosine = np.cos(np.multiply.outer((1 + _NODES) / 2, angle))
    exponent = np.square(before - after) / (2 * cosine * cosine - 2) - before * after / (1 + cosine)
    apart = (_WEIGHTS[:, None, None] * np.exp(exponent)).sum(axis=0) * (angle / (4 * math.pi))
    return np.asarray((np.minimum(under[:-1], under[1:]) - apart) / (under[:-1] + 1e-300))
