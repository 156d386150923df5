"""Decodes SenML JSON (RFC 8428). The base name `bn` is the device, and `n` is the quantity."""

from typing import Any

from service import limits
from service.errors import Unusable, check_count, quoted
from service.formats import json
from service.formats.messages import BadItem, Message, Messages, WireSettings, on_earth
from service.values.numbers import reading_value

RELATIVE_BELOW = 2**28
"""A time below this is relative to now (section 4.5.3)."""

_VERSIONS = (*range(1, 11), 26)
"""The supported versions. 26 is version 10 plus the secondary units of RFC 8798 (see RFC 9100)."""
_BASES = {"bn": "", "bt": 0, "bu": "", "bv": None, "bs": 0, "bver": 10}
_PLAIN_LABELS = frozenset(("n", "t", "u", "v"))
_SEPARATORS = ":/"
_NUMBERS = (float, int)
_HUGE = 1e307


def decode(data: bytes, settings: WireSettings, now: float) -> Messages:
    """Make a message of each record with a value. A base field applies until it is replaced."""
    pack = json.parse(data)
    if type(pack) is not list:
        raise Unusable('a SenML pack is an array of records, such as [{"n": "dock", "v": 4.5}]')
    check_count(len(pack), "records")
    base: dict[str, Any] = _BASES.copy()
    decoded: list[tuple[int, Message | BadItem]] = []
    coordinates: dict[str | None, dict[str, Any]] = {}
    endings = tuple(
        mark + name for each in settings.quantities for name in each.fields for mark in _SEPARATORS
    )
    for index, record in enumerate(pack):
        if type(record) is not dict:
            decoded.append((index, BadItem(f'{quoted(record)} is not a record; send {{"n", "v"}}')))
            continue
        if not _PLAIN_LABELS.issuperset(record):
            base.update((label, record[label]) for label in _BASES if label in record)
            if reason := _not_understood(record, base["bver"]):
                return iter([(index, BadItem(f"none of the pack was used: {reason}"))])
        try:
            message = _resolved(record, base, settings, endings, now)
        except ValueError as error:
            decoded.append((index, BadItem(str(error))))
            continue
        if message is None:
            continue
        if "lat" in message.fields or "lon" in message.fields:
            coordinates.setdefault(message.location, {}).update(message.fields)
        else:
            decoded.append((index, message))
    if coordinates:
        positions = {name: on_earth(c.get("lat"), c.get("lon")) for name, c in coordinates.items()}
        for _, each in decoded:
            if isinstance(each, Message):
                each.position = positions.get(each.location)
    return iter(decoded)


def _not_understood(record: dict[str, Any], version: object) -> str | None:
    """Why the whole pack must be refused, if it must: an unknown version or label (section 4.4)."""
    if version not in _VERSIONS:
        return f"SenML version {quoted(version)} is not known; send version 10"
    for label in record:
        if label.endswith("_"):
            return (
                f"the label {quoted(label)} is a mandatory extension that is unsupported; omit it"
            )
    return None


def _resolved(
    record: dict[str, Any],
    base: dict[str, Any],
    settings: WireSettings,
    endings: tuple[str, ...],
    now: float,
) -> Message | None:
    """Apply the base fields to a record. None if the record only sets base fields."""
    stem, leaf, unit = base["bn"], record.get("n", ""), record.get("u", base["bu"])
    if not (type(stem) is str and type(leaf) is str and type(unit) is str):
        raise ValueError("a name or unit is not text; put bn, n, bu and u in quotes")
    if not 0 < len(stem) + len(leaf) <= limits.NAME_CHARACTERS or len(unit) > 64:
        if record.keys() <= _BASES.keys():
            return None
        raise ValueError(f"bn and n must make a name of 1 to {limits.NAME_CHARACTERS} characters")
    fields = _fields(record, base, unit or "value")
    if fields is None:
        return None

    name = stem + leaf
    if settings.location_key in ("name", "n"):
        device, quantity = name, ""
    elif name.endswith(endings):  # `dock/temp` matches `temp`, however bn and n divide it
        ending = max(filter(name.endswith, endings), key=len)
        device, quantity = name.removesuffix(ending), ending[1:]
    else:
        device, quantity = stem.rstrip(_SEPARATORS), leaf.lstrip(_SEPARATORS) if stem else ""
    ids = {"bn": stem or None, "n": leaf or None, "name": name}

    time = _added(base["bt"], record.get("t", 0), "bt and t")
    if time < RELATIVE_BELOW:
        time = time and now + time
    return Message(device or name, ids, fields, time or None, quantity, unit)


def _fields(record: dict[str, Any], base: dict[str, Any], unit: str) -> dict[str, Any] | None:
    """The record's value, keyed by its unit, since two records may differ only in their unit."""
    if "v" in record:
        value = record["v"]
        if type(value) is not float:
            value = reading_value(value)
        return {unit: value if base["bv"] is None else _added(base["bv"], value, "bv and v")}
    if "s" in record:
        return {"sum": _added(base["bs"], record["s"], "bs and s")}
    for label in ("vs", "vb", "vd"):
        if label in record:
            return {label: False}  # not a number, even if its text looks like one
    if record.keys() <= _BASES.keys():
        return None
    if base["bv"] is None:
        raise ValueError("the record has no value; send it as v")
    return {unit: base["bv"]}


def _added(base: Any, own: Any, labels: str) -> Any:
    # Check the sizes before adding, since an integer may be too large for a float.
    if type(base) in _NUMBERS and type(own) in _NUMBERS and abs(base) < _HUGE and abs(own) < _HUGE:
        return base + own
    raise ValueError(f"{labels} are {quoted(base)} and {quoted(own)}; send finite numbers")
