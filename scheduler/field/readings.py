"""A run of readings, as columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from scheduler.field.arrays import Array, Index, Mask, zeros


@dataclass
class Readings:
    """`daily` is what the daily cycle predicted for each reading before it was known."""

    rows: Index = zeros(0, dtype=np.int64, stored=np.uint8)
    times: Array = zeros(0)
    values: Array = zeros(0)
    daily: Array = zeros(0, dtype=np.float32)

    @classmethod
    def of(cls, rows: Index, times: Array, values: Array) -> Self:
        """Readings of which the daily cycle predicted nothing."""
        return cls(rows, times, values, np.zeros(len(rows), np.float32))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Index | Mask | slice) -> Self:
        return type(self)(
            self.rows[which], self.times[which], self.values[which], self.daily[which]
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(
            np.concatenate([self.rows, other.rows]),
            np.concatenate([self.times, other.times]),
            np.concatenate([self.values, other.values]),
            np.concatenate([self.daily, other.daily]),
        )

    def by_time(self) -> Self:
        """Oldest first; ties keep their order."""
        return self[self.times.argsort(kind="stable")]

    def merged(self, other: Self) -> Self:
        """These readings, which are in time order, and `other`, all in time order."""
        both = self + other.by_time()
        return both.by_time() if len(self) and other.times.min() < self.times[-1] else both

    def by_location(self) -> Self:
        """Each location's readings together, in their order."""
        return self[self.rows.astype(np.int16).argsort(kind="stable")]

    def is_last(self) -> Mask:
        """Which readings are the last of their location."""
        places, last = np.arange(len(self)), np.zeros(self.rows.max() + 1, np.int64)
        np.maximum.at(last, self.rows, places)
        return np.asarray(last[self.rows] == places)
