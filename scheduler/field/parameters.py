"""What was learned about one quantity, and its stored form."""

import io
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Rows
from scheduler.field.cycles import Cycles
from scheduler.field.kernel import Kernel
from scheduler.field.scaling import Warp

VERSION = 5
"""Changes whenever the same readings would give other stored parameters."""


@dataclass(frozen=True, eq=False)
class Parameters:
    """warp(reading) = centre + unit · (cycles + their scale · score), and scores follow the kernel.

    Arrays by location have one row more than `ids`: the last is for locations yet to come.
    """

    ids: NDArray[np.uint32]
    cycle: float
    """The usual seconds between a location's readings, which is the kernel's unit of time."""
    horizon: float
    drift: float
    """Unread for over `horizon` seconds, a score gains this variance in each further one."""
    floor: float
    """A lowest value on which readings rest, as rain does on zero; otherwise −inf."""
    centre: Array
    """NaN for a location with no reading."""
    unit: Array
    warp: Warp
    cycles: Cycles
    kernel: Kernel

    def __getitem__(self, rows: Rows) -> Self:
        centre, unit = self.centre[rows], self.unit[rows]
        cycles, kernel = self.cycles[rows], self.kernel[rows]
        return replace(self, centre=centre, unit=unit, cycles=cycles, kernel=kernel)

    def to_bytes(self) -> bytes:
        """Each array in numpy's own format, one after another."""
        stream = io.BytesIO()
        *arrays, warp, cycles, kernel = _values(self)
        for array in (*arrays, *_values(warp), *_values(cycles), *_values(kernel)):
            np.save(stream, array, allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`."""
        stream = io.BytesIO(data)

        def load(kind: Any) -> Any:
            if kind in (cls, Warp, Cycles, Kernel):
                return kind(*(load(field.type) for field in fields(kind)))
            array = np.load(stream, allow_pickle=False)
            return array if array.ndim else array.item()

        loaded: Self = load(cls)
        return loaded


def _values(part: Any) -> list[Any]:
    return [getattr(part, field.name) for field in fields(part)]
