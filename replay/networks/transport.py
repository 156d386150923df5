"""What the replay loop asks of a network, and the answer given without a service."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from replay.errors import ReplayError
from scheduler import Network, Pick
from service.replies import Poll

READINGS_PER_BATCH = 5_000

Array = NDArray[np.float64]
Settings = Mapping[str, Any]
"""Of a network or a location, by the names that the HTTP API takes."""
Value = float | dict[str, float | None] | None
"""What one poll brings: a reading, or one for each quantity. None is no answer."""


def as_values(readings: Array, quantities: Sequence[Any]) -> list[Value]:
    """Rows by quantities, as a network takes them. A lone quantity named None is its first."""
    rows = [[None if math.isnan(each) else each for each in row] for row in readings.tolist()]
    if quantities[0] is None:
        return [row[0] for row in rows]
    return [dict(zip(quantities, row, strict=True)) for row in rows]


class Choice(NamedTuple):
    """The locations to poll in one step, best first, and the phase that the policy was in."""

    phase: str
    picks: Sequence[Pick | Poll]


class Estimates(NamedTuple):
    """Values and their 90% intervals, with a column a location; NaN where unknown."""

    estimate: Array
    low: Array
    high: Array


class Transport(Protocol):
    """One network. Whatever a policy learns of the data passes through `observe`."""

    def schedule(self, at: float, among: list[str] | None) -> Choice: ...

    def plan(self, at: float, steps: int) -> list[list[str]]: ...

    def wake(self, location: str, at: float) -> float: ...

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None: ...

    def estimates(self, at: float, quantity: str | None) -> Array:
        """Rows of estimate, low, high, and the chance of being beyond a threshold."""

    def series(self, since: float, every: float, count: int, quantity: str | None) -> Array | None:
        """Estimate, low and high, each as times by locations; None if the history is too short."""


def if_kept(series: Array) -> Array | None:
    """None for a series that starts before the kept history, where every figure is blank."""
    return None if np.isnan(series[:, 0]).all() else series


class InProcess:
    """The scheduler itself, with no HTTP and no Redis."""

    def __init__(self, locations: Sequence[Settings], settings: Settings) -> None:
        try:
            self._network = Network(locations, **settings)
        except ValueError as error:
            raise ReplayError(f"a network cannot take this data: {error}") from error

    def schedule(self, at: float, among: list[str] | None) -> Choice:
        schedule = self._network.schedule(at, among=among)
        return Choice(schedule.phase, schedule.picks)

    def plan(self, at: float, steps: int) -> list[list[str]]:
        try:
            return [schedule.locations for schedule in self._network.plan(at, steps)]
        except ValueError as error:
            raise ReplayError(f"the plan was refused: {error}") from error

    def wake(self, location: str, at: float) -> float:
        return self._network.wake(location, at)

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None:
        self._network.observe_many(locations, values, times)

    def estimates(self, at: float, quantity: str | None) -> Array:
        known = self._network.estimates(at, quantity=quantity)
        chances = (each for each in (known.chance_above, known.chance_below) if each is not None)
        chance = sum(chances, start=np.zeros_like(known.estimate))
        return np.array([known.estimate, known.low, known.high, chance])

    def series(self, since: float, every: float, count: int, quantity: str | None) -> Array | None:
        known = self._network.series(since, since + every * (count - 1), every, None, quantity)
        return if_kept(np.array([known.estimate, known.low, known.high]))
