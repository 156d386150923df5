"""Finds the keys of a JSON payload that say which sensor a value is from."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from service import limits
from service.formats.messages import Tags

_SENSOR = "device|dev|node|sensor|probe|station|meter|beacon|tag|site|room|location"
_ID = r"id|name|mac|eui|uuid|imei|rom|sn|serial(?:_?no|_?number)?|(?:ieee|mac)?_?addr(?:ess)?"
_KEY = re.compile(
    rf"(.*?\.)??((?:(?:meta|metadata|header|tags)\.)?(?:(?:{_SENSOR})[._ -]?)?(?:{_ID})"
    rf"|{_SENSOR}|from|sender|source|src|model|channel|endpoint)",
    re.IGNORECASE,
)
"""Splits a field's full name into the path of the object that the id describes, and the id."""
_IDS_IN_AN_OBJECT = 32
_MESHTASTIC_PACKET = ("id", "sender")
"""In Meshtastic, `id` and `sender` identify the packet and its gateway. The sensor is `from`."""


def find(fields: Mapping[str, Any]) -> dict[str, Tags]:
    """Find the ids and their values, grouped by the path of the object that they describe.

    >>> find({"device.mac": "0a", "DS18B20.Id": "A1", "DS18B20.Temperature": 4.5})
    {'': (('device.mac', '0a'),), 'DS18B20.': (('Id', 'A1'),)}
    """
    ids: dict[str, Tags] = {}
    for name in filter(_parts, fields):
        if type(fields[name]) not in (str, int) or (
            name in _MESHTASTIC_PACKET and "from" in fields
        ):
            continue
        path, key = _parts(name)
        found = key, str(fields[name])[: limits.NAME_CHARACTERS]
        ids[path] = (*ids.get(path, ()), found)[:_IDS_IN_AN_OBJECT]
    return ids


@lru_cache(1_000)
def enclosing(name: str) -> tuple[str, ...]:
    """The paths of the objects that hold a field, from the innermost to the payload itself.

    >>> enclosing("ZbReceived.0x1A01.Temperature")
    ('ZbReceived.0x1A01.', 'ZbReceived.', '')
    """
    return (*(name[: end + 1] for end in reversed(range(len(name))) if name[end] == "."), "")


@lru_cache(10_000)
def _parts(name: str) -> tuple[str, ...]:
    """Split an id into its object's path and its key. Empty if the field is not an id."""
    match = _KEY.fullmatch(name)
    return match.groups("") if match else ()
