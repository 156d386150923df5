"""What the replay loop asks of a network, whether that is in this process or on a service."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from replay.tables.table import Array
from scheduler import Pick
from service.replies import Poll

READINGS_PER_BATCH = 5_000

Settings = Mapping[str, Any]
"""A network's or a location's settings, under the names that the HTTP API takes."""
Value = float | dict[str, float]
"""What one poll brings: a reading, or one for each quantity. NaN is no answer."""


def as_values(readings: Array, quantities: Sequence[Any]) -> list[Value]:
    """Turns an array with a row for each poll and a column for each quantity into values.

    If the only quantity is None, the values are plain numbers, not dicts.
    """
    rows = readings.tolist()
    if quantities[0] is None:
        return [row[0] for row in rows]
    return [dict(zip(quantities, row, strict=True)) for row in rows]


class Choice(NamedTuple):
    """The locations to poll in one step, best first, and the phase that the policy was in."""

    phase: str
    picks: Sequence[Pick | Poll]


class Intervals(NamedTuple):
    """Estimates with their 90% intervals, with a column for each location; NaN where unknown."""

    estimate: Array
    low: Array
    high: Array


class Transport(Protocol):
    """One network. A policy learns of the data only through `observe`."""

    def schedule(self, at: float, among: list[str] | None) -> Choice: ...

    def plan(self, at: float, steps: int) -> list[list[str]]: ...

    def wake(self, location: str, at: float) -> float: ...

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None: ...

    def estimates(self, at: float, quantity: str | None) -> Array:
        """Four rows, by location: estimate, low, high, and the chance of passing a threshold."""

    def series(self, since: float, every: float, count: int, quantity: str | None) -> Array:
        """Estimate, low and high, each as times by locations; NaN before the kept history."""
