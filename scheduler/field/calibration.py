"""Adjusts the Gaussian process to its recent errors, and to the age of the readings.

Arrays have the shape (window, reading). Here an error is the absolute value of an innovation: how
far a reading was from its prediction given the earlier readings, in standard deviations.
"""

import math

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field import steps, tuning
from scheduler.field.parameters import Parameters

MEAN_TO_SD = math.sqrt(math.pi / 2)
"""A normal error's standard deviation is this many times its mean size."""


class RecentErrors:
    """What each window's latest innovations say about how well the model is doing.

    An error's weight fades with its `distance` from the time asked about. `slots` says which member
    gave each reading.
    """

    def __init__(self, innovations: Array, distance: Array, slots: Rows) -> None:
        self._innovations, self._errors, self._slots = innovations, np.abs(innovations), slots
        self._age = distance * (distance.shape[1] / np.add.reduce(distance, axis=1, keepdims=True))
        self._weights = np.exp(self._age / -tuning.COMMON_MEMORY)
        total = MEAN_TO_SD * np.vecdot(self._weights, self._errors) + tuning.PRIOR_ERRORS
        self._common = total / (np.add.reduce(self._weights, axis=1) + tuning.PRIOR_ERRORS)

    def volatility(self, first_errors: Array, nearby: Array, width: int) -> Array:
        """How many times larger than expected the errors have lately been, as (window, member).

        The result is the product of two weighted means. One is of all the errors in the window.
        The other is of the member's own errors, each divided by `nearby`, the size of the errors
        around it in time. `width` is the number of members in a window.

        `first_errors` are the errors before level steps were removed. They count toward a member's
        own volatility, since a location whose level has shifted once may well shift again.
        """
        weights, slots = np.exp(self._age / -tuning.OWN_MEMORY).ravel(), self._slots.ravel()
        relative = (np.maximum(first_errors, self._errors) + steps.LEAST_ERROR) / nearby
        relative, size = np.minimum(relative, tuning.LARGEST_ERROR).ravel(), len(nearby) * width
        own = np.bincount(slots, weights * relative, size) + tuning.PRIOR_ERRORS
        own /= np.bincount(slots, weights, size) + tuning.PRIOR_ERRORS
        return np.asarray(own.reshape(-1, width) * self._common[:, None])

    def leaning(self, residuals: Array, sd: Array) -> Array:
        """For each window, how far estimates should move toward their last values, from 0 to 1.

        This is the share of the changes that the model lately predicted which then did not happen.
        It protects a young model, which has not yet learned which locations move together. `sd` is
        the standard deviation of each residual, given the earlier ones.
        """
        # Find the index of each reading's predecessor at the same location, or -1.
        order = self._slots.argsort(axis=None, kind="stable")
        slots = self._slots.take(order)
        previous: Rows = np.full(len(order), -1)
        previous[order[1:]] = np.where(slots[1:] == slots[:-1], order[:-1], -1)
        previous, innovations = previous.reshape(residuals.shape), self._innovations
        predicted = ((residuals - residuals.take(previous)) / sd - innovations) * (previous >= 0)

        # Regress the innovations on those predicted changes. Old and wild errors count for less.
        wildness = np.square(innovations / (2 * self._common[:, None]))
        weighted = predicted * self._weights / (1 + wildness)
        precision = np.vecdot(weighted, predicted) + tuning.PRIOR_ERRORS * np.square(self._common)
        slope = np.vecdot(weighted, innovations) / precision
        return np.asarray(np.minimum(np.maximum(-slope, 0), tuning.MOST_LEANING))


def damped(forecast: Array, present: Array, volatility: Array, errors: Array) -> Array:
    """The forecast residuals, with their trend shortened if volatility has just risen.

    `present` holds the residuals at the time of the newest reading, and the trend is the change
    from those to `forecast`. The model takes a sudden rise, such as a well's after rain, for the
    start of a steep trend, which it seldom is. A trend back toward the baseline, where residuals
    are zero, is not shortened.
    """
    usual = np.maximum(steps.usual_error(errors), 1)[:, None, None]
    trend = forecast - present
    shorter = present + trend / np.maximum(volatility / usual, 1) ** tuning.DAMPING
    return np.where(trend * present > 0, shorter, forecast)


def faded(volatility: Array, ahead: Array, autocorrelation: float) -> Array:
    """The volatility to expect `ahead` intervals after the newest reading.

    Neither a calm nor a storm lasts, so it returns toward the usual. It is also ever less sure,
    which widens a forecast the more, the longer that a surprise stays in the readings.
    """
    gone = ahead / (ahead + tuning.VOLATILITY_HALF_LIFE)
    passing = np.minimum(np.maximum(volatility, 1 / tuning.MOST_FADING), tuning.MOST_FADING)
    widening = 1 + tuning.FORECAST_WIDENING * autocorrelation**2 * gone
    return np.asarray(volatility * passing**-gone * widening)


def drift(parameters: Parameters, age: Array) -> Array:
    """The variance to add to a residual that is `age` seconds from the nearest reading.

    A record is too short to show whether a level reverts to its mean over times comparable to the
    record's own length. So beyond `parameters.horizon`, the variance grows as a random walk's does.
    """
    return np.asarray(parameters.drift * np.maximum(age - parameters.horizon, 0))
