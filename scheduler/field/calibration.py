"""Adjusts the Gaussian process to its recent errors, and to the age of the readings.

Arrays are (window, reading). An error is the size of an innovation, in standard deviations.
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

    It is the product of two weighted means: of all the window's errors, and of the member's own
    errors relative to those `nearby` in time. An error's weight fades with its `distance`.

    `first_errors` are from before steps were taken out. They count toward a member's own
    volatility, since a location that has stepped may well step again.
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

    To the model, a sudden rise after rain looks like the start of a steep trend, and it seldom is
    one. A move back toward the baseline, where residuals are zero, is left as it is.
    """
    usual = np.maximum(steps.usual_error(errors), 1)[:, None, None]
    trend = forecast - present
    shorter = present + trend / np.maximum(volatility / usual, 1) ** tuning.DAMPING
    return np.where(trend * present > 0, shorter, forecast)


def drift(parameters: Parameters, age: Array) -> Array:
    """The variance to add to a residual that is `age` seconds from the nearest reading.

    A record cannot show whether a level returns over times near its own length, so at such ages
    the variance grows as a random walk's would.
    """
    return np.asarray(parameters.drift * np.maximum(age - parameters.horizon, 0))
