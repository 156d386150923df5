"""Flattens a device's JSON payload, from a LoRaWAN decoder or from MQTT, into named fields."""

import re
from collections import ChainMap
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from service import limits
from service.formats import sensor_ids
from service.formats.messages import RECENT, TIME_KEYS, BadItem, Message
from service.values.names import location_name
from service.values.numbers import is_plain_number
from service.values.times import LATEST, unix_seconds

PAYLOAD_FIELDS = 10_000

_VALUE_KEYS = ("value", "measurementValue")
_NAME_KEYS = ("name", "label", "variable", "parameter", "sensor")
_CHANNEL_KEYS = ("channel", "measurementId")
_UNIT_KEYS = ("unit", "units", "measurementUnit")
_LOG = re.compile(
    r"[^.]*(histor|log|record|reading|measurement|sample|data|value|message|buffer)[^.]*\.$", re.I
)
"""Matches the name of a list of past readings, such as `history`, to drop it from field names."""


def split(sender: Message, payload: dict[str, Any] | list[Any]) -> list[Message | BadItem]:
    """Put the payload's fields into `sender`. Records with their own time become more messages.

    >>> payload = {"air": {"rh": 80}, "history": [{"timestamp": 1700000000, "temp": 3.4}]}
    >>> [(each.time, each.fields) for each in split(Message("dock", {}, {}), payload)]
    [(None, {'air.rh': 80}), (1700000000.0, {'temp': 3.4})]
    """
    try:
        messages = _Walk(sender).run(payload)
    except ValueError as error:
        return [BadItem(str(error))]
    sender.sensor_ids = sensor_ids.find(sender.fields)
    for record in messages[1:]:
        record.sensor_ids = sensor_ids.find(record.fields)
        record.sensor_ids[""] = sender.sensor_ids.get("", ()) + record.sensor_ids.get("", ())
    return [message for message in messages if message.fields]


def own_time(record: dict[str, Any]) -> float | None:
    """A record's timestamp in Unix seconds, or None if it has no usable one.

    A time with no UTC offset, an uptime and the time of an unset clock are not usable.
    """
    for key in TIME_KEYS:
        if key in record:
            with suppress(ValueError):
                text = str(record[key])
                time = float(text) if is_plain_number(text) else unix_seconds(text)
                for per_second in (1, 10**3, 10**6, 10**9):
                    if RECENT <= time / per_second < LATEST:
                        return time / per_second
    return None


class _Walk:
    """Visits every value in a payload, breadth first.

    Each value has a path and a name. In `{"data": [{"name": "temp", "value": 4}]}`, the path of the
    4 is `data.0.value` and its name is `temp`. Without a label such as `"name": "temp"`, a value's
    name is its path.
    """

    def __init__(self, sender: Message) -> None:
        self._sender = sender
        self._labels: dict[str, str] = {}
        sender.context = ChainMap(sender.fields, self._labels)
        self._timed: dict[tuple[object, ...], Message] = {}

    def run(self, payload: dict[str, Any] | list[Any]) -> list[Message]:
        count = 0
        branches: list[tuple[Any, str, str, Message]] = [(payload, "", "", self._sender)]
        for branch, path, prefix, message in branches:
            if (count := count + len(branch)) > PAYLOAD_FIELDS:
                raise ValueError(f"the payload has over {PAYLOAD_FIELDS:,} fields; decode fewer")
            if len(path) > limits.NAME_CHARACTERS:
                raise _long_name()
            if type(branch) is dict:
                _note_unit(branch, prefix, message)
            for key, value in branch.items() if type(branch) is dict else enumerate(branch):
                if type(value) is dict and type(key) is int:
                    branches.append(self._record(value, f"{path}{key}.", prefix, key, message))
                elif type(value) in (dict, list):
                    branches.append((value, f"{path}{key}.", f"{prefix}{key}.", message))
                else:
                    _add(message, f"{prefix}{key}", f"{path}{key}", value)
        return [self._sender, *self._timed.values()]

    def _record(
        self, record: dict[str, Any], path: str, prefix: str, index: int, message: Message
    ) -> tuple[dict[str, Any], str, str, Message]:
        """Take the time and label out of an object in a list, and return the rest to be visited.

        The object's fields are named after its label, if any, since its position in the list may
        vary.
        """
        rest = record.copy()
        if (time := own_time(record)) is None:
            prefix = f"{prefix}{index}."
        else:
            rest = {key: value for key, value in rest.items() if key not in TIME_KEYS}
            prefix = _LOG.sub("", prefix)
            # Records with the same time share a message, unless their sensor ids differ.
            unlabelled = {key: rest[key] for key in rest if key not in _NAME_KEYS + _CHANNEL_KEYS}
            which = time, *sorted(sensor_ids.find(unlabelled).get("", ()))
            if which not in self._timed:
                self._timed[which] = replace(
                    self._sender, time=time, fields={}, aliases={}, units={}
                )
            message = self._timed[which]

        value_key = next((key for key in _VALUE_KEYS if key in rest), None)
        # `type` is a label only if the record also has a value key. Otherwise it usually gives the
        # type of report.
        label = _pop(rest, (*_NAME_KEYS, "type") if value_key else _NAME_KEYS)
        channel = _pop(rest, _CHANNEL_KEYS)
        if not (label or channel):
            return rest, path, prefix, message
        self._labels.update((path + key, record[key]) for key in record.keys() - rest.keys())
        name = f"{label or 'channel'}.{channel}" if channel else label
        if value_key and type(rest[value_key]) not in (dict, list):
            _add(message, name, path + value_key, rest.pop(value_key))
            if unit := _pop(rest, _UNIT_KEYS):
                message.units[name] = unit
            if label and channel:
                message.aliases.setdefault(label, []).append(name)
        return rest, path, name + ".", message


def _add(message: Message, name: str, path: str, value: Any) -> None:
    if len(name) > limits.NAME_CHARACTERS:
        raise _long_name()
    if name in message.fields and message.fields[name] != value:
        # Two values have this name, so it is ambiguous. A setting can still pick one by its path.
        message.aliases.setdefault(name, [name]).append(path)
        name = path
    message.fields[name] = value
    if name != path:
        message.aliases[path] = [name]


def _note_unit(fields: dict[str, Any], prefix: str, message: Message) -> None:
    unit = next((fields[key] for key in _UNIT_KEYS if type(fields.get(key)) is str), "")
    if unit and not prefix:
        message.unit = unit
    elif unit:
        message.units.update({prefix + key: unit for key in _VALUE_KEYS})


def _pop(record: dict[str, Any], keys: tuple[str, ...]) -> str:
    """Remove the first of these keys that holds text or a number, and return its value as text."""
    for key in keys:
        if type(record.get(key)) in (str, int, float) and record[key] != "":
            return location_name(record.pop(key))
    return ""


def _long_name() -> ValueError:
    return ValueError(f"a field's name is over {limits.NAME_CHARACTERS} characters; shorten it")
