"""Steps in one location's level: the one way in which the model meets a surprising reading.

Where an error is larger than those just before and after it, a step in its location's own level is
fitted. If that stands far out from the errors, the location's estimates follow it, and its
neighbours' do not. A spike is a step and a step back, and many large errors at once are weather.

Arrays are (window, reading). A reading's slot numbers its location across all the windows.
"""

from functools import lru_cache

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field import tuning
from scheduler.field.posterior import Posterior

LARGEST_RESIDUAL = 1e6
"""Whatever lies beyond this is a step outright, which keeps the solves accurate."""


def steps_before(
    deviations: Array, limits: Array, new: Mask, slots: Rows, width: int
) -> tuple[Array, Array, Array]:
    """Takes out the steps that came before the windows, which left levels beyond their `limits`.

    A `new` location, whose level has not been learned, may have made such a step too.

    Returns
    -------
    residuals
        What is left of each reading's deviation from its learned level.
    shared
        For each window, how far all of its locations have moved together.
    variances
        Of a further step at each reading, through which the others correct these first guesses.
    """
    index = np.arange(slots.size).reshape(slots.shape)
    first = np.full((len(slots), width), -1)
    first.put(slots[:, ::-1], index[:, ::-1])
    levels = np.where((first < 0) | new.take(first), np.nan, deviations.take(first))
    levels.sort()
    medians = levels[np.arange(len(levels)), np.add.reduce(levels == levels, axis=1) // 2]
    medians[medians != medians] = 0
    usual = np.add.reduce(limits, axis=1) / limits.shape[1]
    shared = medians * (1 - np.square(usual / np.maximum(np.abs(medians), usual)))

    first, residuals = first.take(slots), deviations - shared[:, None]
    own = residuals.take(first)
    far = np.abs(own) > limits
    residuals = np.minimum(np.maximum(residuals - far * own, -LARGEST_RESIDUAL), LARGEST_RESIDUAL)
    return residuals, shared, np.square(limits) * ((far | new) & (first == index))


def remove_steps(
    posterior: Posterior, places: Rows, at: Rows, scale: Array, limits: Array, variances: Array
) -> Array | float:
    """Takes the steps out of one window. Returns the sum of its location's at each reading.

    Parameters
    ----------
    at
        The readings at which there may be a step.
    limits
        For each reading, how many standard errors a step there must measure.
    variances
        Those of the steps that are expected in any case.
    """
    moved = (places == places[at, None]) & (np.arange(len(places)) >= at[:, None])
    effects = moved / scale
    sizes, errors = posterior.sizes_alone(effects)
    excess = np.maximum(np.square(sizes) - np.square(limits[at] * errors), 0)
    variances = variances[at] + tuning.STEP_SHARE * excess
    if not len(kept := variances.nonzero()[0]):
        return 0.0
    return np.asarray(posterior.remove(effects[kept], variances[kept]) @ moved[kept])


def errors_around(errors: Array) -> Array:
    """For each error, the size of those just before and after it, as a standard deviation.

    A geometric mean is hardly moved by one wild error. For normal ones, that of |z| + 0.1 is 2/3.
    """
    logs = np.log(errors + 0.1) @ _neighbours(errors.shape[1], tuning.AROUND)
    return np.asarray(1.5 * np.exp(logs))


@lru_cache(maxsize=8)
def _neighbours(size: int, reach: int) -> Array:
    """The matrix that averages the entries within reach of each, itself left out."""
    near = np.abs(np.arange(size) - np.arange(size)[:, None]) <= reach
    np.fill_diagonal(near, size == 1)
    return np.asarray(near / near.sum(axis=0))
