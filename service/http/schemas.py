"""What requests may say and what replies hold. The API reference is built from these."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    model_validator,
)
from pydantic_core import PydanticCustomError

from scheduler import (
    MAX_QUANTITIES,
    POLICIES,
    Kind,
    LocationSettings,
    Phase,
    QuantitySettings,
    Reason,
    Settings,
    Status,
    UnmetMaxAge,
    seconds_in,
)
from service import limits
from service.errors import quoted
from service.queries import Subject
from service.values.names import location_name
from service.values.times import unix_seconds

if TYPE_CHECKING:
    PolicyName = str
else:
    PolicyName = Literal[tuple(POLICIES)]

_SentTime = datetime | float
_SECONDS = r"-?[0-9]{1,12}(\.[0-9]+)?(e-[0-9]+)?"
_SERIES_CURSOR = rf"^{_SECONDS}_{_SECONDS}_[0-9]{{1,10}}_[0-9]{{1,6}}$"


def _query_time(text: str) -> float:
    # In a query an unescaped + arrives as a space.
    return unix_seconds(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text))


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
LocationName = Annotated[Name, BeforeValidator(location_name, json_schema_input_type=Name | float)]
QueryTime = Annotated[float, BeforeValidator(_query_time, json_schema_input_type=_SentTime)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
_Duration = Annotated[
    Finite, Field(ge=1e-6, le=1e11), BeforeValidator(seconds_in, json_schema_input_type=float | str)
]


class Closed(BaseModel):
    """Takes nothing that it does not know."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        """pydantic's own check lists no known names, and takes seconds over a million keys."""
        if type(given) is dict and cls.model_config["extra"] == "forbid":
            known = _names_in(cls)
            for name, value in given.items():
                if name not in known:
                    said = f"{quoted(name)}; the known ones are: {', '.join(known) or 'none'}"
                    raise PydanticCustomError("unknown", "{said}", {"said": said})
                if type(value) is dict and len(value) > MAX_QUANTITIES:
                    raise ValueError(f"{name}: a network has at most {MAX_QUANTITIES} quantities")
        return given


@cache
def _names_in(model: type[BaseModel]) -> list[Any]:
    return [
        alias
        for name, field in model.model_fields.items()
        for alias in getattr(field.validation_alias, "choices", [name])
    ]


def example(value: Any) -> Any:
    """What /docs fills in for a parameter. Swagger UI does not read pydantic's `examples`."""
    return Field(json_schema_extra={"example": value})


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
    location: Annotated[Name, example("dock")]
    """The location's name."""


class QuantityQuery(NetworkQuery):
    quantity: Annotated[Name, example("battery")]
    """The quantity's name."""


class OneQuantityQuery(NetworkQuery):
    quantity: Name | None = None
    """Which quantity. Default: the first."""


class LocationsQuery(AtQuery, OneQuantityQuery):
    pass


class SpanQuery(LocationQuery, OneQuantityQuery):
    since: Annotated[QueryTime, example("2026-01-01T09:00:00Z")]
    """The earliest time, included."""
    until: Annotated[QueryTime, example("2026-01-01T09:00:00Z")]
    """The latest time, included."""


class RowsQuery(OneQuantityQuery):
    location: tuple[Name, ...] = ()
    """Only this location. Repeat it for several."""


class ChancesQuery(RowsQuery):
    above: Finite | None = None
    """Give the chance of being above this, in place of any threshold that is set."""
    below: Finite | None = None
    """The same for being below."""

    def subject(self) -> Subject:
        """What it asks about."""
        return Subject(self.network, self.location, self.quantity, self.above, self.below)


class EstimatesQuery(AtQuery, ChancesQuery):
    pass


class PagedQuery(NetworkQuery):
    format: Literal["json", "csv"] = "json"
    """JSON is paged; CSV streams everything."""
    limit: Annotated[int, Field(ge=1, le=limits.HISTORY_PAGE)] = limits.HISTORY_PAGE
    """The most rows on a JSON page."""


class SeriesQuery(PagedQuery, ChancesQuery):
    since: QueryTime | None = None
    """The first time. Default: the oldest kept reading, unless an unset clock stamped it."""
    until: QueryTime | None = None
    """No time is later. Default: now."""
    every: _Duration | None = None
    """Seconds from one time to the next, or `30s`, `5m`, `1h` or `1d`.

    Default: the network's `step_seconds`, or else the usual pace of its readings.
    """
    cursor: Annotated[str, Field(pattern=_SERIES_CURSOR)] | None = None
    """The previous page's `next`."""


class HistoryQuery(PagedQuery, RowsQuery):
    since: QueryTime | None = None
    """The earliest time, included."""
    until: QueryTime | None = None
    """The latest time, included."""
    cursor: Annotated[str, Field(pattern=rf"^{_SECONDS}_-?[0-9]{{1,10}}$")] | None = None
    """The previous page's `next`."""


