"""Decodes the events of The Things Stack, which omit fields that are zero, false or empty."""

from typing import Any

from msgspec import Struct

from service.formats import lorawan, payloads
from service.formats.messages import Message, Messages, WireSettings, on_earth


class _Ids(Struct):
    device_id: str
    dev_eui: str | None = None


class _Position(Struct):
    latitude: float = 0.0
    longitude: float = 0.0


class _UplinkMessage(Struct):
    f_port: int = 0
    frm_payload: str | None = None
    decoded_payload: dict[str, Any] | None = None
    received_at: str | None = None
    locations: dict[str, _Position] = {}
    attributes: dict[str, str] = {}


class _NormalizedUplink(_UplinkMessage, rename={"decoded_payload": "normalized_payload"}):
    decoded_payload: dict[str, Any] | None = None


class ApplicationUp(Struct):
    """The fields that we use from The Things Stack's `ApplicationUp` message."""

    end_device_ids: _Ids
    received_at: str | None = None
    uplink_message: _UplinkMessage | None = None
    uplink_normalized: _NormalizedUplink | None = None


def decode(data: bytes, settings: WireSettings, now: float) -> Messages:
    """Decode an event. Only uplinks hold readings."""
    advice = "keep end_device_ids in the webhook's filter, and set its format to JSON"
    event = lorawan.parse(data, ApplicationUp, advice)
    uplink = event.uplink_message or event.uplink_normalized
    if uplink is None:
        return iter(())
    device = event.end_device_ids
    ids = {"device_id": device.device_id, "dev_eui": device.dev_eui}
    time: float | str | None = uplink.received_at or event.received_at
    if event.uplink_message is None:
        # A normalized uplink holds one measurement, which may have a time of its own.
        time = payloads.own_time(uplink.decoded_payload or {}) or time
    message = Message(device.device_id, dict(sorted(uplink.attributes.items())) | ids, {}, time)
    if uplink.locations:
        # "user" is the position typed into the registry; the others are estimated.
        position = uplink.locations.get("user") or next(iter(uplink.locations.values()))
        message.position = on_earth(position.latitude, position.longitude)
    return lorawan.with_payload(
        message,
        uplink.decoded_payload,
        has_bytes=bool(uplink.f_port and uplink.frm_payload),
        advice="give the device a working uplink payload formatter in The Things Stack",
    )
