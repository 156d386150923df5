"""What the replay loop asks of a network, and the answer given without a service."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np
from numpy.typing import NDArray

from scheduler import Network

Array = NDArray[np.float64]
Settings = Mapping[str, Any]
"""Of a network or a location, by the names that the HTTP API takes."""
Value = float | None
"""What one poll brings: a reading, or one for each quantity. None is no answer."""


class Poll(msgspec.Struct):
    """One location of a schedule."""

    location: str
    reason: str
    score: float | None = None
    evar: float | None = None
    age_seconds: float | None = None


class Schedule(msgspec.Struct):
    phase: str
    picks: list[Poll] = msgspec.field(name="locations")


class Estimates(NamedTuple):
    """Values and their 90% intervals, with a column a location; NaN where unknown."""

    estimate: Array
    low: Array
    high: Array


class Transport(Protocol):
    """One network. Whatever a policy learns of the data passes through `observe`."""

    def schedule(self, at: float, among: list[str] | None) -> Schedule: ...

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None: ...

    def estimates(self, at: float) -> Estimates: ...


class InProcess:
    """The scheduler itself, with no HTTP and no Redis."""

    def __init__(self, locations: Sequence[Settings], settings: Settings) -> None:
        self._network = Network(locations, **settings)

    def schedule(self, at: float, among: list[str] | None) -> Schedule:
        schedule = self._network.schedule(at, among=among)
        picks = msgspec.convert(schedule.picks, list[Poll], from_attributes=True)
        return Schedule(schedule.phase, picks)

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None:
        self._network.observe_many(locations, values, times)

    def estimates(self, at: float) -> Estimates:
        known = self._network.estimates(at)
        return Estimates(known.estimate, known.low, known.high)
