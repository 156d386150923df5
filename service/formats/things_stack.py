"""Webhooks from The Things Stack, which leaves out every field that is zero, false or empty."""

from typing import Any

from msgspec import Struct

from service.formats import lorawan
from service.formats.messages import BadItem, Message, Messages, Settings, on_earth


class _Ids(Struct):
    device_id: str
    dev_eui: str | None = None


class _Place(Struct):
    latitude: float = 0.0
    longitude: float = 0.0


class _Uplink(Struct):
    f_port: int = 0
    frm_payload: str | None = None
    decoded_payload: dict[str, Any] | None = None
    received_at: str | None = None
    locations: dict[str, _Place] = {}
    attributes: dict[str, str] = {}


class _NormalizedUplink(_Uplink, rename={"decoded_payload": "normalized_payload"}):
    decoded_payload: dict[str, Any] | None = None


class Event(Struct):
    """The parts of an `ApplicationUp` that matter here."""

    end_device_ids: _Ids
    received_at: str | None = None
    uplink_message: _Uplink | None = None
    uplink_normalized: _NormalizedUplink | None = None


def decode(data: bytes, settings: Settings, now: float) -> Messages:
    """Only uplinks hold readings."""
    cure = "keep end_device_ids in the webhook's filter, and set its format to JSON"
    if message := _message(lorawan.parse(data, Event, cure)):
        yield 0, message


def _message(event: Event) -> Message | BadItem | None:
    """None for an event that is no reading."""
    uplink = event.uplink_message or event.uplink_normalized
    if uplink is None:
        return None
    device = event.end_device_ids
    ids = {"device_id": device.device_id, "dev_eui": device.dev_eui}
    message = Message(
        device.device_id, uplink.attributes | ids, {}, uplink.received_at or event.received_at
    )
    if uplink.locations:
        # "user" is the position typed into the registry; the others are solvers' guesses.
        place = uplink.locations.get("user") or next(iter(uplink.locations.values()))
        message.position = on_earth(place.latitude, place.longitude)
    return lorawan.with_payload(
        message,
        uplink.decoded_payload,
        has_bytes=bool(uplink.f_port and uplink.frm_payload),
        cure="give the device a working uplink payload formatter in The Things Stack",
    )
