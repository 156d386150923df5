"""What the events of LoRaWAN network servers have in common."""

from typing import Any, TypeVar

import msgspec

from service import limits
from service.errors import Unreadable
from service.formats import json
from service.formats.messages import BadItem, Message

Event = TypeVar("Event")

PAYLOAD_FIELDS = 10_000


def parse(data: bytes, shape: type[Event], cure: str) -> Event:
    """An event of the server's. A body of another shape is refused, with its `cure`."""
    try:
        return msgspec.convert(json.parse(data), shape)
    except (Unreadable, msgspec.ValidationError) as error:
        cause = "it is not JSON" if isinstance(error, Unreadable) else error
        raise Unreadable(f"the body is not an event that can be read ({cause}); {cure}") from None


def with_payload(
    message: Message, decoded: dict[str, Any] | None, *, has_bytes: bool, cure: str
) -> Message | BadItem | None:
    """The message with a decoder's output as its fields; None for an empty uplink."""
    if decoded is None and has_bytes:
        return BadItem(f"the uplink from {str(message.location)[:64]!r} was not decoded; {cure}")
    if not decoded:
        return None
    try:
        message.fields = _flattened(decoded)
    except ValueError as error:
        return BadItem(str(error))
    return message


def _flattened(decoded: dict[str, Any]) -> dict[str, Any]:
    """Nested values under dotted names.

    >>> _flattened({"air": {"temperature": 4.5}, "probes": [1, 2]})
    {'air.temperature': 4.5, 'probes.0': 1, 'probes.1': 2}
    """
    fields = {}
    count = 0
    branches: list[tuple[str, Any]] = [("", decoded)]
    for prefix, branch in branches:
        if (count := count + len(branch)) > PAYLOAD_FIELDS:
            raise ValueError(f"the payload has over {PAYLOAD_FIELDS:,} fields; decode fewer")
        for key, value in branch.items() if type(branch) is dict else enumerate(branch):
            name = f"{prefix}{key}"
            if len(name) > limits.NAME_CHARACTERS:
                raise ValueError(
                    f"a field's name is over {limits.NAME_CHARACTERS} characters; shorten it"
                )
            if type(value) in (dict, list):
                branches.append((name + ".", value))
            else:
                fields[name] = value
    return fields
