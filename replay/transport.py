"""What the replay loop asks of a network, and the answer given without a service."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from scheduler import Network

Array = NDArray[np.float64]
Settings = Mapping[str, Any]
"""Network settings, by the names that `PUT /networks/{name}` takes."""


class Pick(Protocol):
    """One location of a schedule."""

    @property
    def location(self) -> str: ...
    @property
    def reason(self) -> str: ...
    @property
    def score(self) -> float | None: ...
    @property
    def evar(self) -> float | None: ...
    @property
    def age_seconds(self) -> float | None: ...


class Plan(NamedTuple):
    phase: str
    picks: Sequence[Pick]


class Estimates(NamedTuple):
    """A value and a 90% interval for each of the table's columns; NaN where unknown."""

    estimate: Array
    low: Array
    high: Array


class Transport(Protocol):
    """One network. Whatever a policy learns of the data passes through `observe`."""

    def schedule(self, at: float) -> Plan: ...

    def observe(self, locations: list[str], values: list[float | None], at: float) -> None: ...

    def estimates(self, at: float) -> Estimates: ...


class InProcess:
    """The scheduler itself, with no HTTP and no Redis."""

    def __init__(self, locations: Sequence[str], settings: Settings) -> None:
        self._network = Network(list(locations), **settings)

    def schedule(self, at: float) -> Plan:
        plan = self._network.schedule(at)
        return Plan(plan.phase, plan.picks)

    def observe(self, locations: list[str], values: list[float | None], at: float) -> None:
        self._network.observe_many(locations, values, [at] * len(locations))

    def estimates(self, at: float) -> Estimates:
        known = self._network.estimates(at)
        return Estimates(known.estimate, known.low, known.high)
