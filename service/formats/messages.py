"""What every wire format is decoded into, and which of a message's parts make a reading."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from service import limits
from service.errors import TooLarge
from service.values import is_plain_number, location_name, reading_value

Position = tuple[float, float]

_COORDINATES = (("lat", "lon"), ("latitude", "longitude"))
_COORDINATE_NAMES = frozenset(name for pair in _COORDINATES for name in pair)
_NAMES_LISTED = 50
_LIST_CHARACTERS = 600


@dataclass(slots=True)
class BadItem:
    """Stands in for an item that a wire format could not turn into a reading."""

    reason: str
    location: str | None = None


@dataclass(slots=True)
class Message:
    """What one device said at one time.

    `location` is the format's default, and `ids` are what `location_key` may name instead.
    `kind` tells apart fields of one name, as an InfluxDB measurement does.
    """

    location: str | None
    ids: Mapping[str, Any]
    fields: Mapping[str, Any]
    time: float | str | None = None
    kind: str = ""
    position: Position | None = None


Messages = Iterator[tuple[int, Message | BadItem]]
"""Each with its place in the body, by which a rejection names it."""


@dataclass(slots=True)
class Settings:
    """A network's wire settings, and the field that each location was first read from."""

    location_key: str | None = None
    value_field: str | None = None
    inferred: Mapping[str, str] = field(default_factory=dict)


Decoder = Callable[[bytes, Settings, float], Messages]
"""Takes a body, the network's settings and the time of arrival."""


@dataclass(slots=True)
class Batch:
    """Items for `ingest`, their places in the body, and what else it told of their locations."""

    items: list[dict[str, Any] | BadItem] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    inferred: dict[str, str] = field(default_factory=dict)
    positions: dict[str, Position] = field(default_factory=dict)


def check_count(count: int, noun: str) -> None:
    """Refuses a body with too many parts, before any work is spent on them."""
    if count > limits.READINGS_PER_REQUEST:
        raise TooLarge(
            f"{count:,} {noun} are over the limit of {limits.READINGS_PER_REQUEST:,} "
            "in a request; split it"
        )


def choose(messages: Messages, settings: Settings) -> Batch:
    """A reading from each message that holds one. A location never gets two quantities."""
    batch = Batch()
    items, places = batch.items, batch.places
    key = settings.location_key
    sources: dict[str, str] = {}
    rivals: dict[str, dict[str, None]] = {}
    passed_over: tuple[int, Message] | None = None
    for place, message in messages:
        if isinstance(message, BadItem):
            items.append(message)
        elif not (names := _candidates(message, settings)):
            passed_over = passed_over or (place, message)
            continue
        elif isinstance(location := _location(message, key), BadItem):
            items.append(location)
        else:
            source = _full_name(message, names[0])
            if location not in sources:
                sources[location] = source
                if position := message.position or _position(message):
                    batch.positions[location] = position
            if len(names) > 1 or source != sources[location]:
                offered = rivals.setdefault(location, {sources[location]: None})
                offered.update(dict.fromkeys(_full_names(message, names)))
            value = message.fields[names[0]]
            items.append({"location": location, "value": value, "time": message.time})
        places.append(place)

    if settings.value_field is None:
        for location, source in sources.items():
            if location in rivals:
                continue
            if (earlier := settings.inferred.get(location)) is None:
                batch.inferred[location] = source
            elif earlier != source:
                rivals[location] = dict.fromkeys([earlier, source])
    if rivals:
        _reject_rivals(batch, rivals)
    # Beside readings, other measurements are normal. Alone, they may mean a mistyped setting.
    if passed_over and not items:
        places.append(passed_over[0])
        items.append(_nothing_to_read(passed_over[1], settings.value_field))
    return batch


def _candidates(message: Message, settings: Settings) -> list[str]:
    fields, chosen = message.fields, settings.value_field
    if chosen is not None:
        if chosen in fields:
            return [chosen]
        if chosen != message.kind:
            name = chosen.removeprefix(message.kind + ".")
            return [name] if name in fields else []
    if "value" in fields:
        return ["value"]
    return [
        name
        for name, value in fields.items()
        if _is_numeric(value) and name not in _COORDINATE_NAMES and name != settings.location_key
    ]


def _is_numeric(value: object) -> bool:
    # Null and "21.5" count, or the battery voltage beside them would pass for the only number.
    return (
        value is None
        or type(value) in (float, int)
        or (type(value) is str and is_plain_number(value))
    )


def _location(message: Message, key: str | None) -> str | BadItem:
    name = message.location if key is None else message.ids.get(key, message.fields.get(key))
    if type(name) is str and 0 < len(name) <= limits.NAME_CHARACTERS:
        return name
    if name is None:
        return BadItem(
            f"there is no tag or id {key or 'location'!r} to name the location; add it, or set "
            f"the network's location_key to one of: {_listed(message.ids)}"
        )
    try:
        return location_name(name)
    except ValueError as error:
        return BadItem(str(error))


def _position(message: Message) -> Position | None:
    for given in (message.ids, message.fields):
        for lat, lon in _COORDINATES:
            if lat in given and (position := on_earth(given[lat], given.get(lon))):
                return position
    return None


def on_earth(latitude: object, longitude: object) -> Position | None:
    """None unless they are degrees. A GPS without a fix says 0, 0."""
    try:
        lat, lon = reading_value(latitude), reading_value(longitude)
    except ValueError:
        return None
    if lat is None or lon is None or abs(lat) > 90 or abs(lon) > 360 or lat == lon == 0:
        return None
    return lat, lon


def _full_name(message: Message, name: str) -> str:
    return (f"{message.kind}.{name}" if message.kind else name)[: limits.NAME_CHARACTERS]


def _full_names(message: Message, names: Iterable[str]) -> list[str]:
    return [_full_name(message, name) for name in islice(names, _NAMES_LISTED)]


def _listed(names: Iterable[str]) -> str:
    text = ", ".join(sorted(islice(names, _NAMES_LISTED))) or "(none)"
    return text if len(text) <= _LIST_CHARACTERS else text[:_LIST_CHARACTERS] + "…"


def _reject_rivals(batch: Batch, rivals: dict[str, dict[str, None]]) -> None:
    refusals = {
        location: BadItem(
            f"several fields are on offer: {_listed(offered)}; set the network's value_field "
            "to one of them, or its location_key if they are different locations",
            location,
        )
        for location, offered in rivals.items()
    }
    for location in rivals:
        batch.positions.pop(location, None)
    for index, item in enumerate(batch.items):
        if isinstance(item, dict):
            batch.items[index] = refusals.get(item["location"], item)


def _nothing_to_read(message: Message, value_field: str | None) -> BadItem:
    # It names no location: a status message is not a failed answer to a poll.
    sender = f" from {message.location[: limits.NAME_CHARACTERS]!r}" if message.location else ""
    lacking = "numeric field" if value_field is None else f"field {value_field!r}"
    return BadItem(
        f"the message{sender} has no {lacking}, only: "
        f"{_listed(_full_names(message, message.fields))}; "
        "send one, or change the network's value_field"
    )
