"""A `Table` of steps by locations, which is what a replay streams."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.wording import listing, spell_duration, spell_time

Array = NDArray[np.float64]
Positions = Mapping[str, tuple[float, float]]
"""By location: latitude and longitude, or y and x on a floor plan."""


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
    positions: Positions | None = None
    k: int | None = None
    """The paper's k, for a named dataset."""
    quantity: str = "value"
    kind: str = "level"
    """`level`, `angle` or `total`."""

    def located(self) -> list[dict[str, Any]]:
        """The locations with their positions, as a network takes them."""
        return located(self.locations, self.positions)

    def errors(self, estimates: Array) -> Array:
        """Estimates minus readings, cell by cell."""
        return difference(estimates, self.values, self.kind)

    def head(self, steps: int | None) -> "Table":
        """The first `steps` steps; all for None."""
        return replace(self, times=self.times[:steps], values=self.values[:steps])

    def describe(self) -> list[str]:
        """What was understood, a line a fact."""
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


def sampled(tables: Sequence[Table]) -> NDArray[np.bool_]:
    """Steps by locations: whether there is a reading of any quantity."""
    return np.asarray(np.any([~np.isnan(table.values) for table in tables], axis=0))


def has_clock(times: Array) -> bool:
    """False for a file without times, whose rows are numbered as seconds from 0."""
    return not (times[0] == 0 and 1 in times)


def describe(tables: list[Table]) -> list[str]:
    """What was understood of one source's quantities, a line a fact."""
    first = tables[0]
    uneven = np.abs(np.diff(first.times) / first.step_seconds - 1) > 0.15
    pace = "uneven, with a median of" if 2 * uneven.sum() > len(uneven) else "every"
    lines = [
        spell_locations(first.locations),
        f"Steps: {len(first.times):,}, {pace} {spell_duration(first.step_seconds)}",
        spell_span(first.times),
    ]
    for table in tables:
        of = f" of {table.quantity!r}" if len(tables) > 1 else ""
        lines.append(f"Values{of}: {spell_range(table.values, table.unit)}")
        lines.append(f"Missing{of}: {np.isnan(table.values).mean():.1%}")
    return [*lines, *first.notes]


def spell_locations(names: list[str]) -> str:
    return f"Locations: {len(names):,} ({listing(names, most=6)})"


def spell_span(times: Array) -> str:
    return f"Span: {spell_time(times[0])} to {spell_time(times[-1])} UTC"


def spell_range(values: Array, unit: str | None) -> str:
    known = values[~np.isnan(values)]
    return f"{known.min():.6g} to {known.max():.6g} {unit or ''}".strip() if known.size else "none"
