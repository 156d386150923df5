"""The messages that every wire format is decoded into, and the settings that guide decoding."""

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
"""September 2001. An earlier time suggests an unset clock, or seconds read as milliseconds."""
TIME_KEYS = ("time", "timestamp", "ts", "Time", "last_seen")
MEASUREMENT_TAG = "_measurement"
PATH_TAG = "_path"
NAMES_LISTED = 50
_LIST_CHARACTERS = 600
_NO_ANSWER_WORDS = frozenset(["nan", "-nan", "none", "null", "n/a", "unavailable", "unknown"])


@dataclass(slots=True, frozen=True)
class BadItem:
    """A placeholder for an unusable part of a body. It is later rejected with this `reason`."""

    reason: str
    location: str | None = None


class Message(Struct):
    """The fields that one device sent for one time."""

    location: str | None
    """The location's default name. The network's `location_key` setting overrides it."""
    tags: Mapping[str, str | None]
    """Tags or device ids. They distinguish sensors, and `location_key` may refer to them."""
    fields: dict[str, Any]
    time: float | str | None = None
    measurement: str = ""
    """The group that the fields belong to, as in InfluxDB: `air.temp` is not `soil.temp`."""
    unit: str = ""
    """The message's unit. It applies to the first field read, unless `units` has that field."""
    units: dict[str, str] = {}
    aliases: dict[str, list[str]] = {}
    """Alternative names by which settings may refer to fields, each with the fields it matches."""
    context: Mapping[str, Any] = {}
    """Values from the enclosing payload, which `location_key` may also refer to."""
    sensor_ids: dict[str, Tags] = {}
    """The payload's keys that identify a sensor, by the path of the object that they describe."""
    position: Position | None = None
    plain: bool = False
    """Whether the field `value` is read as the first quantity, whatever that quantity is called."""


Messages = Iterator[tuple[int, Message | BadItem]]
"""Decoded messages, each with the index of its line or record, for reporting rejections."""


class WantedQuantity(NamedTuple):
    """One of the network's quantities, and how to find it in a message."""

    name: str = "value"
    fields: tuple[str, ...] = ()
    """The fields to read it from. If empty, read `value`, or else the only numeric field."""
    unit: str | None = None
    key: str = ""
    """The quantity's key in `OriginRegister`. It is normally the name of the quantity's field.

    The first quantity's key is "" if no field is set for it, so that renaming it keeps the key.
    """


class WireSettings(NamedTuple):
    """The network's settings that say how to read messages."""

    location_key: str | None = None
    quantities: tuple[WantedQuantity, ...] = (WantedQuantity(),)
    ignore_tags: tuple[str, ...] = ()

    @property
    def location_tags(self) -> list[str]:
        """The names in `location_key`: "site,depth" gives ["site", "depth"]."""
        return [tag.strip() for tag in self.location_key.split(",")] if self.location_key else []


Decoder = Callable[[bytes, WireSettings, float], Messages]
"""A decoder takes a body, the network's settings and the time of arrival."""


def says_no_answer(value: object) -> bool:
    """Whether the value is NaN, or a word such as "unavailable" that marks a failed reading."""
    return value.strip().lower() in _NO_ANSWER_WORDS if type(value) is str else value != value


def on_earth(latitude: object, longitude: object) -> Position | None:
    """Parse a position in degrees. None if it is invalid, or (0, 0) as from a GPS with no fix."""
    try:
        lat, lon = reading_value(latitude), reading_value(longitude)
    except ValueError:
        return None
    if lat is None or lon is None or abs(lat) > 90 or abs(lon) > 360 or lat == lon == 0:
        return None
    return lat, lon


def full_name(measurement: str, name: str) -> str:
    """A field's name with its measurement, such as `air.temp`, as a setting may give it."""
    return (f"{measurement}.{name}" if measurement else name)[: limits.NAME_CHARACTERS]


def listed(names: Iterable[str]) -> str:
    """List names that a sender chose, shortened to fit in an error message."""
    text = ", ".join(sorted(islice(names, NAMES_LISTED))) or "(none)"
    return text if len(text) <= _LIST_CHARACTERS else text[:_LIST_CHARACTERS] + "…"


def several_fields(names: Iterable[str]) -> str:
    """The reason for rejecting a message when several of its fields could be the value."""
    return (
        f"several fields could be the value: {listed(names)}; set the network's value_field "
        "to one of them, declare a quantity for each, or set location_key if they are "
        "different locations"
    )
