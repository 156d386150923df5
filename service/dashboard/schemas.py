"""What the page asks and is told. Times are Unix seconds; an unknown figure is null."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from scheduler import Phase, Reason
from service import limits
from service.http.schemas import Name, NetworkQuery, Rejection, example

Condition = Literal["silent", "stuck", "suspect", "stale", "new", "ok", "disabled"]
Order = Literal["trouble", "oldest", "highest", "lowest"]
Text = Annotated[str, Field(max_length=limits.NAME_CHARACTERS)]


class ViewQuery(NetworkQuery):
    rewind: bool = False
    """Show the network at its newest reading, rather than now."""


class SummaryQuery(ViewQuery):
    find: Text = ""
    """List only the locations whose names hold this text, in any case."""
    status: Condition | None = None
    """List only the locations with this status."""
    order: Order = "trouble"
    """Ties stay in order of registration."""
    offset: Annotated[int, Field(ge=0)] = 0
    """Where the page of locations starts. Past the end, it is the last page."""
    limit: Annotated[int, Field(ge=1, le=100)] = 25
    """The most locations on the page."""
    gateway: Text | None = None
    """Whose next list to preview. Default: the first that has asked for one."""


class TrackQuery(ViewQuery):
    location: Annotated[Name, example("dock")]
    """The location's name."""
    cycles: Annotated[int, Field(ge=1, le=10_000)] = 25
    """How far back, in the network's usual gaps between two readings of a location."""


@dataclass
class LocationLine:
    """A location as the page lists it."""

    location: str
    status: Condition
    estimate: float | None
    low: float | None
    high: float | None
    value: float | None
    age_seconds: float | None
    unanswered_at: float | None
    late_time: float | None
    polls: list[tuple[float, float]]
    """Its recent readings, as time and value."""


@dataclass
class Upcoming:
    """A location on the next list. `pace` is its gain rate over the network's."""

    location: str
    reason: Reason
    status: Condition
    score: float | None
    evar: float | None
    age_seconds: float | None
    pace: float | None


@dataclass
class Poller:
    """A gateway; `asked_at` is null if it is only named by locations."""

    gateway: str
    k: int
    asked_at: float | None
    quiet: bool


@dataclass
class Spot:
    """A location on the map. x runs right and y down, within the map's width and height."""

    location: str
    status: Condition
    estimate: float | None
    x: float
    y: float


@dataclass
class Plan:
    """The map. Its longer side is 1, and `placed` counts the locations that have a position."""

    width: float
    height: float
    placed: int
    spots: list[Spot]


@dataclass
class Summary:
    """A network at a glance. Its size does not grow with the network's."""

    network: str
    simulated: bool
    at: float
    newest: float | None
    quiet: bool
    """Whether readings have stopped, by the network's own pace."""
    catching_up: bool
    """Whether the estimates lag the readings, or are missing for now."""
    policy: str
    phase: Phase
    warmed_up: int
    counts: dict[str, int]
    troubled: dict[str, list[str]]
    """The first few names for each status that needs attention."""
    readings: dict[str, int]
    rejections: list[Rejection]
    cycle_seconds: float | None
    value_range: tuple[float, float] | None
    resolution: float | None
    """A typical change between two readings, which sets how many digits are worth showing."""
    gateways: list[Poller]
    gateway: Poller
    next: list[Upcoming]
    map: Plan | None
    polls_between: tuple[float, float]
    matching: int
    offset: int
    locations: list[LocationLine]


@dataclass
class Track:
    """One location, with more of its readings."""

    at: float
    line: LocationLine
    suspect_times: list[float]
    thinned: bool
    """Whether only the lowest and highest reading of each stretch of time are given."""
    drift: float | None
    """By its gain rate, nine in ten changes over t seconds are within drift·√t."""
    readings: int
    hand_outs: int
