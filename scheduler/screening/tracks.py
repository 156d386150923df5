"""Readings grouped by location. A location's track is its readings in time order."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Mask, Rows
from scheduler.evar import LARGEST
from scheduler.readings import Readings

_RANK_BITS = 32


def find(ids: NDArray[np.uint32], wanted: NDArray[np.uint32]) -> tuple[Rows, Mask]:
    """Where each of `wanted` is in the ascending `ids`, and whether it is there at all."""
    # If no location has been removed, the ids are 0, 1, 2 and so on, and each is its own row.
    if not len(ids) or ids[-1] == len(ids) - 1:
        return wanted.astype(np.intp), wanted < len(ids)
    rows = ids.searchsorted(wanted)
    return rows, ids.take(rows, mode="clip") == wanted


class Tracks:
    """Parallel arrays of readings, sorted by location and then by time.

    Attributes
    ----------
    row
        The location of each reading.
    rank
        Each reading's index when the readings of all locations are in time order.
    edges
        Row i has the readings from index `edges[i]` up to `edges[i + 1]`.
    """

    def __init__(self, row: Rows, time: Array, value: Array, rank: Rows, locations: int) -> None:
        self.row, self.time, self.value, self.rank = row, time, value, rank
        self.locations = locations
        self.edges: Rows = row.searchsorted(np.arange(locations + 1))
        self._keys: Rows | None = None

    @classmethod
    def of(cls, readings: Readings, ids: NDArray[np.uint32]) -> Self:
        """Groups readings that are in time order. Each must belong to a location in `ids`."""
        rows = find(ids, readings.id)[0]
        if len(ids) < 2**16:  # numpy sorts 16-bit integers by radix, in linear time
            rank = rows.astype(np.min_scalar_type(len(ids))).argsort(kind="stable")
            rows = rows[rank]
        else:  # a stable sort of wider integers is five times slower than a plain one of keys
            keys = np.sort((rows << _RANK_BITS) + np.arange(len(rows)))
            rows, rank = keys >> _RANK_BITS, keys & (2**_RANK_BITS - 1)
        return cls(rows, readings.time[rank], readings.value[rank], rank, len(ids))

    def __len__(self) -> int:
        return len(self.row)

    def __getitem__(self, kept: Mask) -> Self:
        columns = self.row[kept], self.time[kept], self.value[kept], self.rank[kept]
        return type(self)(*columns, self.locations)

    def with_repeats(self, index: Rows, times: Array) -> Self:
        """These tracks, with the readings at the ascending `index` repeated at later `times`."""
        order = np.insert(np.arange(len(self)), index + 1, index)
        times = np.insert(self.time, index + 1, times)
        rank = times.argsort(kind="stable").argsort()
        return type(self)(self.row[order], times, self.value[order], rank, self.locations)

    def changes(self, values: Array | None = None) -> Array:
        """How far each value is above the one before it in its track; NaN for a track's first."""
        values = np.minimum(np.maximum(self.value, -LARGEST), LARGEST) if values is None else values
        changes = np.empty(len(self) + 1)
        np.subtract(values[1:], values[:-1], out=changes[1:-1])
        changes[self.edges] = np.nan
        return changes[:-1]

    def last_times(self) -> Array:
        """The time of each location's last reading; NaN if it has none."""
        times = self.time[self.edges[1:] - 1] if len(self) else np.nan
        return np.where(self.edges[1:] > self.edges[:-1], times, np.nan)

    def search(self, rows: Rows, ranks: Rows | int) -> Rows:
        """For each row, the index of its first reading whose rank is at least the given one.

        If it has no such reading, the result is the index just past the end of its track.
        """
        if self._keys is None:
            self._keys = (self.row << _RANK_BITS) + self.rank
        return np.asarray(self._keys.searchsorted((rows << _RANK_BITS) + ranks))
