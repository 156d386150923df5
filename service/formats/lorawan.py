"""What the decoders for The Things Stack and ChirpStack share."""

from typing import Any, TypeVar

import msgspec

from service.errors import Unreadable
from service.formats import json, payloads
from service.formats.messages import BadItem, Message, Messages

Shape = TypeVar("Shape")


def parse(data: bytes, shape: type[Shape], advice: str) -> Shape:
    """Parse a network server's event. A body of another shape is refused with `advice`."""
    try:
        return msgspec.convert(json.parse(data), shape)
    except (Unreadable, msgspec.ValidationError) as error:
        cause = "it is not JSON" if isinstance(error, Unreadable) else error
        raise Unreadable(f"the body is not an event that can be read ({cause}); {advice}") from None


def with_payload(
    message: Message, decoded: dict[str, Any] | None, *, has_bytes: bool, advice: str
) -> Messages:
    """Yield the messages in an uplink's decoded payload. An empty uplink has none.

    An uplink that has bytes but was not decoded is rejected with `advice`.
    """
    if decoded is None and has_bytes:
        yield (
            0,
            BadItem(f"the uplink from {str(message.location)[:64]!r} was not decoded; {advice}"),
        )
    for each in payloads.split(message, decoded or {}):
        yield 0, each
