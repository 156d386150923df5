"""Decodes the MQTT messages that `raptor-mqtt` passes on."""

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
"""Matches a topic's ending, such as `state`, that does not say what was measured."""


class Publication(msgspec.Struct, omit_defaults=True):
    """One message from a broker."""

    topic: str
    payload: str
    location: str | None = None
    """The level of the topic that names the location: `dock` in `store/dock/temp`."""
    subtopic: str = ""
    """The levels after the location: `temp` in `store/dock/temp`."""
    time: float | None = None
    """When the bridge received it. This is used if the payload has no time of its own."""
    fault: str | None = None
    """An error message, if the bridge could not forward the payload, as when it is too large."""
    waited: bool = False
    """Whether the message was queued in the broker, and so is older than `time` suggests."""


_decode = msgspec.json.Decoder(list[Publication]).decode


def parse(data: bytes) -> list[Publication]:
    """Parse the body that the bridge sends."""
    try:
        publications = _decode(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Unreadable(f"the body is not an array of MQTT messages ({error})") from None
    check_count(len(publications), "messages")
    return publications


def decode(data: bytes, settings: WireSettings, now: float) -> Messages:
    """Yield the messages in each publication, with the publication's index."""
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
            # Prefer the device's id if it appears in the topic. That is so in the LoRaWAN servers'
            # standard topics, where the level that the bridge took as the location may be the
            # application's id.
            if publication.location and message.location not in publication.topic.split("/"):
                message.location = publication.location
    return messages


def _tasmota_units(message: Message) -> None:
    """Tasmota sends units as fields: `TempUnit` is the unit of every `Temperature`, and so on."""
    for key, measured in (("TempUnit", ("Temperature", "DewPoint")), ("PressureUnit", "Pressure")):
        if type(unit := message.fields.get(key)) is str:
            message.units |= {name: unit for name in message.fields if name.endswith(measured)}
