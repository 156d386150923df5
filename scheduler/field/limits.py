"""Floors and ceilings on which readings rest: rain on 0, humidity on 100, light on 0 at night."""

from dataclasses import dataclass

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field.seasonality import DAY, Seasonality
from scheduler.screening import Tracks

PARTS_OF_DAY = 96
"""The night is found to the nearest quarter of an hour: one of this many parts of a day."""


@dataclass(frozen=True, eq=False)
class Limits:
    """The floor and ceiling of a quantity. Each is infinite if readings do not rest on one.

    `night` marks the parts of the day in which every reading has been on the floor. It is empty if
    there are none.
    """

    floor: float
    ceiling: float
    night: Mask

    def is_night(self, times: Array) -> Mask:
        """Whether these times fall in the night."""
        return self.night[_part_of_day(times)]

    def all_at_rest(self, tracks: Tracks) -> bool:
        """Whether every location's last two readings were equal, as when all flows have stopped.

        It is False at night, when readings are expected to rest but will move again in the morning.
        """
        if len(tracks) < 4:
            return False
        # As a short cut, try the last location first.
        if tracks.row.item(-1) == tracks.row.item(-2) and tracks.value.item(
            -1
        ) != tracks.value.item(-2):
            return False
        last = tracks.edges[1:][np.diff(tracks.edges) > 1] - 1
        if len(self.night) and self.is_night(tracks.time[last]).any():
            return False
        return len(last) > 1 and bool((tracks.value[last] == tracks.value[last - 1]).all())

    def unbroken_by(self, tracks: Tracks) -> "Limits":
        """These limits, without any floor, ceiling or part of the night that `tracks` disproves."""
        floor, ceiling, night = self.floor, self.ceiling, self.night
        if floor > -np.inf and tracks.value.min(initial=np.inf) < floor:
            floor, night = -np.inf, night[:0]
        if ceiling < np.inf and tracks.value.max(initial=-np.inf) > ceiling:
            ceiling = np.inf
        if len(night):
            night = night.copy()
            night[_part_of_day(tracks.time[tracks.value > floor])] = False
        return Limits(floor, ceiling, night)


def fit_limits(tracks: Tracks, seasonality: Seasonality) -> Limits:
    """Finds the limits. `night` is empty unless the quantity has a floor and a daily pattern."""
    values, counts = np.unique(tracks.value, return_counts=True)
    floor = float(values[0]) if _rests_on_first(counts) else -np.inf
    ceiling = float(values[-1]) if _rests_on_first(counts[::-1]) else np.inf
    night = np.zeros(0, np.bool_)
    if floor > -np.inf and DAY in seasonality.periods:
        parts = _part_of_day(tracks.time)
        seen = np.unique(parts)
        lit = np.bincount(parts, tracks.value > floor)[seen]
        # A part with no reading is night if those on either side of it are.
        night = np.interp(np.arange(PARTS_OF_DAY), seen, lit, period=PARTS_OF_DAY) == 0
    return Limits(floor, ceiling, night if night.any() else night[:0])


def _rests_on_first(counts: Rows) -> bool:
    """Whether readings pile up on the first value: its count is far above each of the next five."""
    return len(counts) > 1 and bool(counts[0] >= 2 * counts[1:6].max() + 4)


def _part_of_day(times: Array) -> Rows:
    return (times // (DAY / PARTS_OF_DAY) % PARTS_OF_DAY).astype(np.intp)
