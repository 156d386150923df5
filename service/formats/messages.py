"""What every wire format is decoded into, and the settings under which it is read."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from service import limits
from service.values.numbers import reading_value

Position = tuple[float, float]
Tags = tuple[tuple[str, str | None], ...]

RECENT = 1e9
"""September 2001. Read in too fine a unit, today's time falls in January 1970."""
TIME_KEYS = ("time", "timestamp", "ts", "Time", "last_seen")
MEASUREMENT_TAG = "_measurement"
PATH_TAG = "_path"
NAMES_LISTED = 50
_LIST_CHARACTERS = 600
_NO_ANSWER_WORDS = frozenset(["nan", "-nan", "none", "null", "n/a", "unavailable", "unknown"])


@dataclass(slots=True, frozen=True)
class BadItem:
    """Stands in for an item that a wire format could not turn into a reading."""

    reason: str
    location: str | None = None


class Message(Struct):
    """What one device said at one time."""

    location: str | None
    """The format's default."""
    tags: Mapping[str, str | None]
    """Tags or ids. They tell series apart, and `location_key` may name them."""
    fields: dict[str, Any]
    time: float | str | None = None
    measurement: str = ""
    """Tells apart fields of one name, as in InfluxDB."""
    unit: str = ""
    """Of the first field that is read, unless `units` names that."""
    units: dict[str, str] = {}
    aliases: dict[str, list[str]] = {}
    """Other names by which fields may be chosen."""
    context: Mapping[str, Any] = {}
    """What else its payload held, which `location_key` may name too."""
    sensor_ids: dict[str, Tags] = {}
    """Keys of its payload that name a sensor, by the path of the object that they speak for."""
    position: Position | None = None
    plain: bool = False
    """Whether its `value` is the first quantity's, whatever that is called."""


Messages = Iterator[tuple[int, Message | BadItem]]
"""Each with its place in the body, by which a rejection names it."""


class Quantity(NamedTuple):
    """A quantity of the network, as wire formats look for it."""

    name: str = "value"
    fields: tuple[str, ...] = ()
    """What it may be called. With none, it is `value`, or else the only number."""
    unit: str | None = None
    key: str = ""
    """Under which its series are remembered. It outlasts a renaming of the first quantity."""


class WireSettings(NamedTuple):
    """How a network reads messages."""

    location_key: str | None = None
    quantities: tuple[Quantity, ...] = (Quantity(),)
    ignore_tags: tuple[str, ...] = ()

    @property
    def location_tags(self) -> list[str]:
        """Those that `location_key` joins."""
        return [tag.strip() for tag in self.location_key.split(",")] if self.location_key else []


Decoder = Callable[[bytes, WireSettings, float], Messages]
"""Takes a body, the network's settings and the time of arrival."""


def says_no_answer(value: object) -> bool:
    """Whether it is NaN, or a word that devices send in place of a reading that failed."""
    return value.strip().lower() in _NO_ANSWER_WORDS if type(value) is str else value != value


def on_earth(latitude: object, longitude: object) -> Position | None:
    """None unless they are degrees. A GPS without a fix says 0, 0."""
    try:
        lat, lon = reading_value(latitude), reading_value(longitude)
    except ValueError:
        return None
    if lat is None or lon is None or abs(lat) > 90 or abs(lon) > 360 or lat == lon == 0:
        return None
    return lat, lon


def full_name(measurement: str, name: str) -> str:
    """A field, as a setting would name it."""
    return (f"{measurement}.{name}" if measurement else name)[: limits.NAME_CHARACTERS]


def listed(names: Iterable[str]) -> str:
    """Senders' names, short enough for a message."""
    text = ", ".join(sorted(islice(names, NAMES_LISTED))) or "(none)"
    return text if len(text) <= _LIST_CHARACTERS else text[:_LIST_CHARACTERS] + "…"


def several_fields(names: Iterable[str]) -> str:
    """Why none of them was read."""
    return (
        f"several fields are on offer: {listed(names)}; set the network's value_field "
        "to one of them, declare quantities for several, or set its location_key if they are "
        "different locations"
    )
