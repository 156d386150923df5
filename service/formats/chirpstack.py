"""Decodes the uplink events of ChirpStack 4."""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from service import limits
from service.formats import lorawan
from service.formats.messages import RECENT, Message, Messages, WireSettings
from service.values.times import unix_seconds


class _Device(Struct, rename="camel"):
    dev_eui: str
    device_name: str | None = None
    tags: dict[str, str] = {}


class _Reception(Struct, rename="camel"):
    ns_time: str | None = None


class UplinkEvent(Struct, rename="camel"):
    """The fields that we use from ChirpStack's `UplinkEvent` message."""

    device_info: _Device
    time: str | None = None
    rx_info: list[_Reception] = []
    f_port: int = 0
    data: str | None = None
    object: dict[str, Any] | None = None


def decode(data: bytes, settings: WireSettings, now: float) -> Messages:
    """Decode an `up` event."""
    advice = "use ChirpStack 4, and set its integration's payload encoding to JSON"
    uplink = lorawan.parse(data, UplinkEvent, advice)
    device = uplink.device_info
    # The location defaults to the device's EUI. A `location` tag is not used by default, because it
    # may come from a device profile that many devices share.
    ids = {"devEui": device.dev_eui, "deviceName": device.device_name}
    return lorawan.with_payload(
        Message(device.dev_eui, dict(sorted(device.tags.items())) | ids, {}, _time(uplink, now)),
        uplink.object,
        has_bytes=bool(uplink.f_port and uplink.data),
        advice="give its device profile a working codec in ChirpStack",
    )


def _time(uplink: UplinkEvent, now: float) -> float | str | None:
    """Prefer the network server's time. The event's `time` may be from a radio gateway's clock."""
    for reception in uplink.rx_info:
        if reception.ns_time:
            return reception.ns_time
    with suppress(ValueError):  # early releases send no nsTime
        if RECENT <= (time := unix_seconds(uplink.time)) <= now + limits.SECONDS_AHEAD:
            return time
    return None
