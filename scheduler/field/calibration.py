"""What recent errors and age add to the Gaussian process: volatility, leaning, and drift.

Arrays are (window, reading). A reading's slot numbers its location across all the windows.
"""

import math

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field import tuning
from scheduler.field.parameters import Parameters

MEAN_TO_SD = math.sqrt(math.pi / 2)
"""From a normal error's mean size to its standard deviation."""


class RecentErrors:
    """Weighs each window's errors by their `distance` from the time that it answers for."""

    def __init__(self, innovations: Array, distance: Array, slots: Rows) -> None:
        self._innovations, self._errors, self._slots = innovations, np.abs(innovations), slots
        self._age = distance * (distance.shape[1] / np.add.reduce(distance, axis=1, keepdims=True))
        self._weights = np.exp(self._age / -tuning.COMMON_MEMORY)
        total = MEAN_TO_SD * np.vecdot(self._weights, self._errors) + tuning.PRIOR_ERRORS
        self._common = (total / (np.add.reduce(self._weights, axis=1) + tuning.PRIOR_ERRORS))[
            :, None
        ]

    def volatility(self, with_steps: Array, around: Array, width: int) -> Array:
        """(window, place): how many times larger than usual the errors have been.

        It is the window's volatility times the location's own, which compares its errors with
        those `around` them in time. A location that steps may well step again, so its own are the
        errors `with_steps`, from before those were taken out.
        """
        weights, slots = np.exp(self._age / -tuning.OWN_MEMORY).ravel(), self._slots.ravel()
        relative = (np.maximum(with_steps, self._errors) + 0.1) / around
        relative, size = np.minimum(relative, tuning.LARGEST_ERROR).ravel(), len(around) * width
        own = np.bincount(slots, weights * relative, size) + tuning.PRIOR_ERRORS
        own /= np.bincount(slots, weights, size) + tuning.PRIOR_ERRORS
        return np.asarray(own.reshape(-1, width) * self._common)

    def leaning(self, scores: Array, sd: Array) -> Array:
        """(window): the share of the changes that the model foresaw which did not come.

        Estimates lean that far toward the last value. `sd` is that of each score's innovation.
        """
        order = self._slots.argsort(axis=None, kind="stable")
        slots = self._slots.take(order)
        earlier: Rows = np.empty(len(order), np.intp)
        earlier[order[1:]], earlier[order[0]] = (
            np.where(slots[1:] == slots[:-1], order[:-1], -1),
            -1,
        )
        earlier, missed = earlier.reshape(scores.shape), self._innovations
        foreseen = ((scores - scores.take(earlier)) / sd - missed) * (earlier >= 0)
        # A regression of what was missed on what was foreseen, in which wild errors count for less.
        weighted = foreseen * self._weights / (1 + np.square(missed / (2 * self._common)))
        evidence = np.vecdot(weighted, foreseen) + tuning.PRIOR_ERRORS * np.square(
            self._common[:, 0]
        )
        return np.asarray(np.minimum(np.maximum(np.vecdot(weighted, missed) / -evidence, 0), 1))


def drift(parameters: Parameters, age: Array) -> Array:
    """The variance to add this many seconds from a reading.

    A record cannot show whether a level returns over times near its own length, so at such ages
    the variance grows as a random walk's would.
    """
    return np.asarray(parameters.drift * np.maximum(age - parameters.horizon, 0))
