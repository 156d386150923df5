"""What is known of one quantity, and the search for the readings near a time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask, Rows
from scheduler.readings import Readings, Verdict
from scheduler.record import Record


@dataclass(frozen=True, eq=False)
class Evidence:
    """A snapshot of one quantity. Arrays have a row for each location, and NaN for "none"."""

    ids: NDArray[np.uint32]
    """Ascending."""
    positions: Array
    """(N, 2): latitude and longitude, or y and x."""
    record: Record
    last_time: Array
    last_value: Array
    """The newest believed reading, which outlives the bound on history."""
    doubt_time: Array
    doubt_value: Array
    """The newest reading, if that is suspect and unconfirmed."""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    missing_values: tuple[float, ...] = ()
    """The record may hold these codes, and readings outside `bounds`. Neither is evidence."""

    def usable(self, readings: Readings) -> Readings:
        """Those of the record's readings that the settings do not rule out."""
        return readings.usable(self.bounds, self.missing_values)


def find(ids: NDArray[np.uint32], wanted: NDArray[np.uint32]) -> tuple[Rows, Mask]:
    """Where each of `wanted` is in the ascending `ids`, and whether it is there at all."""
    if not len(ids) or ids[-1] == len(ids) - 1:
        return wanted.astype(np.intp), wanted < len(ids)
    rows = ids.searchsorted(wanted)
    return rows, ids.take(rows, mode="clip") == wanted


class Tracks:
    """The believed readings, sorted by location and then by time."""

    def __init__(self, readings: Readings, ids: NDArray[np.uint32], start: int = 0) -> None:
        """From readings in time order, the first of which is at position `start`."""
        rows, known = find(ids, readings.id)
        kept = (known & (readings.verdict == Verdict.BELIEVED.value)).nonzero()[0]
        # numpy sorts small integers by radix, in linear time.
        kept = kept[rows[kept].astype(np.min_scalar_type(len(ids))).argsort(kind="stable")]
        self.row: Rows = rows[kept]
        self.time: Array = readings.time[kept]
        self.value: Array = readings.value[kept]
        self.position: Rows = kept + start
        """In time order."""
        self.edges: Rows = self.row.searchsorted(np.arange(len(ids) + 1))
        """Row i has the readings from `edges[i]` up to `edges[i + 1]`."""

    def search(self, rows: Rows, position: Rows | int) -> Rows:
        """The index of each row's first reading at or after a position."""
        return np.asarray(self._keys.searchsorted((rows << 40) + position))

    @cached_property
    def _keys(self) -> Rows:
        return (self.row << 40) + self.position
