"""The interface through which the replay loop drives a network, in this process or on a service."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from replay.tables.table import Array
from scheduler import Pick
from service.replies import Poll

READINGS_PER_BATCH = 5_000

Settings = Mapping[str, Any]
"""A network's or a location's settings, under the names that the HTTP API takes."""
Value = float | dict[str, float]
"""One poll's result: a value, or a dict of values by quantity. NaN means no answer."""


def as_values(readings: Array, quantities: Sequence[Any]) -> list[Value]:
    """Turns an array with a row for each poll and a column for each quantity into values.

    If `quantities` is `[None]`, meaning one unnamed quantity, the values are numbers, not dicts.
    """
    rows = readings.tolist()
    if quantities[0] is None:
        return [row[0] for row in rows]
    return [dict(zip(quantities, row, strict=True)) for row in rows]


class Choice(NamedTuple):
    """The locations to poll in one step, best first, and the phase that the policy was in."""

    phase: str
    picks: Sequence[Pick | Poll]


class WakeUp(NamedTuple):
    """When a node reports next. A watching node also gets each quantity's low and high end."""

    at: float
    bands: Mapping[str, tuple[float, float]]


class Intervals(NamedTuple):
    """Estimates with their 90% intervals, with a column for each location; NaN where unknown."""

    estimate: Array
    low: Array
    high: Array


class Transport(Protocol):
    """The operations on one network. The policy sees only the readings passed to `observe`."""

    def schedule(self, at: float, among: list[str] | None) -> Choice: ...

    def plan(self, at: float, steps: int) -> list[list[str]]: ...

    def wake(self, location: str, at: float) -> WakeUp: ...

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None: ...

    def estimates(self, at: float, quantity: str | None) -> Array:
        """An array with a column for each location, and six rows.

        The rows are the estimate, the low and high ends of its interval, the probability of being
        beyond a threshold, the larger side's chance within the span of the warnings, and 1 where
        there is a warning.
        """

    def series(self, since: float, every: float, count: int, quantity: str | None) -> Array:
        """The estimate, low and high at `count` times, as an array of shape (3, times, locations).

        Values are NaN at times before the network's stored history begins.
        """
