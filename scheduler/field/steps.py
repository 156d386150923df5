"""Steps in one location's level. This is the model's only answer to a surprising reading.

Where an error is larger than those just before and after it, a step in that location's level is
fitted. If the step is significant, the location's estimates follow it and its neighbours' do not.
A spike is then a step and a step back. Many large errors at once are taken for weather, since none
of them stands out.

Arrays are (window, reading). A reading's offset is the sum of its location's steps so far.
"""

from functools import lru_cache

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field import tuning
from scheduler.field.posterior import Posterior

LARGEST_RESIDUAL = 1e6
"""The part of a residual beyond this counts as a step with no test. That keeps solves accurate."""
LEAST_ERROR = 0.1
"""Added to each error before taking a geometric mean, which one error of zero would ruin."""
GEOMETRIC_TO_SD = 1.5
"""A normal error's standard deviation is this many times that geometric mean."""


def steps_before(
    deviations: Array, limits: Array, new: Mask, slots: Rows, width: int
) -> tuple[Array, Array, Array]:
    """Takes out the steps that came before the windows began.

    A location has made one if its first deviation in the window is beyond its `limits`. A `new`
    location, whose mean has not been learned yet, may have made one of any size.

    Returns
    -------
    residuals
        The deviations without those steps.
    common_offset
        (window): how far all of the window's locations have moved together.
    variances
        The prior variance of a further step at each reading. It lets the later readings correct
        a size that was guessed from the first one alone.
    """
    index = np.arange(slots.size).reshape(slots.shape)
    first = np.full((len(slots), width), -1)
    first.put(slots[:, ::-1], index[:, ::-1])
    levels = np.where((first < 0) | new.take(first), np.nan, deviations.take(first))
    levels.sort()
    medians = levels[np.arange(len(levels)), np.add.reduce(levels == levels, axis=1) // 2]
    medians[medians != medians] = 0
    # A median within the limits is no offset. One far beyond them counts almost in full.
    usual = np.add.reduce(limits, axis=1) / limits.shape[1]
    common_offset = medians * (1 - np.square(usual / np.maximum(np.abs(medians), usual)))

    first, residuals = first.take(slots), deviations - common_offset[:, None]
    own = residuals.take(first)
    far = np.abs(own) > limits
    residuals = np.minimum(np.maximum(residuals - far * own, -LARGEST_RESIDUAL), LARGEST_RESIDUAL)
    return residuals, common_offset, np.square(limits) * ((far | new) & (first == index))


def remove_steps(
    posterior: Posterior, members: Rows, at: Rows, scale: Array, limits: Array, variances: Array
) -> Array | float:
    """Fits steps in one window, and takes them out of its posterior. Returns the offsets.

    Parameters
    ----------
    at
        The indices of the readings at which there may be a step.
    limits
        For each reading, how many standard errors make a step there significant.
    variances
        For each reading, the prior variance of a step that is fitted whether significant or not.
    """
    moved = (members == members[at, None]) & (np.arange(len(members)) >= at[:, None])
    effects = moved / scale
    sizes, errors = posterior.sizes_alone(effects)
    excess = np.maximum(np.square(sizes) - np.square(limits[at] * errors), 0)
    variances = variances[at] + tuning.STEP_SHARE * excess
    if not len(kept := variances.nonzero()[0]):
        return 0.0
    return np.asarray(posterior.remove(effects[kept], variances[kept]) @ moved[kept])


class Offsets:
    """How far steps have moved each member's level, at any time."""

    def __init__(
        self, offsets: Array, common_offset: Array, slots: Rows, times: Array, width: int
    ) -> None:
        self._offsets, self._slots, self._times = offsets, slots, times
        self._common, self._newest_time = common_offset.repeat(width), max(times[:, -1].tolist())
        self._last_offsets, self._last_times = self._common.copy(), self._common * np.nan
        self._last_offsets[slots], self._last_times[slots] = offsets, times

    def at(self, slots: Rows, times: Array) -> tuple[Array, Array | float, Array]:
        """The offset, its standard deviation, and the seconds to the member's nearest reading.

        A member with no reading in its window has the common offset, and NaN for those seconds.
        """
        if np.minimum.reduce(times, axis=None) >= self._newest_time:
            return self._last_offsets[slots], 0.0, times - self._last_times[slots]
        order = self._slots.argsort(axis=None, kind="stable")
        own, read, offsets = (
            each.take(order) for each in (self._slots, self._times, self._offsets)
        )
        first, last = own.searchsorted(slots), own.searchsorted(slots, "right") - 1
        # Complex numbers sort by their real part first, so this searches by slot and then by time.
        after = (own + 1j * read).searchsorted(slots + 1j * times, "right")
        before, after = np.minimum(np.maximum(after - 1, first), last), np.minimum(after, last)
        since, until = np.abs(times - read[before]), np.abs(read[after] - times)
        # A step between two readings is equally likely to have come at any time between them.
        chance, step = since / (since + until + 1e-300), offsets[after] - offsets[before]
        unread = first > last
        offset = np.where(unread, self._common[slots], offsets[before] + chance * step)
        age = np.where(unread, np.nan, np.minimum(since, until))
        return offset, np.sqrt(chance * (1 - chance)) * np.abs(step), age


def errors_nearby(errors: Array) -> Array:
    """For each error, the standard deviation of those just before and after it.

    It rests on their geometric mean, which one wild error hardly moves.
    """
    logs = np.log(errors + LEAST_ERROR) @ _moving_mean(errors.shape[1], tuning.NEARBY_ERRORS)
    return np.asarray(GEOMETRIC_TO_SD * np.exp(logs))


def usual_error(errors: Array) -> Array:
    """The standard deviation of each window's errors, again from their geometric mean."""
    return np.asarray(GEOMETRIC_TO_SD * np.exp(np.log(errors + LEAST_ERROR).mean(axis=1)))


@lru_cache(maxsize=8)
def _moving_mean(size: int, reach: int) -> Array:
    """The matrix that replaces each entry by the mean of the others within `reach` of it."""
    near = np.abs(np.arange(size) - np.arange(size)[:, None]) <= reach
    np.fill_diagonal(near, size == 1)
    return np.asarray(near / near.sum(axis=0))
