"""What the events of LoRaWAN network servers have in common."""

from typing import Any, TypeVar

import msgspec

from service.errors import Unreadable
from service.formats import json, payloads
from service.formats.messages import BadItem, Message

Event = TypeVar("Event")


def parse(body: bytes | dict[str, Any], shape: type[Event], cure: str) -> Event:
    """An event of the server's. A body of another shape is refused, with its `cure`."""
    try:
        return msgspec.convert(body if isinstance(body, dict) else json.parse(body), shape)
    except (Unreadable, msgspec.ValidationError) as error:
        cause = "it is not JSON" if isinstance(error, Unreadable) else error
        raise Unreadable(f"the body is not an event that can be read ({cause}); {cure}") from None


def with_payload(
    message: Message, decoded: dict[str, Any] | None, *, has_bytes: bool, cure: str
) -> list[Message | BadItem]:
    """The messages in a decoder's output; none for an empty uplink."""
    if decoded is None and has_bytes:
        return [BadItem(f"the uplink from {str(message.location)[:64]!r} was not decoded; {cure}")]
    return payloads.split(message, decoded or {})
