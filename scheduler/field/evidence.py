"""What is known of one quantity, and the search for the readings near a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask, Rows
from scheduler.readings import Readings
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


def find(ids: NDArray[np.uint32], wanted: NDArray[np.uint32]) -> tuple[Rows, Mask]:
    """Where each of `wanted` is in the ascending `ids`, and whether it is there at all."""
    if not len(ids) or ids[-1] == len(ids) - 1:
        return wanted.astype(np.intp), wanted < len(ids)
    rows = ids.searchsorted(wanted)
    return rows, ids.take(rows, mode="clip") == wanted


@dataclass(frozen=True, eq=False)
class Tracks:
    """Believed readings, sorted by location and then by time."""

    row: Rows
    time: Array
    value: Array
    order: Rows
    """Each reading's position in time order."""
    edges: Rows
    """Row i has the readings from `edges[i]` up to `edges[i + 1]`."""

    @classmethod
    def of(cls, readings: Readings, ids: NDArray[np.uint32], start: int = 0) -> "Tracks":
        """From readings in time order, the first of which is at position `start`."""
        rows, known = find(ids, readings.id)
        kept = (known & (readings.verdict == 0)).nonzero()[0]
        # numpy sorts small integers by radix, in linear time.
        order = kept[rows[kept].astype(np.min_scalar_type(len(ids))).argsort(kind="stable")]
        rows = rows[order]
        edges = rows.searchsorted(np.arange(len(ids) + 1))
        return cls(rows, readings.time[order], readings.value[order], order + start, edges)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_keys", (self.row << 40) + self.order)

    def search(self, rows: Rows, position: Rows | int) -> Rows:
        """The index of each row's first reading at or after a position in time order."""
        return self._keys.searchsorted((rows << 40) + position)
