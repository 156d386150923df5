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


def volatility(
    errors: Array, first_errors: Array, nearby: Array, distance: Array, slots: Rows, width: int
) -> Array:
    """How many times larger than expected the errors have lately been, as (window, member).

    The result is the product of two weighted means. One is of all the errors in the window. The
    other is of the member's own errors, each divided by `nearby`, the size of the errors around it
    in time. An error's weight fades with its `distance` from the time asked about. `slots` says
    which member gave each reading, and `width` is the number of members in a window.

    `first_errors` are the errors before level steps were removed. They count toward a member's own
    volatility, since a location whose level has shifted once may well shift again.
    """
    age = distance * (distance.shape[1] / np.add.reduce(distance, axis=1, keepdims=True))
    weights = np.exp(age / -tuning.COMMON_MEMORY)
    common = MEAN_TO_SD * np.vecdot(weights, errors) + tuning.PRIOR_ERRORS
    common /= np.add.reduce(weights, axis=1) + tuning.PRIOR_ERRORS

    weights, slots = np.exp(age / -tuning.OWN_MEMORY).ravel(), slots.ravel()
    relative = (np.maximum(first_errors, errors) + steps.LEAST_ERROR) / nearby
    relative, size = np.minimum(relative, tuning.LARGEST_ERROR).ravel(), len(errors) * width
    own = np.bincount(slots, weights * relative, size) + tuning.PRIOR_ERRORS
    own /= np.bincount(slots, weights, size) + tuning.PRIOR_ERRORS
    return np.asarray(own.reshape(-1, width) * common[:, None])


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


def drift(parameters: Parameters, age: Array) -> Array:
    """The variance to add to a residual that is `age` seconds from the nearest reading.

    A record is too short to show whether a level reverts to its mean over times comparable to the
    record's own length. So beyond `parameters.horizon`, the variance grows as a random walk's does.
    """
    return np.asarray(parameters.drift * np.maximum(age - parameters.horizon, 0))
