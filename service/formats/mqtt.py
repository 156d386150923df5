"""MQTT messages, as `raptor-mqtt` passes them on."""

import re
from collections.abc import Iterable
from typing import Any

import msgspec

from service.errors import Unreadable, check_count, quoted
from service.formats import chirpstack, json, payloads, things_stack
from service.formats.messages import (
    BadItem,
    Decoder,
    Message,
    Messages,
    WireSettings,
    says_no_answer,
)
from service.values.numbers import is_plain_number

_NO_NAME = re.compile(r"up(link)?|state|value|data|sensors?|readings?|telemetry|json", re.I)
"""Ends of topics that say nothing of what was measured."""


class Publication(msgspec.Struct, omit_defaults=True):
    """One message from a broker."""

    topic: str
    payload: str
    location: str | None = None
    """The level of the topic that names it."""
    subtopic: str = ""
    """The levels after that one."""
    time: float | None = None
    """When it was received, for a payload with no time of its own."""
    fault: str | None = None
    """Why the payload could not be passed on."""
    waited: bool = False
    """Whether the broker had kept it, so that `time` is later than the reading."""


_decode = msgspec.json.Decoder(list[Publication]).decode


def parse(data: bytes) -> list[Publication]:
    """The body that the bridge sends."""
    try:
        publications = _decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Unreadable(f"the body is not an array of MQTT messages ({error})") from None
    check_count(len(publications), "messages")
    return publications


def decode(data: bytes, settings: WireSettings, now: float) -> Messages:
    """The messages of each publication, by its index."""
    for index, publication in enumerate(parse(data)):
        for message in _messages(publication, settings, now):
            if isinstance(message, BadItem):
                reason = f"on the topic {publication.topic[:200]!r}, {message.reason}"
                message = BadItem(reason, message.location)
            yield index, message


def _messages(
    publication: Publication, settings: WireSettings, now: float
) -> Iterable[Message | BadItem]:
    if publication.fault:
        return [BadItem(publication.fault[:500])]
    text, subtopic = publication.payload, publication.subtopic
    measurement = "" if _NO_NAME.fullmatch(subtopic) else subtopic
    tags = {"location": publication.location, "topic": publication.topic}
    message = Message(publication.location, tags, {}, publication.time, measurement)
    try:
        payload = _parsed(text)
    except Unreadable:
        return [BadItem(f"the payload {quoted(text)} is neither a number nor JSON; send one")]

    if type(payload) is dict:
        if "end_device_ids" in payload or "deviceInfo" in payload:
            server = things_stack if "end_device_ids" in payload else chirpstack
            return _uplink(server.decode, publication, settings, now)
        if type(payload.get("values")) is dict:
            payload |= payload.pop("values")
        message.time = payloads.own_time(payload) or message.time
    elif type(payload) is not list:
        message.fields["value"], message.plain = payload, not measurement
        return [message]

    messages = payloads.split(message, payload)
    message.plain = "value" in message.fields and not measurement
    _tasmota_units(message)
    return messages or [BadItem("the payload has no fields; send a number, or fields")]


def _parsed(text: str) -> Any:
    if is_plain_number(text):
        return float(text)
    return None if says_no_answer(text) else json.parse(text.encode())


def _uplink(
    decode: Decoder, publication: Publication, settings: WireSettings, now: float
) -> list[Message | BadItem]:
    try:
        messages = [each for _, each in decode(publication.payload.encode(), settings, now)]
    except Unreadable as error:
        return [BadItem(str(error))]
    for message in messages:
        if isinstance(message, Message):
            message.time = message.time or publication.time
            # In the servers' own topics the first + may be the application, and not the device.
            if publication.location and message.location not in publication.topic.split("/"):
                message.location = publication.location
    return messages


def _tasmota_units(message: Message) -> None:
    """`TempUnit` is the unit of every `Temperature`, and so on."""
    for key, measured in (("TempUnit", ("Temperature", "DewPoint")), ("PressureUnit", "Pressure")):
        if type(unit := message.fields.get(key)) is str:
            message.units |= {name: unit for name in message.fields if name.endswith(measured)}
