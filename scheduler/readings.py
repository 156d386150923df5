"""Readings as columns: the one form in which history, the field model and storage pass them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

STORED_ROW = np.dtype([("id", "<u4"), ("time", "<f8"), ("value", "<f8"), ("standing", "u1")])
"""How a reading is written to Redis and to backups."""
READING_BYTES = STORED_ROW.itemsize


VOUCHED, UNJUDGED = 0, 3
"""The values of `Readings.standing`. A correction is `VOUCHED`, and is believed without screening.
Any other reading is `UNJUDGED`. Release 0.2.0 stored its verdicts in this column, with 0 for
believed, so every value but 0 is treated as `UNJUDGED`."""


def is_usable(
    values: NDArray[np.float64], bounds: tuple[float, float], missing_values: Sequence[float]
) -> NDArray[np.bool_]:
    """Marks the values that are within `bounds` and are not among the codes in `missing_values`."""
    return (bounds[0] <= values) & (values <= bounds[1]) & ~np.isin(values, missing_values)


@dataclass(frozen=True, slots=True, eq=False)
class Readings:
    """Readings of one quantity. The arrays are equally long, and nobody writes to them.

    >>> readings = Readings.of(ids=[0, 1], times=[0, 60], values=[4.5, 1.2])
    >>> readings[readings.time > 0].value.tolist()
    [1.2]
    """

    id: NDArray[np.uint32]
    """The location's id, which stays the same when others are removed."""
    time: NDArray[np.float64]
    value: NDArray[np.float64]
    standing: NDArray[np.uint8]
    """`VOUCHED` if the reading is believed without screening, as a correction is."""

    @classmethod
    def of(cls, ids: Any = (), times: Any = (), values: Any = (), standing: Any = UNJUDGED) -> Self:
        """Builds readings from sequences of any numeric type. `standing` may be a scalar."""
        return cls(
            np.asarray(ids, np.uint32),
            np.asarray(times, np.float64),
            np.asarray(values, np.float64),
            np.full(len(ids), standing, np.uint8),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The parts, one after another."""
        parts = [part for part in parts if len(part.id)]
        if len(parts) < 2:
            return parts[0] if parts else cls.of()
        return cls(
            np.concatenate([part.id for part in parts]),
            np.concatenate([part.time for part in parts]),
            np.concatenate([part.value for part in parts]),
            np.concatenate([part.standing for part in parts]),
        )

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self:
        """The inverse of `to_bytes`."""
        rows = np.frombuffer(stored, STORED_ROW)
        return cls(*(rows[name].copy() for name in ("id", "time", "value", "standing")))

    def to_bytes(self) -> bytes:
        """One `STORED_ROW` after another."""
        rows = np.empty(len(self), STORED_ROW)
        rows["id"], rows["time"] = self.id, self.time
        rows["value"], rows["standing"] = self.value, self.standing
        return rows.tobytes()

    def usable(self, bounds: tuple[float, float], missing_values: Sequence[float]) -> Self:
        """The readings that the settings `valid_range` and `missing_values` do not rule out."""
        if not missing_values and bounds == (-np.inf, np.inf):
            return self
        return self[is_usable(self.value, bounds, missing_values)]

    def __len__(self) -> int:
        return len(self.id)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        return type(self)(self.id[rows], self.time[rows], self.value[rows], self.standing[rows])


NO_READINGS = Readings.of()
