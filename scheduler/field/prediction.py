"""What a predictor answers with: estimates, intervals and chances, in the readings' own unit."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask, Rows

Chance = Callable[[Array, int], Array]
"""Gives the chances of passing thresholds. Its second argument is 1 for above, -1 for below."""
Correlation = Callable[[Rows, Rows], Array]
"""Takes two arrays of indices of times, and gives each pair's correlation, as (pair, location)."""


class Prediction(NamedTuple):
    """Estimates with their uncertainty. Each array is by location, or is (time, location).

    `low` to `high` is a 90% interval. `measured` marks the estimates that are believed readings.
    """

    estimate: Array
    sd: Array
    low: Array
    high: Array
    measured: Mask
    chance: Chance

    @classmethod
    def join(cls, parts: list["Prediction"]) -> "Prediction":
        """Joins predictions for successive times."""
        if len(parts) == 1:
            return parts[0]
        *tables, chances = zip(*parts, strict=True)
        estimate, sd, low, high, measured = map(np.concatenate, tables)
        return cls(estimate, sd, low, high, measured, in_turn(chances))

    def first(self) -> "Prediction":
        """The prediction for the first time, as arrays by location."""
        estimate, sd, low, high, measured, chance = self
        return Prediction(
            estimate[0], sd[0], low[0], high[0], measured[0], lambda *it: chance(*it)[0]
        )

    def chance_above(self, threshold: Array | float) -> Array:
        """The chance that a reading would be above a threshold, or above one for each location."""
        return self.chance(np.asarray(threshold, float), 1)

    def chance_below(self, threshold: Array | float) -> Array:
        """The chance that a reading would be below a threshold, or below one for each location."""
        return self.chance(np.asarray(threshold, float), -1)


class Outlook(NamedTuple):
    """What the chance of a crossing needs to know of several times.

    It has the whole prediction only for the `first` of them, since estimates and intervals cost
    several times as much as chances do. `correlation` is that of each location's own errors.
    """

    first: Prediction
    chance: Chance
    correlation: Correlation


def in_turn(chances: Sequence[Chance]) -> Chance:
    """Joins the chances for successive times."""
    return lambda threshold, side: np.concatenate([each(threshold, side) for each in chances])
