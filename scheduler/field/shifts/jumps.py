"""The test for a sharp step: one change that dwarfs those around it, and that no neighbour made.

It finds steps in series that wander too far from their neighbours for a change of level to show,
such as the water levels in separate aquifers.
"""

import numpy as np

from scheduler.columns import Array
from scheduler.field.transform import typical

_NEARBY = np.exp(-np.abs(np.arange(-8, 9)) / 2) * (np.arange(-8, 9) != 0)
"""A change is compared with the eight on either side of it, which have these weights."""


def jumps(times: Array, own: Array, others: Array) -> tuple[Array, Array]:
    """The part of each change that the neighbours do not explain, and how sharp that is.

    Sharpness is like a t statistic: the change's size over the size that was to be expected.
    """
    changes, theirs = np.diff(own), np.diff(others)
    # Large changes get little weight, or the step itself would decide the regression.
    weighted = theirs / (1 + (changes / (6 * np.abs(changes).mean() + 1e-300)) ** 2)
    gram = weighted @ theirs.T
    ridge = 0.05 * gram.diagonal().mean() + 1e-12
    expected = np.linalg.solve(gram + ridge * np.eye(len(gram)), weighted @ changes) @ theirs
    sizes = changes - expected
    # The more the neighbours moved, the more of it the regression may have missed.
    missed = min(np.abs(sizes).mean() / (np.abs(changes).mean() + 1e-300), 0.5)
    return sizes, sharpness(times, sizes, missed * expected)


def sharpness(times: Array, changes: Array, error: Array | float = 0.0) -> Array:
    """Each change's size, over a scale made of nearby changes, the mean change and `error`."""
    nearby = np.convolve(changes**2, _NEARBY / _NEARBY.sum(), "same")
    variance = nearby + np.abs(changes).mean() ** 2 + error**2 + 1e-300
    # More can happen in a long gap between two readings.
    gaps = np.diff(times)
    return np.asarray(np.abs(changes) / np.sqrt(variance * np.maximum(gaps / typical(gaps), 1)))
