"""The distribution of readings that were not taken."""

import math
from dataclasses import dataclass

import numpy as np

from scheduler.columns import Array, Mask
from scheduler.field.scaling import Warp

REACH = 1.7
_NODES = np.array([-REACH, REACH, -1.0, 1.0])


@dataclass(frozen=True, eq=False)
class Prediction:
    """Arrays by location, or of times by locations. `low` to `high` is a 90% interval."""

    estimate: Array
    sd: Array
    low: Array
    high: Array
    measured: Mask
    _warp: Warp
    _mean: Array
    _spread: Array

    def chance_above(self, threshold: Array | float) -> Array:
        """The chance that a reading would be above `threshold`."""
        return self._chance(np.asarray(threshold, float), 1)

    def chance_below(self, threshold: Array | float) -> Array:
        """The chance that a reading would be below `threshold`."""
        return self._chance(np.asarray(threshold, float), -1)

    def _chance(self, threshold: Array, side: int) -> Array:
        odds = side * (self._mean - self._warp(threshold)) / self._spread * (math.log(19) / REACH)
        chance = (1 + np.tanh(odds / 2)) / 2
        return np.where(
            self.measured & (threshold == threshold),
            side * self.estimate > side * threshold,
            chance,
        )


def predicted(
    warp: Warp, mean: Array, spread: Array, reading: Array, bounds: tuple[float, float]
) -> Prediction:
    values = warp.inverse(mean + np.multiply.outer(_NODES, spread))
    values = np.minimum(np.maximum(values, bounds[0]), bounds[1])
    measured = reading == reading
    np.copyto(values, reading, where=measured)
    low, high, below, above = values
    return Prediction(
        below / 2 + above / 2, high / 3.29 - low / 3.29, low, high, measured, warp, mean, spread
    )
