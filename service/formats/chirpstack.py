"""Events from the HTTP integration of ChirpStack 4."""

from typing import Any

from msgspec import Struct

from service.formats import lorawan
from service.formats.messages import BadItem, Message, Messages, Settings


class _Device(Struct, rename="camel"):
    dev_eui: str
    device_name: str | None = None
    tags: dict[str, str] = {}


class Uplink(Struct, rename="camel"):
    """The parts of an `UplinkEvent` that matter here."""

    device_info: _Device
    time: str | None = None
    f_port: int = 0
    data: str | None = None
    object: dict[str, Any] | None = None


def decode(data: bytes, settings: Settings, now: float) -> Messages:
    """An `up` event."""
    cure = "use ChirpStack 4, and set its HTTP integration's payload encoding to JSON"
    if message := _message(lorawan.parse(data, Uplink, cure)):
        yield 0, message


def _message(uplink: Uplink) -> Message | BadItem | None:
    """None for an empty uplink."""
    device = uplink.device_info
    # A device profile's tags are on all its devices, so a `location` tag is no safe default.
    ids = device.tags | {"devEui": device.dev_eui, "deviceName": device.device_name}
    return lorawan.with_payload(
        Message(device.dev_eui, ids, {}, uplink.time),
        uplink.object,
        has_bytes=bool(uplink.f_port and uplink.data),
        cure="give its device profile a working codec in ChirpStack",
    )
