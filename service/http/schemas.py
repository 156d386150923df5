"""What requests may say and what replies hold. The API reference is built from these."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    WithJsonSchema,
    model_validator,
)

from scheduler import POLICIES, Pick, Settings
from scheduler.overview import STATUSES
from scheduler.schedule import Phase
from scheduler.settings import MAX_LOCATIONS, MAX_RISK
from service import limits
from service.values import location_name, unix_seconds

if TYPE_CHECKING:
    PolicyName = str
    Status = str
else:
    PolicyName, Status = Literal[tuple(POLICIES)], Literal[STATUSES]

_TIME_SCHEMA = {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number"}]}


def _query_time(text: str) -> float:
    # In a query an unescaped + arrives as a space.
    return unix_seconds(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text))


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
LocationName = Annotated[Name, BeforeValidator(location_name, json_schema_input_type=Name | float)]
QueryTime = Annotated[float, BeforeValidator(_query_time), WithJsonSchema(_TIME_SCHEMA)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Seconds = Annotated[Number, Field(ge=0, le=1e10)]
PositiveSeconds = Annotated[Number, Field(ge=1e-6, le=1e10)]


class Closed(BaseModel):
    """Takes nothing that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class NetworkQuery(Closed):
    network: Name = "default"
    """The network's name."""


class AtQuery(NetworkQuery):
    at: QueryTime | None = None
    """RFC 3339 with an offset, or Unix seconds. Default: now."""


class ScheduleQuery(AtQuery):
    k: Annotated[int, Field(ge=1)] | None = None
    """How many locations. Default: the network's `k`."""
    gateway: Annotated[str, Field(max_length=limits.NAME_CHARACTERS)] = ""
    """Who asks. Pollers that share a network must each name themselves."""
    among: tuple[Name, ...] = ()
    """Choose only among these locations. Repeat it for each."""
    preview: bool = False
    """Answer without recording a hand-out."""


class LocationQuery(NetworkQuery):
    location: Annotated[Name, Field(examples=["dock"])]
    """The location's name."""


class HistoryQuery(NetworkQuery):
    location: Name | None = None
    """Only this location's readings."""
    since: QueryTime | None = None
    """The earliest time, included."""
    until: QueryTime | None = None
    """The latest time, included."""
    format: Literal["json", "csv"] = "json"
    """JSON is paged; CSV streams everything."""
    limit: Annotated[int, Field(ge=1, le=limits.HISTORY_PAGE)] = limits.HISTORY_PAGE
    """The most readings on a JSON page."""
    cursor: (
        Annotated[str, Field(pattern=r"^-?[0-9]{1,12}(\.[0-9]+)?(e-[0-9]+)?_-?[0-9]{1,10}$")] | None
    ) = None
    """The previous page's `next`."""


