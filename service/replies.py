"""The JSON replies of the HTTP API. The service writes these types and the client reads them.

The client imports this module, so it must stay quick to import: use the standard library alone.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, get_args


@dataclass(frozen=True)
class _OneOf:
    """Makes the API reference list a field's allowed values, taken from `scheduler.<vocabulary>`.

    The field's type stays `str`, so an old client can read a value that a newer service has added.
    """

    vocabulary: str

    def __get_pydantic_json_schema__(self, *_: object) -> dict[str, Any]:
        import scheduler

        words = getattr(scheduler, self.vocabulary)
        return {"type": "string", "enum": list(get_args(words) or words)}


_Kind = Annotated[str, _OneOf("Kind")]
_Phase = Annotated[str, _OneOf("Phase")]
_Policy = Annotated[str, _OneOf("POLICIES")]
_Reason = Annotated[str, _OneOf("Reason")]
_Status = Annotated[str, _OneOf("Status")]


@dataclass(slots=True)
class Error:
    """`detail` says what went wrong and how to put it right."""

    detail: str


# This repeats the fields of `scheduler.Pick`, because importing the scheduler would load numpy.
@dataclass(slots=True)
class Poll:
    """A location to poll, and the `reason` why it was chosen.

    `score` is the number by which the policy ranked it, `evar` is its entropic value at risk, and
    `age_seconds` is the age of its newest reading. All three are null before its first reading.
    """

    location: str
    score: float | None
    evar: float | None
    reason: _Reason
    age_seconds: float | None


@dataclass(slots=True)
class ScheduleReply:
    """The locations to poll, best first."""

    network: str
    policy: _Policy
    phase: _Phase
    at: datetime
    locations: list[Poll]


@dataclass(slots=True)
class Step:
    """The locations to poll at one time."""

    at: datetime
    locations: list[str]


@dataclass(slots=True)
class PlanReply:
    """The next schedules, one step apart."""

    steps: list[Step]


@dataclass(slots=True)
class Band:
    """A watching node reports as soon as it reads below `low` or above `high`.

    An angle's band runs clockwise from `low` to `high`.
    """

    low: float
    high: float


@dataclass(slots=True)
class WakeReply:
    """When a sleeping node should report next, as a time and as a delay from now.

    Only a location with `watches` gets `bands`, which has a band for each quantity to watch.
    """

    location: str
    wake_at: datetime
    sleep_seconds: int | float
    bands: dict[str, Band] | None = None


@dataclass(slots=True)
class Rejected:
    """A rejected item. `index` is its position in the request, counting from 0."""

    index: int
    reason: str


@dataclass(slots=True)
class Receipt:
    """What happened to the readings in a request. Each is counted in exactly one field.

    A `duplicate` had been received before. A `late` reading is older than the newest one from its
    location, and is still stored. A `rejected` reading is not stored.
    """

    accepted: int
    duplicate: int
    late: int
    rejected: list[Rejected]


@dataclass(slots=True)
class MqttReceipt(Receipt):
    """A receipt that also names the locations that the messages came from."""

    locations: list[str]


@dataclass(slots=True)
class Location:
    """A location's settings, newest reading, learned state and status.

    `value` and `time` are its newest reading. `readings` counts its readings, and `hand_outs`
    counts the polls of it that the service has asked for. `wake_at` is when it is due to wake, if
    it is a sleeping node. `late_time` is set if it answered a poll with a timestamp earlier than
    its first reading, which suggests a wrong clock.

    `mean`, `sd` and `gain_rate` are the `evar-raptor` policy's learned state: the last trusted
    reading, the standard deviation around it, and the rate of information gain in nats a second.
    """

    location: str
    status: _Status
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
    deadband: float | None = None
    heartbeat_seconds: float | None = None
    watches: bool = False
    serviced_at: datetime | None = None


@dataclass(slots=True)
class LocationsReply:
    """The network's locations, in the order in which they were added."""

    locations: list[Location]


@dataclass(slots=True)
class Estimate:
    """What a location would read, with a 90% interval from `low` to `high`.

    The figures are null for a location with neither a reading nor a position. `deadband` and
    `heartbeat_seconds` are the rule by which it reports on change, as set or recognised.

    The chances appear only if a threshold is set, or is given in the query. Those that end in
    `_within` also need `within` or the setting `warn_within_seconds`. They are the chance of being
    beyond the threshold now or at any step of that span, and `crossing_at` says about when.
    `warning` needs the setting, and is null where too little is known.
    """

    location: str
    estimate: float | None
    sd: float | None
    low: float | None
    high: float | None
    age_seconds: float | None
    status: _Status
    deadband: float | None = None
    heartbeat_seconds: float | None = None
    chance_above: float | None = None
    chance_below: float | None = None
    chance_above_within: float | None = None
    chance_below_within: float | None = None
    crossing_at: datetime | None = None
    warning: bool | None = None


@dataclass(slots=True)
class EstimatesReply:
    """What every location would read at one time."""

    network: str
    at: datetime
    locations: list[Estimate]


