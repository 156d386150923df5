"""The distribution of readings that were not taken: a logistic, seen through the warp."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field.evidence import Evidence
from scheduler.field.parameters import Parameters

REACH = 1.7
"""Half of a 90% interval, in spreads. A spread comes from the mean absolute error, and so this
holds within a few percent for normal, logistic, Laplace and Student's t errors alike."""
NORMAL_WIDTH = 3.29
"""Of a 90% interval, in standard deviations."""


def chance_of(excess: Array) -> Array:
    """The chance of passing a threshold that the mean exceeds by this many spreads."""
    chance: Array = (1 + np.tanh(excess * (math.log(0.95 / 0.05) / REACH / 2))) / 2
    return chance


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays by location, or of times by locations. `low` to `high` is a 90% interval."""

    estimate: Array
    sd: Array
    low: Array
    high: Array
    measured: Mask
    _chance: Callable[[Array, int], Array]

    @classmethod
    def of(
        cls,
        parameters: Parameters,
        evidence: Evidence,
        rows: Rows,
        times: Array | float,
        still: bool,
        *moments: Array,
    ) -> Self:
        """From the mean and spread of the warped readings, their floor, and any that was taken."""
        mean, spread, floor, reading, suspect = moments
        warp, (lowest, highest) = parameters.warp, evidence.bounds
        floor = np.maximum(floor, lowest)
        if still:
            held = times >= evidence.last_time[rows]
            mean = np.where(held, warp(evidence.last_value[rows]), mean)
        # The estimate is the mean, by two-point quadrature. Great doubt must not carry it away.
        far, near = REACH * spread, np.minimum(spread, parameters.unit[rows])
        values = warp.inverse(mean + np.array([-far, far, -near, near]))
        np.minimum(np.maximum(values, floor, out=values), highest, out=values)
        values[2] = values[2] / 2 + values[3] / 2
        low, high, estimate, _ = values
        if still:
            np.copyto(estimate, evidence.last_value[rows].clip(low, high), where=held)
        # A suspect reading may be right: at its own time, and until the next one comes.
        doubt = np.where(evidence.doubt_time[rows] <= times, evidence.doubt_value[rows], suspect)
        np.copyto(low, doubt, where=doubt < low)
        np.copyto(high, doubt, where=doubt > high)
        measured = reading == reading
        np.copyto(values, reading, where=measured)

        def chance(threshold: Array, side: int) -> Array:
            least, most = (floor, highest) if side > 0 else (-highest, -floor)
            bar = side * threshold
            chance = chance_of(side * (mean - warp(threshold)) / spread)
            chance = np.where(bar < least, 1, np.where(bar >= most, 0, chance))
            chance = np.where(side * doubt > bar, (1 + chance) / 2, chance)
            chance = np.where(measured, side * reading > bar, chance)
            return np.where(np.isnan(threshold) | np.isnan(estimate), np.nan, chance)

        return cls(estimate, high / NORMAL_WIDTH - low / NORMAL_WIDTH, low, high, measured, chance)

    def chance_above(self, threshold: Array | float) -> Array:
        """The chance that a reading would be above a threshold, or above one for each location."""
        return self._chance(np.asarray(threshold, float), 1)

    def chance_below(self, threshold: Array | float) -> Array:
        """The chance that a reading would be below a threshold, or below one for each location."""
        return self._chance(np.asarray(threshold, float), -1)