class Reading(BaseModel):
    """Other keys are ignored."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    location: LocationName
    value: float | str | None
    """A finite number, or text that is plainly one. Null means polled, no answer."""
    time: Annotated[float, WithJsonSchema(_TIME_SCHEMA)] | None = None
    """RFC 3339 with an offset, or Unix seconds. Default: the time of arrival."""


class LocationSettings(Closed):
    """A setting left out stays as it is; null puts it back to its default."""

    location: LocationName
    lat: Number | None = None
    """Degrees north, or y on a floor plan."""
    lon: Number | None = None
    """Degrees east, or x on a floor plan."""
    gateways: Annotated[list[Name], Field(max_length=limits.GATEWAYS_PER_LOCATION)] | None = None
    """The gateways that reach it. Default: all."""
    enabled: Annotated[bool, Field(strict=True)] | None = None
    """A disabled location is never handed out."""
    weight: Annotated[Number, Field(ge=0, le=1e6)] | None = None
    """Multiplies its predicted gain. Default: 1."""
    min_interval_seconds: Seconds | None = None
    """It is never handed out sooner than this after its last hand-out or reading."""
    max_age_seconds: PositiveSeconds | None = None
    """It goes first once its last reading is this old."""


class NetworkSettings(Closed):
    """A setting left out stays as it is; null puts it back to its default."""

    k: Annotated[int, Field(strict=True, ge=1, le=MAX_LOCATIONS)] | None = None
    """How many locations a schedule names. Default: 1."""
    policy: PolicyName | None = None
    """Default: evar-raptor."""
    risk: Annotated[Number, Field(ge=-MAX_RISK, le=MAX_RISK)] | None = None
    """Above 0 favours high readings, below 0 low ones. Default: 0."""
    accuracy: Annotated[Number, Field(gt=0, le=1)] | None = None
    """The bound that ends the warm-up; smaller is stricter. Default: 0.5."""
    step_seconds: PositiveSeconds | None = None
    """How long a round of polling lasts. Default: learned for each gateway."""
    answer_within_seconds: Seconds | None = None
    """How long an answer is awaited. Default: learned."""
    valid_range: tuple[Number | None, Number | None] | None = None
    """The lowest and highest usable reading; any other counts as no answer."""
    missing_values: Annotated[list[Number], Field(max_length=limits.MISSING_VALUES)] | None = None
    """Codes, such as -999, that mean no answer."""
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)] | None = None
    """Seeds the random policy. Default: 0."""
    location_key: Name | None = None
    """In other wire formats, the tag or id that names the location."""
    value_field: Name | None = None
    """In other wire formats, the field that holds the value."""

    @model_validator(mode="after")
    def _range_in_order(self) -> Self:
        Settings(valid_range=self.valid_range)
        return self


@dataclass
class Error:
    """`detail` names the cause and the cure."""

    detail: str


@dataclass(slots=True)
class ScheduleReply:
    """The locations to poll, best first."""

    network: str
    policy: PolicyName
    phase: Phase
    at: datetime
    locations: list[Pick]


@dataclass
class Location:
    """A location's settings, newest reading, belief and health."""

    location: str
    status: Status
    value: float | None
    time: datetime | None
    readings: int
    late_time: datetime | None
    hand_outs: int
    mean: float | None
    sd: float | None
    gain_rate: float | None
    lat: float | None
    lon: float | None
    gateways: list[str]
    enabled: bool
    weight: float
    min_interval_seconds: float
    max_age_seconds: float | None


@dataclass
class Locations:
    """In order of registration."""

    locations: list[Location]


@dataclass
class Estimate:
    """With a 90% interval; null before the location's first reading."""

    location: str
    estimate: float | None
    sd: float | None
    low: float | None
    high: float | None
    age_seconds: float | None


@dataclass
class EstimatesReply:
    """What every location would read at a time."""

    network: str
    at: datetime
    locations: list[Estimate]


@dataclass
class Observation:
    """A kept reading."""

    time: datetime
    location: str
    value: float


@dataclass
class HistoryPage:
    """Oldest first. While `next` is not null, send it as `cursor` for more."""

    next: str | None
    observations: list[Observation]


@dataclass
class Rejection:
    """An item that was refused, and when it arrived."""

    time: datetime
    location: str | None
    reason: str


@dataclass
class LateReading:
    """A reading stamped before its location's newest, and when it arrived."""

    time: datetime
    location: str
    stamped: datetime


@dataclass
class NetworkReply:
    """A network's settings and health."""

    network: str
    settings: NetworkSettings | dict[str, Any]
    phase: Phase
    locations: int
    warmed_up: int
    readings: dict[str, int]
    hand_outs: int
    history_since: datetime | None
    rejections: list[Rejection]
    late: list[LateReading]


@dataclass
class Networks:
    """Names in alphabetical order."""

    networks: list[str]


@dataclass
class Updated:
    """How many locations the request named."""

    updated: int


@dataclass
class Deleted:
    """The name of what was removed."""

    deleted: str


@dataclass
class Health:
    """`status` is always "ok"; trouble is a 503."""

    status: str
