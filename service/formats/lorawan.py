"""What the events of LoRaWAN network servers have in common."""

from typing import Any, TypeVar

import msgspec

from service.errors import Unreadable
from service.formats import json, payloads
from service.formats.messages import BadItem, Message, Messages

Event = TypeVar("Event")


def parse(data: bytes, shape: type[Event], cure: str) -> Event:
    """An event of the server's. A body of another shape is refused, with its `cure`."""
    try:
        return msgspec.convert(json.parse(data), shape)
    except (Unreadable, msgspec.ValidationError) as error:
        cause = "it is not JSON" if isinstance(error, Unreadable) else error
        raise Unreadable(f"the body is not an event that can be read ({cause}); {cure}") from None


def with_payload(
    message: Message, decoded: dict[str, Any] | None, *, has_bytes: bool, cure: str
) -> Messages:
    """The messages in a decoder's output; none for an empty uplink."""
    if decoded is None and has_bytes:
        yield 0, BadItem(f"the uplink from {str(message.location)[:64]!r} was not decoded; {cure}")
    for each in payloads.split(message, decoded or {}):
        yield 0, each