@dataclass(slots=True)
class Cell:
    """The estimate for one location at one time. If `measured` is true, it is an actual reading."""

    time: datetime
    location: str
    estimate: float | None
    sd: float | None
    low: float | None
    high: float | None
    measured: bool
    chance_above: float | None = None
    chance_below: float | None = None


@dataclass(slots=True)
class SeriesPage:
    """One page of a series. If `next` is not null, send it as `cursor` to get the next page."""

    next: str | None
    series: list[Cell]


@dataclass(slots=True)
class PointEstimate:
    """What a sensor at a point of a map would read. The fields are those of `Estimate`."""

    estimate: float | None
    sd: float | None
    low: float | None
    high: float | None
    chance_above: float | None = None
    chance_below: float | None = None
    chance_above_within: float | None = None
    chance_below_within: float | None = None


@dataclass(slots=True)
class Point:
    """A GeoJSON point. Its `coordinates` are longitude and latitude, or x and y on a floor plan."""

    type: Literal["Point"]
    coordinates: tuple[float, float]


@dataclass(slots=True)
class Feature:
    """A point of a map, and the estimate there."""

    type: Literal["Feature"]
    geometry: Point
    properties: PointEstimate


@dataclass(slots=True)
class MapReply:
    """Estimates on a grid over the network, as a GeoJSON feature collection (RFC 7946).

    The points are the middles of `rows` by `columns` cells, row by row from the south-west. `bbox`
    is the grid's west, south, east and north edge. With no positions there is no grid or `bbox`.
    """

    type: Literal["FeatureCollection"]
    network: str
    at: datetime
    rows: int
    columns: int
    features: list[Feature]
    bbox: tuple[float, float, float, float] | None = None


@dataclass(slots=True)
class Shift:
    """A lasting change of one location against the others.

    `kind` is "step" or "drift". `size` is its present size, in the unit of the readings.
    """

    location: str
    quantity: str
    kind: str
    since: datetime
    size: float


@dataclass(slots=True)
class ShiftsReply:
    """The shifts that the readings show. A location has at most one in each quantity."""

    shifts: list[Shift]


@dataclass(slots=True)
class Observation:
    """A stored reading."""

    time: datetime
    location: str
    value: float


@dataclass(slots=True)
class HistoryPage:
    """Readings, oldest first. If `next` is not null, send it as `cursor` to get the next page."""

    next: str | None
    observations: list[Observation]


@dataclass(slots=True)
class RecentRejection:
    """An item that was rejected. `time` is when it arrived."""

    time: datetime
    location: str | None
    reason: str


@dataclass(slots=True)
class LateReading:
    """A reading that arrived after a newer one from the same location.

    `stamped` is the reading's own timestamp, and `time` is when it arrived.
    """

    time: datetime
    location: str
    stamped: datetime


@dataclass(slots=True)
class MixedSeries:
    """A location whose stored readings may come from more than one sensor or quantity."""

    location: str
    reason: str


@dataclass(slots=True)
class LostTimes:
    """A location's readings that had no timestamp and were delayed in an MQTT broker.

    They were taken at unknown times between `since` and `until`. `readings` is how many there are.
    """

    location: str
    readings: int
    since: datetime | None
    until: datetime
    reason: str = (
        "they waited in the broker, and are stored at the time when the bridge got them; "
        "put a time in the payload to keep each reading's true time"
    )


@dataclass(slots=True)
class WrongClock:
    """A location whose clock is stuck, reset or ahead. `stamped` is the faulty timestamp."""

    location: str
    fault: str
    stamped: datetime
    reason: str


@dataclass(slots=True)
class MaxAgeShortfall:
    """A warning that `k` polls per step cannot meet every location's `max_age_seconds`.

    `locations` counts the locations with that setting. `k_needed` is a k that would be enough, or
    null if no k would be.
    """

    locations: int
    k: int
    k_needed: int | None
    reason: str


@dataclass(slots=True)
class NetworkReply:
    """A network's settings, counters and recent problems.

    `warmed_up` counts the enabled locations that have finished their warm-up. `readings` counts the
    readings received, by outcome. `hand_outs` counts the polls that the service has asked for.
    `history_since` is how far back the stored readings go.
    """

    network: str
    settings: dict[str, Any]
    kinds: dict[str, _Kind]
    """Whether each quantity is a level, an angle or a total: as set, or else as detected."""
    phase: _Phase
    locations: int
    warmed_up: int
    readings: dict[str, int]
    hand_outs: int
    history_since: datetime | None
    rejections: list[RecentRejection]
    late: list[LateReading]
    mixed_series: list[MixedSeries]
    lost_times: list[LostTimes]
    clock_faults: list[WrongClock]
    unmet_max_age: MaxAgeShortfall | None


@dataclass(slots=True)
class NetworksReply:
    """The networks' names, in alphabetical order."""

    networks: list[str]


@dataclass(slots=True)
class Updated:
    """How many locations were added or updated."""

    updated: int
    unmet_max_age: MaxAgeShortfall | None = None
    """Present only if the request set a `max_age_seconds` that k cannot meet."""


@dataclass(slots=True)
class Deleted:
    """The name or id of what was deleted."""

    deleted: str


@dataclass(slots=True)
class Removed:
    """How many readings were removed."""

    deleted: int
