"""What was learned about one quantity, and its stored form."""

import io
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array
from scheduler.field.evidence import find
from scheduler.field.kernel import Kernel
from scheduler.field.patches import Patches
from scheduler.field.scaling import Warp

VERSION = 1
"""Changes whenever stored parameters would be read differently."""


@dataclass(frozen=True, eq=False)
class Parameters:
    ids: NDArray[np.uint32]
    cycle: float
    floor: float
    centre: Array
    unit: Array
    warp: Warp
    kernel: Kernel
    _layouts: dict = field(default_factory=dict, init=False, repr=False)

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        for part in (
            self.ids,
            self.cycle,
            self.floor,
            self.centre,
            self.unit,
            *vars(self.warp).values(),
            *vars(self.kernel).values(),
        ):
            np.save(stream, part, allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Parameters":
        stream = io.BytesIO(data)

        def load(count: int) -> list:
            return [np.load(stream)[()] for _ in range(count)]

        return cls(*load(5), Warp(*load(4)), Kernel(*load(5)))

    def arranged(self, ids: NDArray[np.uint32]) -> tuple["Parameters", Patches]:
        """With a row for each of `ids`."""
        key = ids.tobytes()
        if (layout := self._layouts.get(key)) is None:
            rows, known = find(self.ids, ids)
            rows = np.where(known, rows, len(self.ids))
            old = self.kernel
            kernel = replace(
                old, sizes=old.sizes[rows], noise=old.noise[rows], places=old.places[rows]
            )
            centre = np.where(known, self.centre[rows], np.nan)
            layout = (
                replace(self, ids=ids, centre=centre, unit=self.unit[rows], kernel=kernel),
                Patches(kernel),
            )
            self._layouts.clear()
            self._layouts[key] = layout
        return layout
