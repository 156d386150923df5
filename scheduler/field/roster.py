"""What each location last said, and whether to believe what it says next."""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from scheduler.field.arrays import Array, Index, Mask, grown, typical, zeros

# How far outside its location's range a reading is held back, in widths of that range.
SUSPECT_REACH = 0.5
REACH = 20.0
# Two readings in a row this many widths outside start the location over.
MOVED = 2.0
# A location whose readings change this many times more than is typical may be sending garbage.
ERRATIC = 20.0
# A range means little until it rests on this many readings.
SETTLED = 3
LONGEST_DRIFT = 100.0  # cycles


class Verdict(Enum):
    """What to do with a reading."""

    BELIEVE = auto()
    HOLD = auto()
    START_OVER = auto()  # the location moved so far that its past says nothing


@dataclass
class Roster:
    """One row a location. A forgotten location's row has the id -1, and is used again."""

    ids: Index = zeros(0, dtype=np.int64)
    count: Index = zeros(0, dtype=np.int64)
    time: Array = zeros(0)
    heard: Array = zeros(0)  # when it last spoke, by the others' clocks if its own lags
    value: Array = zeros(0)
    low: Array = zeros(0)
    high: Array = zeros(0)
    gaps: Array = zeros(0, 3)  # the latest times between readings
    change: Array = zeros(0)  # running mean of the distance between readings
    held: Array = zeros(0)  # the latest reading held back
    doubts: Index = zeros(0, dtype=np.int64)  # how many in a row were
    width: float = 0.0  # of a typical location's range

    def seat(self, location: int) -> int:
        """Give a new location a row."""
        if not (self.ids < 0).any():
            for name, column in vars(self).items():
                if isinstance(column, np.ndarray):
                    setattr(self, name, grown(column, len(column) + 1))
            self.ids[-1] = -1
        row = int(self.ids.argmin())
        self.ids[row] = location
        return row

    def clear(self, row: int) -> None:
        """Forget what a row has read."""
        for name, column in vars(self).items():
            if isinstance(column, np.ndarray) and name != "ids":
                column[row] = 0

    def judge(self, row: int, value: float, suspect: bool) -> Verdict:
        """Hold back a reading far outside its location's range, unless it confirms the last."""
        low, high = self.low.item(row), self.high.item(row)
        if low <= value <= high or not self.count[row]:
            return Verdict.BELIEVE
        edge = high if value > high else low
        width = max(high - low, self.width)
        if suspect and not self._rises_from_rest(row, value):
            wild = abs(value - edge) > SUSPECT_REACH * width
        else:
            known = self.count[row] >= SETTLED or self.width > 0
            wild = known and abs(value - edge) > REACH * width > 0
        if self.doubts[row]:
            leap, again = self.held.item(row) - edge, value - edge
            agrees = (leap > 0) == (again > 0) and abs(leap) / 2 < abs(again) < 3 * abs(leap)
            if agrees:
                return Verdict.START_OVER if abs(again) > MOVED * width else Verdict.BELIEVE
        if wild and self.count[row] == 1:
            # Either of the two may be the wild one: side with the other locations.
            middle = np.median(self.value[self.count > 0])
            if abs(value - middle) < abs(edge - middle):
                return Verdict.START_OVER
        return Verdict.HOLD if wild else Verdict.BELIEVE

    def _rises_from_rest(self, row: int, value: float) -> bool:
        """Rain after a dry spell: several locations sit on the very lowest value."""
        floor = self.low[self.count > 0].min()
        resting = (self.value == floor) & (self.count > 0)
        return bool(self.width > 0 and value > floor and resting[row] and resting.sum() > 1)

    def hold(self, row: int, value: float) -> None:
        """Note a reading that was not believed."""
        self.held[row] = value
        self.doubts[row] += 1

    def record(self, row: int, time: float, value: float) -> None:
        """Note a reading that was believed."""
        count = self.count.item(row)
        if count:
            gap = time - self.time.item(row)
            self.gaps[row, count % 3 if count > 1 else slice(None)] = gap
            change, distance = self.change.item(row), abs(value - self.value.item(row))
            self.change[row] = change + (distance - change) / min(count, 16)
        if not count or value < self.low[row]:
            self.low[row] = value
        if not count or value > self.high[row]:
            self.high[row] = value
        self.time[row], self.value[row] = time, value
        self.count[row], self.doubts[row] = count + 1, 0

    def narrow(self, rows: Index, values: Array) -> None:
        """Let the ranges forget all but these readings."""
        self.low, self.high = self.value.copy(), self.value.copy()
        np.minimum.at(self.low, rows, values)
        np.maximum.at(self.high, rows, values)
        self.width = typical(self.high - self.low)

    def drift(self, at: Array | float) -> Array:
        """The error of each last value at a time, taking the locations for random walks."""
        usual, read = typical(self.change), self.count > 0
        if not usual and self.count.max() < SETTLED:
            usual = typical(np.abs(self.value[read] - np.median(self.value[read])))
        # The network's usual change counts as one of the location's own.
        count = np.maximum(self.count, 1)
        change = (usual + (count - 1) * self.change) / count
        ages = np.abs(at - self.time)
        cycles = ages / np.maximum(self.cycle() or ages, ages / LONGEST_DRIFT + 1e-300)
        return np.asarray(change * np.sqrt(np.pi / 2 * cycles))

    def erratic(self) -> Mask:
        """The locations that may be sending garbage."""
        return np.asarray(self.change > ERRATIC * typical(self.change))

    def cycle(self) -> float:
        """The usual time between two readings of one location; an outage does not move it."""
        return typical(np.sort(self.gaps, axis=1)[:, 1])
