"""What each location has reported, and the log of readings that history and the field read."""

import math
import struct
from array import array
from enum import IntEnum, StrEnum

import numpy as np

from scheduler.columns import NEVER, Array, Columns, column


class Outcome(StrEnum):
    """What became of a reading."""

    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    LATE = "late"


class Ledger(Columns):
    """Each location's newest reading as it was sent, whether or not it is believed."""

    value: Array = column(math.nan)
    time: Array = column(NEVER)
    first_time: Array = column(NEVER)
    readings: Array = column()
    no_answer_time: Array = column(NEVER)
    late_time: Array = column(math.nan)
    """The stamp of a late reading that came in place of an answer: a sign of a reset clock."""


class Kind(IntEnum):
    """What a row of the log records."""

    TRUSTED = 0
    SUSPECT = 1
    LATE = 2
    FORGOTTEN = 3


class ReadingLog:
    """Recent rows of (location id, time, value, kind), numbered from the network's first."""

    WIDTH = 4
    TIME, KIND = 1, 3

    def __init__(self, start: int = 0) -> None:
        self.start = start
        self._flat = array("d")

    def __len__(self) -> int:
        return len(self._flat) // self.WIDTH

    def append(self, rows: list[float]) -> None:
        """Adds rows, given one after another in a flat list."""
        self._flat.frombytes(struct.pack(f"{len(rows)}d", *rows))

    @property
    def end(self) -> int:
        """The number that the next row will get."""
        return self.start + len(self)

    def since(self, position: int) -> Array:
        """A copy of the kept rows from `position` on."""
        skipped = max(position - self.start, 0) * self.WIDTH
        return np.frombuffer(self._flat[skipped:]).reshape(-1, self.WIDTH)

    def discard_before(self, position: int) -> None:
        """Frees the rows that nobody needs any more."""
        if position > self.start:
            del self._flat[: (position - self.start) * self.WIDTH]
            self.start = position
