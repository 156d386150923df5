"""`Table`, which holds one quantity's readings as an array of steps by locations."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.wording import listing, spell_duration, spell_time

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Positions = Mapping[str, tuple[float, float]]
"""Each location's latitude and longitude, or its y and x on a floor plan."""


@dataclass(frozen=True, eq=False)
class Table:
    """One quantity's readings, as `values[step, location]`, with NaN where there is none."""

    name: str
    locations: list[str]
    times: Array
    """Unix seconds, strictly rising."""
    values: Array
    step_seconds: float
    unit: str | None = None
    notes: list[str] = field(default_factory=list)
    """Notes for the user on what was ignored or assumed, and on whether the data is simulated."""
    positions: Positions | None = None
    k: int | None = None
    """For a named dataset, its default number of polls per step, as in the paper."""
    quantity: str = "value"
    kind: str = "level"
    """`level`, `angle` or `total`."""

    def located(self) -> list[dict[str, Any]]:
        """The locations with their positions, in the form that `PUT /locations` takes."""
        return located(self.locations, self.positions)

    def errors(self, estimates: Array) -> Array:
        """Estimates minus readings, cell by cell."""
        return difference(estimates, self.values, self.kind)

    def head(self, steps: int | None) -> "Table":
        """A table of only the first `steps` steps, or of all steps if `steps` is None."""
        return replace(self, times=self.times[:steps], values=self.values[:steps])

    def describe(self) -> list[str]:
        """A summary of what was read, as lines of text."""
        return describe([self])


def located(names: Iterable[str], positions: Positions | None) -> list[dict[str, Any]]:
    """Locations as `PUT /locations` takes them."""
    placed = {name: {"lat": lat, "lon": lon} for name, (lat, lon) in (positions or {}).items()}
    return [{"location": name, **placed.get(name, {})} for name in names]


def difference(ours: Array, theirs: Array, kind: str) -> Array:
    """`ours` minus `theirs`. Angles are compared the short way round the circle.

    >>> difference(np.array([359.0]), np.array([1.0]), "angle").tolist()
    [-2.0]
    """
    return (ours - theirs + 180) % 360 - 180 if kind == "angle" else ours - theirs


def mean_direction(degrees: Array, axis: int | None = None) -> Array:
    """The mean of angles, from -180 to 180, ignoring NaN."""
    return np.asarray(np.angle(np.nansum(np.exp(1j * np.radians(degrees)), axis=axis), deg=True))


def sampled(tables: Sequence[Table]) -> Mask:
    """For each step and location, whether there is a reading of any quantity."""
    return np.asarray(np.any([~np.isnan(table.values) for table in tables], axis=0))


def latest(happened: Mask) -> NDArray[np.intp]:
    """For each step and location, the latest step so far at which `happened` was true, or -1."""
    steps = np.arange(len(happened))[:, None]
    return np.maximum.accumulate(np.where(happened, steps, -1), axis=0)


def has_clock(times: Array) -> bool:
    """Whether the times are real. A file with no times has its rows at 0, 1, 2, ... seconds."""
    return not (times[0] == 0 and 1 in times)


def spell_step(table: Table, time: float) -> str:
    """A time in UTC, as finely as the table's steps need, or a step's number if it has no times."""
    if not has_clock(table.times):
        return f"step {time:.0f}"
    if table.step_seconds < 60:
        return spell_time(time)
    example = "2000-01-01" if table.step_seconds >= 86_400 else "2000-01-01 00:00"
    return spell_time(time)[: len(example)]


def describe(tables: list[Table]) -> list[str]:
    """A summary of the tables of one source, as lines of text."""
    first = tables[0]
    uneven = np.abs(np.diff(first.times) / first.step_seconds - 1) > 0.15
    pace = "uneven, with a median of" if 2 * uneven.sum() > len(uneven) else "every"
    steps = f"Steps: {len(first.times):,}, {pace} {spell_duration(first.step_seconds)}"
    lines = summary_head(first.locations, steps, first.times)
    for table in tables:
        of = f" of {table.quantity!r}" if len(tables) > 1 else ""
        lines.append(f"Values{of}: {spell_range(table.values, table.unit)}")
        lines.append(f"Missing{of}: {np.isnan(table.values).mean():.1%}")
    return [*lines, *first.notes]


def summary_head(locations: list[str], size: str, times: Array) -> list[str]:
    """The first three lines of a summary: the locations, the line `size`, and the time span."""
    span = f"Span: {spell_time(times[0])} to {spell_time(times[-1])} UTC"
    return [f"Locations: {len(locations):,} ({listing(locations, most=6)})", size, span]


def spell_range(values: Array, unit: str | None) -> str:
    known = values[~np.isnan(values)]
    return f"{known.min():.6g} to {known.max():.6g} {unit or ''}".strip() if known.size else "none"
