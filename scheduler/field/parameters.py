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
from scheduler.field.seasonality import Seasonality
from scheduler.field.transform import Warp
from scheduler.screening.kinds import Kind

VERSION = 7
"""Changes whenever the same readings would give other stored parameters."""


@dataclass(frozen=True, eq=False)
class Parameters:
    """warp(reading) = baseline + own_scale · the cycles' scale · residual.

    Residuals follow `kernel`. Arrays by location have one row more than `ids`. The last is for
    locations that are added later.

    Attributes
    ----------
    interval
        The usual seconds between two readings of a location.
    drift, horizon
        At ages far beyond `horizon` seconds, a residual gains the variance `drift` each second.
    inflation
        Widens the intervals where the record is too short, or too regular, to check them.
    centre
        Each location's mean warped reading; NaN if it has none.
    own_scale
        About the mean change from one of the location's warped readings to the next.
    rise, epoch
        How much a total gains each second, and when it stood at `centre`.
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
    warp: Warp
    limits: Limits
    seasonality: Seasonality
    kernel: Kernel

    def __getitem__(self, rows: Rows) -> Self:
        own = "centre", "rise", "own_scale", "seasonality", "kernel"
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
