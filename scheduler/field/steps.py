"""Level steps: sudden shifts in one location's level, which explain its surprising readings.

Where an error is much larger than those just before and after it, a level step is fitted. If it is
significant, the location's estimates follow it and its neighbours' do not. A spike is fitted as one
level step up and another down. Many large errors at once are taken for weather, since none of them
stands out.

Arrays are (window, reading). A reading's offset is the sum of its location's level steps so far.
"""

from functools import lru_cache

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field import tuning
from scheduler.field.posterior import Posterior

LARGEST_RESIDUAL = 1e6
"""Residuals are clipped to this size, to keep solves accurate. Any excess is a level step."""
LEAST_ERROR = 0.1
"""Added to each error before taking a geometric mean, which one error of zero would ruin."""
GEOMETRIC_TO_SD = 1.5
"""A normal error's standard deviation is this many times the geometric mean of such errors."""


def steps_before(
    deviations: Array, limits: Array, new: Mask, slots: Rows, width: int
) -> tuple[Array, Array, Array]:
    """Removes the level steps that came before the windows began.

    A location is taken to have made a level step if its first deviation in the window, minus the
    common offset, is beyond `limits`. A `new` location, whose mean has not been learned yet, may
    have made one of any size. `slots` says which member gave each reading, and `width` is the
    number of members in a window.

    Returns
    -------
    residuals
        The deviations without those level steps and without the common offset.
    common_offset
        (window): how far all of the window's locations have moved together.
    variances
        The prior variance of a further level step at each reading. It lets later readings correct
        a size that was guessed from the first one alone.
    """
    # Find each member's first reading, by writing the indices in reverse so that the first one
    # wins. Then take each window's median of those readings' deviations, ignoring new locations.
    index = np.arange(slots.size).reshape(slots.shape)
    first = np.full((len(slots), width), -1)
    first.put(slots[:, ::-1], index[:, ::-1])
    levels = np.where((first < 0) | new.take(first), np.nan, deviations.take(first))
    levels.sort()
    medians = levels[np.arange(len(levels)), np.add.reduce(levels == levels, axis=1) // 2]
    medians[medians != medians] = 0
    # Shrink the median to get the common offset: to zero if it is within the mean limit, and hardly
    # at all if it is far beyond.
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
    """Fits level steps in one window and removes them from its posterior. Returns the offsets.

    Parameters
    ----------
    at
        The indices of the readings at which there may be a level step.
    scale
        The seasonal scale of each reading.
    limits
        For each reading, how many standard errors make a level step there significant.
    variances
        For each reading, the prior variance of a level step that is fitted even if not significant.
    """
    # A level step moves the reading at which it happens, and all later ones of the same member.
    moved = (members == members[at, None]) & (np.arange(len(members)) >= at[:, None])
    effects = moved / scale
    sizes, errors = posterior.sizes_alone(effects)
    excess = np.maximum(np.square(sizes) - np.square(limits[at] * errors), 0)
    variances = variances[at] + tuning.LEVEL_STEP_SHARE * excess
    if not len(kept := variances.nonzero()[0]):
        return 0.0
    return np.asarray(posterior.remove(effects[kept], variances[kept]) @ moved[kept])


class Offsets:
    """How far level steps have moved each member's level, at any time."""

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
        # Some times are inside the window, so find each member's readings before and after them.
        order = self._slots.argsort(axis=None, kind="stable")
        own, read, offsets = (
            each.take(order) for each in (self._slots, self._times, self._offsets)
        )
        first, last = own.searchsorted(slots), own.searchsorted(slots, "right") - 1
        # Complex numbers sort by their real part first, so this searches by slot and then by time.
        after = (own + 1j * read).searchsorted(slots + 1j * times, "right")
        before, after = np.minimum(np.maximum(after - 1, first), last), np.minimum(after, last)
        since, until = np.abs(times - read[before]), np.abs(read[after] - times)
        # A level step between two readings is equally likely to have come at any time between them.
        chance, level_step = since / (since + until + 1e-300), offsets[after] - offsets[before]
        unread = first > last
        offset = np.where(unread, self._common[slots], offsets[before] + chance * level_step)
        age = np.where(unread, np.nan, np.minimum(since, until))
        return offset, np.sqrt(chance * (1 - chance)) * np.abs(level_step), age


def errors_nearby(errors: Array) -> Array:
    """For each error, the standard deviation of those just before and after it.

    It is estimated from their geometric mean, which one wild error hardly moves.
    """
    logs = np.log(errors + LEAST_ERROR) @ _moving_mean(errors.shape[1], tuning.NEARBY_ERRORS)
    return np.asarray(GEOMETRIC_TO_SD * np.exp(logs))


def usual_error(errors: Array) -> Array:
    """The standard deviation of each window's errors, estimated from their geometric mean."""
    return np.asarray(GEOMETRIC_TO_SD * np.exp(np.log(errors + LEAST_ERROR).mean(axis=1)))


@lru_cache(maxsize=8)
def _moving_mean(size: int, reach: int) -> Array:
    """The matrix that replaces each entry by the mean of the others within `reach` of it."""
    near = np.abs(np.arange(size) - np.arange(size)[:, None]) <= reach
    np.fill_diagonal(near, size == 1)
    return np.asarray(near / near.sum(axis=0))
