"""Formulas that the policies share. Equation numbers are those of Axelrod et al. (CDC 2016)."""

import math
from typing import TypeVar

import numpy as np

from scheduler.columns import Array, Mask, Rows

LARGEST = 1e100
"""Readings are clamped to this size inside the maths, so that their squares stay finite."""


Real = TypeVar("Real", float, Array)


def clamp(value: float) -> float:
    """A reading, limited to ±LARGEST."""
    return value if -LARGEST < value < LARGEST else math.copysign(LARGEST, value)


def information_gain(mean: Real, variance: Real, new_mean: Real, new_variance: Real) -> Real:
    """KL divergence of the new normal belief from the old, in nats: equation 23.

    >>> information_gain(20.0, 4.0, 22.0, 4.0)
    0.5
    """
    shift, narrowing = new_mean - mean, variance / new_variance
    logarithm = math.log(narrowing) if isinstance(narrowing, float) else np.log(narrowing)
    return 0.5 * (logarithm + (new_variance + shift * shift) / variance - 1)


def risk_term(mean: Array, variance: Array | float, risk: float) -> Array:
    """ln E[exp(dY)] for a normal Y and d = `risk`: the first term of equation 24.

    >>> float(risk_term(3.0, 1.0, 2.0))
    8.0
    """
    return risk * mean + risk * risk * variance / 2


def entropic_value_at_risk(mean: float, sd: float, gain: float) -> float:
    """The highest mean of any distribution within `gain` nats (KL divergence) of N(mean, sd²).

    This is equation 2 for a normal distribution.

    A negative `sd` gives the lowest such mean.

    >>> entropic_value_at_risk(20.0, 2.0, 0.5)
    22.0
    """
    return mean + sd * math.sqrt(2 * gain)


def top_k(scores: Array, k: int, among: Mask | None = None) -> Rows:
    """The rows of the `k` highest scores, best first, and ties in row order: equation 9.

    >>> top_k(np.array([1.0, 5.0, 9.0, 5.0]), 2, np.array([True, True, False, True])).tolist()
    [1, 3]
    """
    groups = 4 * k + 128
    rows = None
    if len(scores) > 2 * groups:
        if among is not None and np.count_nonzero(among) < len(among):
            scores = np.where(among, scores, -np.inf)
        # To avoid sorting everything, split the scores into groups and take each group's best.
        # The k-th best of those is a bar that all of the true top k must reach.
        tops = np.fmax.reduce(scores[: len(scores) // groups * groups].reshape(-1, groups))
        tops = -tops
        tops.partition(k - 1)
        if (bar := -tops[k - 1]) > -np.inf:
            rows = (scores >= bar).nonzero()[0]
            if len(rows) > groups:  # of many ties, only the first k can win
                rows = np.concatenate(
                    [(scores > bar).nonzero()[0], (scores == bar).nonzero()[0][:k]]
                )
    if rows is None:
        rows = np.arange(len(scores)) if among is None else among.nonzero()[0]
    return rows[(-scores[rows]).argsort(kind="stable")[:k]]
