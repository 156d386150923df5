"""A request for a schedule, and its answer.

The service journals these classes by their field names, so those must not change.
"""

from dataclasses import dataclass
from typing import Literal

import msgspec

Reason = Literal["evar", "warm-up", "overdue", "retry", "baseline"]
Phase = Literal["sequential", "informed"]
""""sequential" while locations are polled in turn, and "informed" once the warm-up is over."""

TICK = 5e-7
"""The difference of two Unix times can be this many seconds too short, by float rounding."""
SLACK = 1 - 1e-4
"""A learned duration is multiplied by this before a comparison, so that an elapsed time that equals
it counts as having reached it, whatever the rounding.
"""


@dataclass(slots=True)
class Request:
    """Who asks for how many locations, and for what time."""

    at: float
    k: int
    gateway: str = ""
    among: tuple[str, ...] | None = None
    live: bool = False
    """True if `at` is the server's present time, and False if the caller gave an explicit time."""
    sleeper: str | None = None
    """If set, this location is asking when to wake, and no gateway is asking for a list."""


@dataclass(slots=True)
class Pick:
    """A location to poll, and why. The figures are None before its first reading."""

    location: str
    score: float | None
    evar: float | None
    reason: Reason
    age_seconds: float | None


@dataclass(slots=True)
class Band:
    """A watching node reports as soon as it reads below `low` or above `high`."""

    low: float
    high: float


class Schedule(msgspec.Struct, omit_defaults=True, rename={"request": "ask"}):
    """The locations to poll, best first."""

    request: Request
    policy: str
    phase: Phase
    picks: list[Pick]
    wake_at: float | None = None
    """In the answer to a sleeper, when it is to report. The sleeper is then the only pick."""
    bands: dict[str, Band] | None = None
    """In the answer to a sleeper that watches, its band for each quantity."""

    @property
    def at(self) -> float:
        """The time that was planned for."""
        return self.request.at

    @property
    def locations(self) -> list[str]:
        """The names of the picks."""
        return [pick.location for pick in self.picks]
