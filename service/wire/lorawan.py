"""What the webhooks of LoRaWAN network servers have in common."""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec
from starlette.responses import Response

from service import limits, work
from service.errors import Unreadable
from service.http.api import Call
from service.http.body import parse_json
from service.http.replies import Json
from service.ingest import BadItem, Receipt, ingest
from service.wire.intake import HEAVY_BYTES, take
from service.wire.messages import Message

Event = TypeVar("Event")

PAYLOAD_FIELDS = 10_000


def no_reading() -> Response:
    """The reply to a join, an acknowledgement or an empty uplink."""
    return Json(Receipt(0, 0, 0, []))


async def receive(
    call: Call,
    network: str,
    shape: type[Event],
    decode: Callable[[Event], Message | BadItem | None],
    cure: str,
) -> Response:
    """Answers 200 to any event of the server's, since it tries once and counts failures.

    A body of another shape is a 400, which is also noted on the network's page with its `cure`.
    """
    data = await call.body.read()
    try:
        body = await parse_json(data)
        message = await work.run(
            len(data) > HEAVY_BYTES, lambda: decode(msgspec.convert(body, shape))
        )
    except (Unreadable, msgspec.ValidationError) as error:
        cause = "it is not JSON" if isinstance(error, Unreadable) else error
        reason = f"the body is not an event that can be read ({cause}); {cure}"
        await ingest(call.store, network, [BadItem(reason)], always_create=True)
        raise Unreadable(reason) from None
    if message is None:
        return no_reading()
    return Json(await take(call.store, network, lambda _: iter([(0, message)]), len(data)))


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
