"""The paper's formulas that every policy shares. Numbers are its equations."""

import numpy as np

from scheduler.columns import Array, Rows

LARGEST = 1e100
"""Readings are clamped to this size inside the maths, so that their squares stay finite."""


def information_gain(mean: Array, variance: Array, new_mean: Array, new_variance: Array) -> Array:
    """KL divergence of the new normal belief from the old, in nats: equation 23.

    >>> float(information_gain(20.0, 4.0, 22.0, 4.0))
    0.5
    """
    shift = (new_mean - mean) ** 2
    return 0.5 * (np.log(variance / new_variance) + (new_variance + shift) / variance - 1)


def risk_term(mean: Array, variance: Array | float, risk: float) -> Array:
    """ln E[exp(dY)] for a normal Y, the first term of equation 24.

    >>> float(risk_term(3.0, 1.0, 2.0))
    8.0
    """
    return risk * mean + risk * risk * variance / 2


def entropic_value_at_risk(mean: float, sd: float, gain: float) -> float:
    """The furthest mean within `gain` nats of N(mean, sd²): equation 2 for a normal.

    A negative `sd` gives the lowest such mean.

    >>> entropic_value_at_risk(20.0, 2.0, 0.5)
    22.0
    """
    return float(mean + sd * (2 * gain) ** 0.5)


def top_k(scores: Array, rows: Rows, k: int) -> Rows:
    """The `k` of `rows` with the highest scores, best first, ties in row order: equation 9.

    >>> top_k(np.array([1.0, 5.0, 9.0, 5.0]), np.array([0, 1, 3]), 2).tolist()
    [1, 3]
    """
    among = scores if len(rows) == len(scores) else scores[rows]
    if len(among) > 16 * k + 128:
        # The best of each of k blocks bound the k-th best from below, in one cheap pass.
        bar = among[: len(among) // k * k].reshape(k, -1).max(axis=1).min()
        contenders = (among >= bar).nonzero()[0]
        rows, among = rows[contenders], among[contenders]
        if len(among) > 16 * k + 128:
            contenders = (among >= np.partition(among, -k)[-k]).nonzero()[0]
            rows, among = rows[contenders], among[contenders]
    return rows[(-among).argsort(kind="stable")[:k]]
