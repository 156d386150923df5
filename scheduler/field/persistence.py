"""How far a location's error at one time persists to another: the correlation between the two.

A forecast's error has two parts. The fresh part comes from what happens after the newest reading,
and the kernel gives its covariance. The rest comes from not knowing the state at that reading. It
is taken to be one error that all the times share, each at its own size.
"""

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field.kernel import SMOOTH, carried, in_time
from scheduler.field.patches import Patches
from scheduler.field.prediction import Correlation


def correlation_of(patches: Patches, rows: Rows, elapsed: Array, variance: Array) -> Correlation:
    """The correlation of these locations' errors, whose `variance` is (time, row).

    `elapsed` is the seconds from the newest reading to each of the ascending times.
    """

    def correlation(left: Rows, right: Rows) -> Array:
        kernel = patches.parameters.kernel
        # Times before the newest reading are treated as a forecast from the first of them.
        scaled = (elapsed - min(elapsed[0], 0)) / kernel.time_scales[:, None]
        sizes = np.r_[patches.process_variances[:, rows], patches.noise[None, rows]]
        used = np.union1d(left, right)
        left, right = used.searchsorted(left), used.searchsorted(right)
        scaled = scaled[:, used]

        fresh = _fresh(scaled, scaled, True).T @ sizes
        shared = np.sqrt(np.fmax(variance[used] - fresh, 0))
        weights = (fresh + np.square(shared)) ** -0.5
        found = _fresh(scaled[:, left], scaled[:, right], left == right).T @ sizes
        found += shared[left] * shared[right]
        found *= weights[left]
        found *= weights[right]
        return np.asarray(found)

    return correlation


def _fresh(left: Array, right: Array, same: Mask | bool) -> Array:
    """The covariance of the fresh part of each process, and then of the noise, at unit variance.

    `left` and `right` are (process, pair): the times since the newest reading, in time scales.
    """
    inherited = carried(left) * carried(right)
    found = np.empty(inherited.shape)
    found[:-1], found[-1] = in_time(left - right) - inherited[:-1], same
    found[SMOOTH] -= inherited[-1]
    return found
