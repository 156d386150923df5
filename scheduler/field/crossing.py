"""The chance of being beyond a threshold at any of several steps, from their joint distribution.

Each step's own chance is taken as given, and a Gaussian copula joins the steps. The chance of no
crossing is then a normal orthant probability. Mendell and Elston's method (Biometrics, 1974) finds
it without sampling, so every worker gets the same figure.
"""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from scheduler.columns import Array

FURTHEST = 7.0
"""A threshold counts as at most this many standard deviations away, on either side."""


def chance_by_step(chances: Array, correlation: Array) -> Array:
    """The chance of having been beyond the threshold at each step, or at one before it.

    `chances` and the result are (step, location), and `correlation` is (step, step, location).

    >>> chance_by_step(np.full((2, 1), 0.5), np.eye(2)[..., None]).ravel().tolist()
    [0.5, 0.75]
    """
    margins, covariance = -ndtri(chances).clip(-FURTHEST, FURTHEST), correlation
    safe = np.empty(chances.shape)
    for step in range(len(chances)):
        sd = np.sqrt(np.maximum(covariance[0, 0], 1e-9))
        margin = np.maximum(margins[0] / sd, -FURTHEST)
        safe[step] = ndtr(margin)
        # Condition the later steps on no crossing at this one, and take them to be normal still.
        shift = np.exp(margin * margin / -2) / (math.sqrt(2 * math.pi) * safe[step])
        slopes = covariance[0, 1:] / sd
        margins = margins[1:] + slopes * shift
        covariance = covariance[1:, 1:] - slopes[:, None] * (slopes * (shift * (shift + margin)))
    return np.asarray(np.maximum.accumulate(np.maximum(1 - safe.cumprod(axis=0), chances)))
