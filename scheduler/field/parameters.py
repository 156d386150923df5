"""What was learned about one quantity, and its stored form."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array, Rows
from scheduler.field.kernel import Kernel
from scheduler.field.limits import Limits
from scheduler.field.ramps import Ramps
from scheduler.field.seasonality import Seasonality
from scheduler.field.transform import Warp
from scheduler.screening.kinds import Kind

VERSION = 9
"""Raise this whenever a change to the code would learn other parameters from the same readings."""


@dataclass(frozen=True, eq=False)
class Parameters:
    """Everything that is learned about one quantity.

        warp(reading - shift) = baseline + own_scale · seasonal scale · residual

    The residuals have the covariance `kernel`. An array by location has one row more than `ids`,
    and that last row is for locations that are added later.

    Attributes
    ----------
    interval
        The usual seconds between two readings of a location.
    drift, horizon
        Once the nearest reading is more than `horizon` seconds away, a residual's variance grows by
        `drift` each further second.
    inflation
        A factor that widens the prediction intervals if the record is short or polled by round
        robin.
    centre
        Each location's mean warped reading; NaN if it has none.
    own_scale
        Roughly the mean absolute change from one of the location's warped readings to the next.
    rise, epoch
        A total's baseline is `centre + rise * (time - epoch)`. For other kinds, `rise` is zero.
    shifts
        The shifts that were found. Everything else is fitted to the readings without them.
    """

    ids: NDArray[np.uint32]
    kind: Kind
    interval: float
    drift: float
    horizon: float
    inflation: float
    epoch: float
    centre: Array
    rise: Array
    own_scale: Array
    shifts: Ramps
    warp: Warp
    limits: Limits
    seasonality: Seasonality
    kernel: Kernel

    def __getitem__(self, rows: Rows) -> Self:
        own = "centre", "rise", "own_scale", "shifts", "seasonality", "kernel"
        return replace(self, **{name: getattr(self, name)[rows] for name in own})

    def to_bytes(self) -> bytes:
        """Each array in numpy's own format, one after another."""
        stream = io.BytesIO()
        for array in _arrays(self):
            np.save(stream, array, allow_pickle=False)
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The inverse of `to_bytes`."""
        stream = io.BytesIO(data)

        def load(part: Any) -> Any:
            if hasattr(part, "__dataclass_fields__"):
                return part(*(load(field.type) for field in fields(part)))
            array = np.load(stream, allow_pickle=False)
            return array if array.ndim else array.item()

        loaded: Self = load(cls)
        return loaded


def _arrays(part: Any) -> Iterator[Any]:
    for field in fields(part):
        value = getattr(part, field.name)
        yield from _arrays(value) if is_dataclass(value) else [value]
