"""The shape of a shift: how far a location's readings are off, at any time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from scheduler.columns import Array, Rows


class Ramp(NamedTuple):
    """An offset that grows evenly from 0 at `since` to `size` at `until`, and then stays.

    A step is a ramp whose two times are equal.
    """

    since: float
    until: float
    size: float = 1.0

    def at(self, times: Array) -> Array:
        """The offset at these times."""
        return self.size * progress(times, self.since, self.until)


def progress(times: Array, since: Array | float, until: Array | float) -> Array:
    """The share of a ramp's size that it has reached at these times."""
    partway = (times - since) / np.where(until > since, until - since, np.inf)
    return np.where(times >= until, 1.0, np.maximum(partway, 0))


def offset(ramps: Sequence[Ramp], times: Array) -> Array:
    """The sum of one location's ramps at these times."""
    return sum((ramp.at(times) for ramp in ramps), np.zeros(np.shape(times)))


@dataclass(frozen=True, eq=False)
class Ramps:
    """Every location's ramps. The arrays are (location, ramp), padded with ramps of size 0."""

    since: Array
    until: Array
    size: Array

    @classmethod
    def of(cls, by_row: Mapping[int, Sequence[Ramp]], locations: int) -> Self:
        """Gathers the ramps of the locations that have any."""
        table = np.zeros((3, locations, max(map(len, by_row.values()), default=0)))
        for row, ramps in by_row.items():
            table[:, row, : len(ramps)] = np.transpose(ramps)
        return cls(*table)

    def __bool__(self) -> bool:
        return bool(self.size.size)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(self.since[rows], self.until[rows], self.size[rows])

    def at(self, rows: Rows, times: Array) -> Array:
        """The offsets of these locations at these times, in the readings' unit."""
        reached = progress(times[..., None], self.since[rows], self.until[rows])
        return np.asarray((self.size[rows] * reached).sum(axis=-1))
