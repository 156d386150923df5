"""Events of The Things Stack, which leaves out every field that is zero, false or empty."""

from typing import Any

from msgspec import Struct

from service.formats import lorawan, payloads
from service.formats.messages import Message, Messages, WireSettings, on_earth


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


def decode(data: bytes, settings: WireSettings, now: float) -> Messages:
    """Only uplinks hold readings."""
    cure = "keep end_device_ids in the webhook's filter, and set its format to JSON"
    event = lorawan.parse(data, Event, cure)
    uplink = event.uplink_message or event.uplink_normalized
    if uplink is None:
        return iter(())
    device = event.end_device_ids
    ids = {"device_id": device.device_id, "dev_eui": device.dev_eui}
    time: float | str | None = uplink.received_at or event.received_at
    if event.uplink_message is None:
        # Each of an uplink's measurements comes as an event of its own, and may name its time.
        time = payloads.own_time(uplink.decoded_payload or {}) or time
    message = Message(device.device_id, dict(sorted(uplink.attributes.items())) | ids, {}, time)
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
