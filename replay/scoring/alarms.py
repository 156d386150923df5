"""Count the spells beyond a threshold that alarms catch or miss, and the false alarms."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from replay.tables.table import Array

Sides = NDArray[np.int8]
"""For each value: 1 if it is above the upper threshold, -1 if below the lower one, else 0."""


class AlarmThresholds(NamedTuple):
    """Each location's lower and upper threshold, with NaN where it has none."""

    below: Array
    above: Array

    def sides(self, values: Array) -> Sides:
        return (values > self.above).astype(np.int8) - (values < self.below)


class Spells(NamedTuple):
    """How many caught spells, missed spells and false alarms began at each step."""

    caught: Array
    missed: Array
    false: Array


def count_spells(readings: Array, guesses: Array, thresholds: AlarmThresholds) -> Spells:
    """Compare the spells in the readings with the alarms that the guesses raise.

    A spell is a run of one location's readings beyond one threshold; a missing reading does not
    end it. It is caught if the guess is beyond that threshold at any of those readings. A run of
    alarms that overlaps no spell is one false spell. An alarm that is already on at the first
    reading is not counted, since it may be left over from an earlier spell.

    >>> readings, guesses = np.array([[9, 9, 0, 9, 0, 0, 0], [0, 9, 0, 0, 0, 9, 9]])[..., None]
    >>> spells = count_spells(readings, guesses, AlarmThresholds(below=np.nan, above=5))
    >>> [int(count.sum()) for count in spells]
    [1, 1, 1]
    """
    # Lay the readings out in one line: location by location, each in order of time.
    columns, steps = np.nonzero(~np.isnan(readings).T)
    real, raised = (thresholds.sides(each)[steps, columns] for each in (readings, guesses))
    is_first = np.diff(columns, prepend=-1) != 0

    def runs(sides: Sides) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Each run's first index, and whether reading and guess are on the same side in it."""
        begins = (sides != 0) & (is_first | (sides != np.roll(sides, 1)))
        met = np.zeros(np.count_nonzero(begins), dtype=bool)
        met[(begins.cumsum() - 1)[(sides != 0) & (real == raised)]] = True
        return np.flatnonzero(begins), met

    spells, caught = runs(real)
    alarms, true = runs(raised)
    kinds = spells[caught], spells[~caught], alarms[~true & ~is_first[alarms]]
    return Spells(*(np.bincount(steps[it], minlength=len(readings)).astype(float) for it in kinds))