class Reading(BaseModel):
    """Other keys are ignored."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    location: LocationName
    value: float | str | None = None
    """A finite number, or text that is plainly one. Null means polled, no answer."""
    values: dict[str, float | str | None] = {}
    """Such values by quantity. It is read when there is no `value`."""
    time: _SentTime | None = None
    """RFC 3339 with an offset, or Unix seconds. Default: the time of arrival."""


class Correction(Reading):
    """Other keys are ignored."""

    time: _SentTime
    """RFC 3339 with an offset, or Unix seconds."""


def _changes_to(settings: type[BaseModel], name: str, **others: Any) -> Any:
    """The scheduler's declaration, with every setting optional, and `others` added or replaced."""
    fields = {}
    for setting, declared in settings.model_fields.items():
        kind: Any = Annotated[declared.annotation, *declared.metadata, None]
        default = f" Default: {declared.default}." if declared.default not in (None, (), {}) else ""
        fields[setting] = _optional(kind, f"{declared.description}{default}")
    about = "A setting left out stays as it is; null puts it back to its default."
    return create_model(name, __base__=Closed, __doc__=about, **fields | others)


def _optional(kind: Any, description: str) -> Any:
    return kind | None, Field(None, description=description)


QuantityChanges = _changes_to(
    QuantitySettings,
    "QuantityChanges",
    rename=_optional(Name, "A new name, which keeps its history."),
)
NetworkChanges = _changes_to(
    Settings,
    "NetworkChanges",
    policy=_optional(PolicyName, "How locations are chosen. Default: evar-raptor."),
    quantities=_optional(
        Annotated[dict[Name, QuantityChanges | None], Field(max_length=MAX_QUANTITIES)],  # type: ignore[valid-type]
        "Merged by name, in the order of first mention.",
    ),
    location_key=_optional(
        Name, "In other wire formats, the tag or id that names the location. Commas join several."
    ),
    ignore_tags=_optional(
        Annotated[list[Name], Field(max_length=100)],
        "In other wire formats, tags that tell no sensors or units apart.",
    ),
)
LocationChanges: Any = _changes_to(
    LocationSettings, "LocationChanges", location=(LocationName, ...)
)


@dataclass
class Error:
    """`detail` names the cause and the cure."""

    detail: str


@dataclass(slots=True)
class Poll:
    """A location to poll, and why. The figures are null before its first reading."""

    location: str
    score: float | None
    evar: float | None
    reason: Reason
    age_seconds: float | None


@dataclass(slots=True)
class ScheduleReply:
    """The locations to poll, best first."""

    network: str
    policy: PolicyName
    phase: Phase
    at: datetime
    locations: list[Poll]


@dataclass
class Location:
    """A location's settings, newest reading, belief and health."""

    location: str
    status: Status
    value: float | None
    time: datetime | None
    readings: int
    late_time: datetime | None
    wake_at: datetime | None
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
    above: float | None
    below: float | None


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
    status: Status
    chance_above: float | None = None
    """Only where a threshold is set or asked for."""
    chance_below: float | None = None


@dataclass
class EstimatesReply:
    """What every location would read at a time."""

    network: str
    at: datetime
    locations: list[Estimate]


@dataclass
class Cell:
    """A location at one time. Where `measured` is true, the estimate is its reading."""

    time: datetime
    location: str
    estimate: float | None
    sd: float | None
    low: float | None
    high: float | None
    measured: bool
    chance_above: float | None = None
    chance_below: float | None = None


@dataclass
class SeriesPage:
    """While `next` is not null, send it as `cursor` for more."""

    next: str | None
    series: list[Cell]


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
class MixedSeries:
    """A location whose readings were stored, but may be of more than one sensor or quantity."""

    location: str
    reason: str


@dataclass
class LostTimes:
    """Untimed readings that waited in an MQTT broker, and the span in which they were taken."""

    location: str
    readings: int
    since: datetime | None
    until: datetime
    reason: str = (
        "they waited in the broker, and are stored at the time when the bridge got them; "
        "put a time in the payload to keep it"
    )


@dataclass
class WrongClock:
    """A location whose clock is stuck, reset or ahead, and the stamp that showed it."""

    location: str
    fault: str
    stamped: datetime
    reason: str


@dataclass
class NetworkReply:
    """A network's settings and health."""

    network: str
    settings: dict[str, Any]
    kinds: dict[str, Kind]
    """Of each quantity: as it is set, or else as it was recognised."""
    phase: Phase
    locations: int
    warmed_up: int
    readings: dict[str, int]
    hand_outs: int
    history_since: datetime | None
    rejections: list[Rejection]
    late: list[LateReading]
    mixed_series: list[MixedSeries]
    lost_times: list[LostTimes]
    clock_faults: list[WrongClock]
    unmet_max_age: UnmetMaxAge | None


@dataclass
class Networks:
    """Names in alphabetical order."""

    networks: list[str]


@dataclass
class Updated:
    """How many locations the request named."""

    updated: int
    unmet_max_age: UnmetMaxAge | None = None
    """Only where the request set `max_age_seconds`, and k cannot meet it."""


@dataclass
class Deleted:
    """The name of what was removed."""

    deleted: str


@dataclass
class Removed:
    """How many readings went."""

    deleted: int


@dataclass
class Health:
    """`status` is always "ok"; trouble is a 503."""

    status: str
