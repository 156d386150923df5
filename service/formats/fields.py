"""Picks the location and the values out of each message."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct

from service import limits
from service.formats.messages import (
    MEASUREMENT_TAG,
    NAMES_LISTED,
    PATH_TAG,
    TIME_KEYS,
    BadItem,
    Message,
    Messages,
    Position,
    Tags,
    WantedQuantity,
    WireSettings,
    full_name,
    listed,
    on_earth,
    says_no_answer,
    several_fields,
)
from service.formats.sensor_ids import enclosing
from service.values.names import location_name
from service.values.numbers import is_plain_number

_COORDINATES = (("lat", "lon"), ("latitude", "longitude"))
_NO_READINGS = frozenset([*TIME_KEYS, *_COORDINATES[0], *_COORDINATES[1]])


class _Candidates(NamedTuple):
    """The fields of a message that could hold one quantity. More than one is ambiguous."""

    number: int
    """The quantity's index in the settings."""
    names: list[str]
    last_part: str = ""
    """The wanted name, if it matched only the end: `Temperature` for `AM2301.Temperature`."""


class Origin(NamedTuple):
    """Where a value came from: its field, unit and tags.

    It is stored as an array, so the order of these attributes must not change.
    """

    measurement: str
    name: str
    unit: str
    tags: Tags
    path: str = ""
    """If only the end of the field's name matched, the start: `AM2301.` in `AM2301.Temperature`."""
    sensor_ids: Tags = ()
    """Keys in the payload that identify the sensor, with their values."""

    @property
    def field(self) -> str:
        """The field's full name, such as `air.temp`."""
        return full_name(self.measurement, self.name)


class ItemBatch(Struct):
    """The readings found in one body, as items for `ingest`."""

    items: list[dict[str, Any] | BadItem] = []
    body_indexes: list[int] = []
    """For each item, the index of the line or record that it came from."""
    positions: dict[str, Position] = {}
    origins: dict[tuple[int, str, Origin], list[int]] = {}
    """The indexes of the items, keyed by the quantity's index, the location and the origin."""
    undecided: dict[tuple[int, str], list[str]] = {}
    """Where several fields could be the value, their names, by quantity index and location."""


def choose_fields(
    messages: Messages, settings: WireSettings, independent: bool = False
) -> ItemBatch:
    """Make an item from each message that holds a reading.

    A message with none of the wanted fields is skipped, since senders often include unrelated
    measurements. But if every message is skipped, a setting may be mistyped, so the first is
    rejected with an explanation. With `independent`, each record in the body is a separate
    delivery, as MQTT messages are, and each record that yields no item is rejected.
    """
    origins: defaultdict[tuple[int, str, Origin], list[int]] = defaultdict(list)
    batch = ItemBatch(origins=origins)
    items, body_indexes = batch.items, batch.body_indexes
    quantities, ignored = settings.quantities, settings.ignore_tags
    reserved, single = _reserved_names(settings), len(quantities) == 1
    # A key such as `meter` usually identifies the sensor, but not if a quantity is read from it.
    not_ids = frozenset(ignored).union(*(each.fields for each in quantities))
    # Most messages have a field with exactly the wanted name, and need no search.
    usual = quantities[0].fields[0] if quantities[0].fields else "value"
    found_usual = [_Candidates(0, [usual])]
    skipped: dict[int, Message] = {}
    for index, message in messages:
        if isinstance(message, BadItem):
            items.append(message)
            body_indexes.append(index)
            continue
        is_usual = single and usual in message.fields and not message.aliases
        found = found_usual if is_usual else _find_candidates(message, quantities, reserved)
        if not found:
            if independent or not skipped:
                skipped.setdefault(index, message)
            continue
        tags = tuple(message.tags.items())
        if ignored:
            tags = tuple(tag for tag in tags if tag[0] not in ignored)
        for location, offers in _by_location(message, settings, found):
            body_indexes.append(index)
            if isinstance(location, BadItem):
                items.append(location)
                continue
            measurement, unit = message.measurement, message.unit
            if measurement == location or MEASUREMENT_TAG in ignored:
                measurement = ""
            values = {}
            value: Any
            for number, names, last_part in offers:
                if len(names) > 1:
                    offered = _full_names(message, names)
                    batch.undecided[number, location] = offered
                    value = BadItem(several_fields(offered), location)
                else:
                    name, value = names[0], message.fields[names[0]]
                    own_unit = "" if "unit" in ignored else message.units.get(name, unit)
                    path = _path(message, name, last_part, settings) if last_part else ""
                    ids = _sensor_ids(message, name, not_ids) if message.sensor_ids else ()
                    origin = Origin(measurement, last_part or name, own_unit, tags, path, ids)
                    indexes = origins[number, location, origin]
                    if not indexes and (position := message.position or _position(message)):
                        batch.positions.setdefault(location, position)
                    indexes.append(len(items))
                    if says_no_answer(value):
                        value = None
                values[quantities[number].name], unit = value, ""
            if not single:
                items.append({"location": location, "values": values, "time": message.time})
            elif isinstance(value, BadItem):
                items.append(value)
            else:
                items.append({"location": location, "value": value, "time": message.time})

    if skipped and (independent or not items):
        for index in sorted(skipped.keys() - set(body_indexes)):
            body_indexes.append(index)
            items.append(_nothing_to_read(skipped[index], quantities))
    return batch


@lru_cache(1024)
def _reserved_names(settings: WireSettings) -> frozenset[str]:
    """Fields never chosen by default: times, positions, and those that the settings name."""
    fields = (name for quantity in settings.quantities for name in quantity.fields)
    return _NO_READINGS.union(fields, settings.location_tags)


