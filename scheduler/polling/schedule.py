"""A request for a schedule, and its answer."""

from dataclasses import dataclass
from typing import Literal

Reason = Literal["evar", "warm-up", "overdue", "retry", "baseline"]
Phase = Literal["sequential", "informed"]

TICK = 5e-7
"""Seconds by which rounding can shorten the difference of two Unix times."""
SLACK = 1 - 1e-4
"""Learned durations are compared a hair short, so that rounding never decides an exact tie."""


@dataclass(slots=True)
class Request:
    """Who asks for how many locations, and for what time."""

    at: float
    k: int
    gateway: str = ""
    among: tuple[str, ...] | None = None
    live: bool = False
    """Whether `at` is the clock that arrival times use, rather than the data's own."""
    sleeper: str | None = None
    """A location that asks when to wake, in place of a gateway that asks what to poll."""


@dataclass(slots=True)
class Pick:
    """A location to poll, and why. The figures are None before its first reading."""

    location: str
    score: float | None
    evar: float | None
    reason: Reason
    age_seconds: float | None


@dataclass(slots=True)
class Schedule:
    """The locations to poll, best first."""

    request: Request
    policy: str
    phase: Phase
    picks: list[Pick]
    wake_at: float | None = None
    """For a sleeper, which is then the only pick: when it is to report."""

    @property
    def at(self) -> float:
        """The time that was planned for."""
        return self.request.at

    @property
    def locations(self) -> list[str]:
        """The names alone."""
        return [pick.location for pick in self.picks]
