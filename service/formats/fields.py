"""Which of a message's parts make a reading."""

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
    Quantity,
    Tags,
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


class _Offer(NamedTuple):
    """The fields of a message that could be a quantity's."""

    number: int
    names: list[str]
    last_part: str = ""
    """What they were found by, if that was not their whole name."""


class Origin(NamedTuple):
    """Where a value came from."""

    measurement: str
    name: str
    unit: str
    tags: Tags
    path: str = ""
    """What came before `name`, for a field that was chosen by its last part."""
    sensor_ids: Tags = ()
    """What the payload itself said of the sensor."""

    @property
    def field(self) -> str:
        """As a setting would name it."""
        return full_name(self.measurement, self.name)


class Batch(Struct):
    """Items for `ingest`, their places in the body, and what else it told of their locations."""

    items: list[dict[str, Any] | BadItem] = []
    body_indexes: list[int] = []
    positions: dict[str, Position] = {}
    series: dict[tuple[int, str, Origin], list[int]] = {}
    """The items of each quantity (by number), location and origin."""
    undecided: dict[tuple[int, str], list[str]] = {}
    """The fields of messages that offered several for a quantity and a location."""


def choose_fields(messages: Messages, settings: WireSettings, separate: bool = False) -> Batch:
    """An item from each message that holds a reading.

    Beside readings, messages with other fields are normal. Alone in the body, or in their place
    if places are `separate` payloads, they may mean a mistyped setting, and are rejected.
    """
    series: defaultdict[tuple[int, str, Origin], list[int]] = defaultdict(list)
    batch = Batch(series=series)
    items, places = batch.items, batch.body_indexes
    quantities, ignored = settings.quantities, settings.ignore_tags
    claimed, single = _claimed(settings), len(quantities) == 1
    # A key such as `meter` may be a reading, and is then no id.
    no_ids = frozenset(ignored).union(*(each.fields for each in quantities))
    # Most messages hold just what is asked for, and are spared the search.
    usual = quantities[0].fields[0] if quantities[0].fields else "value"
    found_usual = [_Offer(0, [usual])]
    passed_over: dict[int, Message] = {}
    for place, message in messages:
        if isinstance(message, BadItem):
            items.append(message)
            places.append(place)
            continue
        is_usual = single and usual in message.fields and not message.aliases
        if not (found := found_usual if is_usual else _found(message, quantities, claimed)):
            if separate or not passed_over:
                passed_over.setdefault(place, message)
            continue
        tags = tuple(message.tags.items())
        if ignored:
            tags = tuple(tag for tag in tags if tag[0] not in ignored)
        for location, offers in _by_location(message, settings, found):
            places.append(place)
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
                    ids = _sensor_ids(message, name, no_ids) if message.sensor_ids else ()
                    origin = Origin(measurement, last_part or name, own_unit, tags, path, ids)
                    indexes = series[number, location, origin]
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

    if passed_over and (separate or not items):
        for place in sorted(passed_over.keys() - set(places)):
            places.append(place)
            items.append(_nothing_to_read(passed_over[place], quantities))
    return batch


@lru_cache(1024)
def _claimed(settings: WireSettings) -> frozenset[str]:
    """Names that are never "the only number"."""
    fields = (name for quantity in settings.quantities for name in quantity.fields)
    return _NO_READINGS.union(fields, settings.location_tags)


def _found(
    message: Message, quantities: tuple[Quantity, ...], claimed: frozenset[str]
) -> list[_Offer]:
    found = []
    for number, quantity in enumerate(quantities):
        names: list[str] = []
        if not quantity.fields or (message.plain and not number):
            names = _default_fields(message, claimed)
        for chosen in quantity.fields:
            names = names or _named_fields(message, chosen, claimed)
        if names:
            found.append(_Offer(number, names))
        else:
            found += _by_last_part(message, number, quantity, claimed)
    return found


def _named_fields(message: Message, chosen: str, claimed: frozenset[str]) -> list[str]:
    if chosen == "value" and message.measurement in claimed - {"value"}:
        return []  # it is another quantity's
    for name in (chosen, chosen.removeprefix(message.measurement + ".")):
        if name in message.aliases:
            return message.aliases[name]
        if name in message.fields:
            return [name]
    return _default_fields(message, claimed) if chosen == message.measurement else []


def _by_last_part(
    message: Message, number: int, quantity: Quantity, claimed: frozenset[str]
) -> list[_Offer]:
    """`Temperature` finds `AM2301.Temperature`, unless another quantity names that in full."""
    for chosen in quantity.fields:
        ending = f".{chosen}"
        if names := [it for it in message.fields if it.endswith(ending) and it not in claimed]:
            return [_Offer(number, names, chosen)]
    return []


def _default_fields(message: Message, claimed: frozenset[str]) -> list[str]:
    if "value" in message.fields:
        return message.aliases.get("value") or ["value"]
    fields = message.fields.items()
    numeric = [name for name, value in fields if _is_numeric(value) and name not in claimed]
    return numeric or [name for name, it in fields if says_no_answer(it) and name not in claimed]


def _is_numeric(value: object) -> bool:
    # Null and "21.5" count, or the battery voltage beside them would pass for the only number.
    return (
        value is None
        or type(value) in (float, int)
        or (type(value) is str and is_plain_number(value))
    )


def _by_location(
    message: Message, settings: WireSettings, found: list[_Offer]
) -> list[tuple[str | BadItem, list[_Offer]]]:
    """A message is of several locations if `location_key` names a key beside each of its values."""
    key = settings.location_key
    name = message.location if key is None else message.tags.get(key)
    if type(name) is str and 0 < len(name) <= limits.NAME_CHARACTERS:
        return [(name, found)]
    located: defaultdict[str | BadItem, dict[int, _Offer]] = defaultdict(dict)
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
    """It starts at the object that names the location, since Tasmota renumbers its probes."""
    if PATH_TAG in settings.ignore_tags:
        return ""
    start = max((len(_holder(message, field, key)) for key in settings.location_tags), default=0)
    return field.removesuffix(last_part)[start:]


def _sensor_ids(message: Message, field: str, no_ids: frozenset[str]) -> Tags:
    """Those of the objects that hold the field."""
    found = [
        (key, value)
        for path in enclosing(field)
        for key, value in message.sensor_ids.get(path, ())
        if key not in no_ids and path + key != field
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


def _nothing_to_read(message: Message, quantities: tuple[Quantity, ...]) -> BadItem:
    # It names no location: a status message is not a failed answer to a poll.
    sender = f" from {message.location[: limits.NAME_CHARACTERS]!r}" if message.location else ""
    wanted = listed(repr(name) for quantity in quantities for name in quantity.fields)
    lacking = f"field {wanted}" if quantities[0].fields else "numeric field"
    return BadItem(
        f"the message{sender} has no {lacking}, only: "
        f"{listed(_full_names(message, message.fields))}; "
        "send one, or change the network's value_field (or a quantity's field)"
    )