def _find_candidates(
    message: Message, quantities: tuple[WantedQuantity, ...], reserved: frozenset[str]
) -> list[_Candidates]:
    found = []
    for number, quantity in enumerate(quantities):
        names: list[str] = []
        if not quantity.fields or (message.plain and not number):
            names = _default_fields(message, reserved)
        for chosen in quantity.fields:
            names = names or _named_fields(message, chosen, reserved)
        if names:
            found.append(_Candidates(number, names))
        else:
            found += _by_last_part(message, number, quantity, reserved)
    return found


def _named_fields(message: Message, chosen: str, reserved: frozenset[str]) -> list[str]:
    if chosen == "value" and message.measurement in reserved - {"value"}:
        return []  # in `battery value=3.6`, the value belongs to the quantity `battery`
    for name in (chosen, chosen.removeprefix(message.measurement + ".")):
        if name in message.aliases:
            return message.aliases[name]
        if name in message.fields:
            return [name]
    return _default_fields(message, reserved) if chosen == message.measurement else []


def _by_last_part(
    message: Message, number: int, quantity: WantedQuantity, reserved: frozenset[str]
) -> list[_Candidates]:
    """Match a wanted `Temperature` to `AM2301.Temperature`, unless a setting names that field."""
    for chosen in quantity.fields:
        ending = f".{chosen}"
        if names := [it for it in message.fields if it.endswith(ending) and it not in reserved]:
            return [_Candidates(number, names, chosen)]
    return []


def _default_fields(message: Message, reserved: frozenset[str]) -> list[str]:
    """The candidates when no setting names a field: `value`, or else the numeric fields."""
    if "value" in message.fields:
        return message.aliases.get("value") or ["value"]
    fields = message.fields.items()
    numeric = [name for name, value in fields if _is_numeric(value) and name not in reserved]
    return numeric or [name for name, it in fields if says_no_answer(it) and name not in reserved]


def _is_numeric(value: object) -> bool:
    # Null and "21.5" count. Otherwise {"temp": null, "volts": 3.6} would be read as 3.6.
    return (
        value is None
        or type(value) in (float, int)
        or (type(value) is str and is_plain_number(value))
    )


def _by_location(
    message: Message, settings: WireSettings, found: list[_Candidates]
) -> list[tuple[str | BadItem, list[_Candidates]]]:
    """Group the candidates by location.

    One message can cover several locations. For example, `location_key` may be `Id`, and the
    payload may have a different `Id` beside each value.
    """
    key = settings.location_key
    name = message.location if key is None else message.tags.get(key)
    if type(name) is str and 0 < len(name) <= limits.NAME_CHARACTERS:
        return [(name, found)]
    located: defaultdict[str | BadItem, dict[int, _Candidates]] = defaultdict(dict)
    for offer in found:
        for name in offer.names:
            offers = located[_location(message, settings, name)]
            offers.setdefault(offer.number, offer._replace(names=[])).names.append(name)
    return [(location, list(offers.values())) for location, offers in located.items()]


def _location(message: Message, settings: WireSettings, field: str) -> str | BadItem:
    key, tags = settings.location_key, message.tags

    def part(tag: str) -> Any:
        for given in tags, message.fields, message.context:
            if tag in given:
                return given[tag]
        return message.fields.get(_holder(message, field, tag) + tag)

    if (name := message.location if key is None else part(key)) is not None or key is None:
        parts = [name]
    else:
        parts = [part(each) for each in settings.location_tags]
    if parts[0] is None:
        return BadItem(
            f"there is no tag or id {key or 'location'!r} to name the location; add it, or set "
            f"the network's location_key to one of: {listed(tags)}"
        )
    try:
        return location_name("/".join(location_name(it) for it in parts if it is not None))
    except ValueError as error:
        return BadItem(str(error))


def _holder(message: Message, field: str, key: str) -> str:
    """The path of the innermost object that holds both the field and the key."""
    return next((path for path in enclosing(field) if path + key in message.fields), "")


def _path(message: Message, field: str, last_part: str, settings: WireSettings) -> str:
    """The field's `Origin.path`, leaving out the path of the object that names the location.

    Tasmota renumbers its probes, so the probe with a given `Id` may move from `DS18B20-1` to
    `DS18B20-2`. That must not look like a change of sensor.
    """
    if PATH_TAG in settings.ignore_tags:
        return ""
    start = max((len(_holder(message, field, key)) for key in settings.location_tags), default=0)
    return field.removesuffix(last_part)[start:]


def _sensor_ids(message: Message, field: str, not_ids: frozenset[str]) -> Tags:
    """The sensor ids in all the objects that enclose the field."""
    found = [
        (key, value)
        for path in enclosing(field)
        for key, value in message.sensor_ids.get(path, ())
        if key not in not_ids and path + key != field
    ]
    return tuple(found)


def _position(message: Message) -> Position | None:
    for given in (message.tags, message.fields):
        for lat, lon in _COORDINATES:
            if lat in given and (position := on_earth(given[lat], given.get(lon))):
                return position
    return None


def _full_names(message: Message, names: Iterable[str]) -> list[str]:
    return [full_name(message.measurement, name) for name in islice(names, NAMES_LISTED)]


def _nothing_to_read(message: Message, quantities: tuple[WantedQuantity, ...]) -> BadItem:
    # Give the rejection no location. Otherwise a device's status message would count as a failed
    # reading of that location.
    sender = f" from {message.location[: limits.NAME_CHARACTERS]!r}" if message.location else ""
    wanted = listed(repr(name) for quantity in quantities for name in quantity.fields)
    lacking = f"field {wanted}" if quantities[0].fields else "numeric field"
    return BadItem(
        f"the message{sender} has no {lacking}, only: "
        f"{listed(_full_names(message, message.fields))}; "
        "send one, or change the network's value_field (or a quantity's field)"
    )
