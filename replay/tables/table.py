"""Readings of one quantity, as steps by locations."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.typing import NDArray

from replay.tables.errors import listing

Array = NDArray[np.float64]

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, eq=False)
class Table:
    """What a replay streams: `values[step, location]`, NaN where there is no reading."""

    name: str
    locations: list[str]
    times: Array
    """Unix seconds, strictly rising."""
    values: Array
    step_seconds: float
    unit: str | None = None
    notes: list[str] = field(default_factory=list)
    """What was ignored or assumed, and whether the data is simulated."""
    positions: dict[str, tuple[float, float]] | None = None
    """Latitude and longitude, where the source gives them."""
    k: int | None = None
    """The paper's k, for a named dataset."""

    def head(self, steps: int) -> "Table":
        """The first `steps` steps."""
        return replace(self, times=self.times[:steps], values=self.values[:steps])

    def describe(self) -> list[str]:
        """What was understood, a line a fact."""
        known = self.values[~np.isnan(self.values)]
        unit = f" {self.unit}" if self.unit else ""
        spread = f"{known.min():.6g} to {known.max():.6g}{unit}" if known.size else "none"
        return [
            f"Locations: {len(self.locations):,} ({listing(self.locations, most=6)})",
            f"Steps: {len(self.times):,}, every {spell_duration(self.step_seconds)}",
            f"Span: {spell_time(self.times[0])} to {spell_time(self.times[-1])} UTC",
            f"Values: {spread}",
            f"Missing: {1 - known.size / self.values.size:.1%}",
            *self.notes,
        ]


def spell_time(seconds: float) -> str:
    """A Unix time in UTC.

    >>> spell_time(-60.0)
    '1969-12-31 23:59:00'
    """
    return (_EPOCH + timedelta(seconds=float(seconds))).strftime("%Y-%m-%d %H:%M:%S")


def spell_duration(seconds: float) -> str:
    """A length of time in its largest whole unit, as `--resample` takes it.

    >>> spell_duration(1800), spell_duration(86400), spell_duration(0.25)
    ('30min', '1d', '0.25s')
    """
    for unit, length in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= length and seconds % length == 0:
            return f"{seconds / length:g}{unit}"
    return f"{seconds:g}s"
