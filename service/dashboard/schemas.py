"""What the page asks and is told. Times are Unix seconds; an unknown figure is null."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from scheduler import Reason, Status
from service import limits
from service.http.parameters import LocationQuery, OneQuantityQuery

Side = Literal["above", "below"]
ShownStatus = Literal[Status, "asleep", "overdue"]
"""The page tells a node that sleeps, and one that is past its wake-up, from others that are ok."""
Text = Annotated[str, Field(max_length=limits.NAME_CHARACTERS)]
Band = list[tuple[float, float | None, float | None, float | None]]
"""Time, estimate, low and high, as `GET /series` gives them."""


class ViewQuery(OneQuantityQuery):
    rewind: bool = False
    """Show the network at its newest reading, rather than now."""


class SummaryQuery(ViewQuery):
    find: Text = ""
    """List only the locations whose names hold this text, in any case. An exact match is first."""
    status: Literal[ShownStatus, Side] | None = None
    """List only the locations with this status, or likely to be on this side of their threshold."""
    order: Literal["trouble", "due", "oldest", "highest", "lowest"] = "trouble"
    """Ties stay in order of registration."""
    offset: Annotated[int, Field(ge=0)] = 0
    """Where the page of locations starts. Past the end, it is the last page."""
    limit: Annotated[int, Field(ge=1, le=100)] = 25
    """The most locations on the page."""
    gateway: Text | None = None
    """Whose next list to preview. Default: the first that has asked for one."""
    location: Text | None = None
    """Keep this location on the map, however crowded that is."""


class HistoryQuery(ViewQuery, LocationQuery):
    cycles: Annotated[int, Field(ge=1, le=10_000)] = 25
    """How far back, in the network's usual gaps between two readings of a location."""


@dataclass
class LocationLine:
    """A location as the page lists it."""

    location: str
    status: ShownStatus
    estimate: float | None
    low: float | None
    high: float | None
    above: float | None
    below: float | None
    chance_above: float | None
    chance_below: float | None
    value: float | None
    age_seconds: float | None
    unanswered_at: float | None
    no_answer_time: float | None
    """When it last reported without a usable value, unless a reading has come since."""
    unusable_value: float | None
    """The code, or value out of range, that it last sent in place of a reading."""
    late_time: float | None
    wake_at: float | None
    readings: list[tuple[float, float]]
    """The recent ones, as time and value."""


@dataclass
class NextPoll:
    """A location on the next list. `pace` is its gain rate over the network's."""

    location: str
    reason: Reason
    status: Status
    score: float | None
    evar: float | None
    age_seconds: float | None
    pace: float | None


@dataclass
class GatewayLine:
    """A gateway; `asked_at` is null if it is only named by locations."""

    gateway: str
    k: int
    asked_at: float | None
    quiet: bool


@dataclass
class Spot:
    """A location on the map. x runs right and y down, within the map's width and height."""

    location: str
    status: ShownStatus
    estimate: float | None
    likely: Side | None
    x: float
    y: float


@dataclass
class Map:
    """Its longer side is 1, and `placed` counts the locations that have a position."""

    width: float
    height: float
    placed: int
    spots: list[Spot]


@dataclass
class Trouble:
    """How many locations have a status that needs attention."""

    status: Status
    count: int
    first: list[tuple[str, list[str]]]
    """A few of them, each with the quantities concerned, unless all are."""


@dataclass
class Crossing:
    """How many locations are likely to be on one side of a quantity's threshold."""

    quantity: str
    side: Side
    threshold: float | None
    """Null if it differs between locations."""
    count: int | None
    """Null while the estimates are catching up."""
    unknown: int
    """How many of the others may be beyond it unnoticed, since they have no current reading."""
    first: list[tuple[str, float, float]]
    """Location, chance and estimate of the few that are farthest beyond it, or nearest to it."""


@dataclass
class Summary:
    """What the page shows beside `GET /networks/{name}`. It does not grow with the network."""

    network: str
    simulated: bool
    at: float
    newest: float | None
    quiet: bool
    """Whether readings have stopped, by the network's own pace."""
    catching_up: bool
    """Whether estimates are missing, since the model is still learning."""
    risks: list[str]
    """The ways in which Redis could lose an acknowledged write."""
    health: dict[str, int]
    """The locations by their worst status in any quantity."""
    troubles: list[Trouble]
    crossings: list[Crossing]
    gateways: list[GatewayLine]
    gateway: GatewayLine
    next: list[NextPoll]
    next_wake: float | None
    unwell: list[tuple[str, int]]
    """Each quantity, with the number of locations at which it needs attention."""
    quantity: str
    """The one that all the rest is about."""
    counts: dict[str, int]
    cycle_seconds: float | None
    value_range: tuple[float, float] | None
    map: Map | None
    readings_between: tuple[float, float]
    matching: int
    offset: int
    locations: list[LocationLine]


@dataclass
class History:
    """One location, with more of its readings, and the field model's estimates among them."""

    at: float
    line: LocationLine
    unbelieved_times: list[float]
    band: Band
    hand_outs: int
