"""Events from the HTTP integration of ChirpStack 4."""

from typing import Any

from msgspec import Struct
from starlette.responses import Response

from service.http.access import Role
from service.http.api import Call, Routes
from service.ingest import BadItem, Receipt
from service.schemas import NetworkQuery
from service.wire import lorawan
from service.wire.messages import Message

routes = Routes("Other wire formats")


class EventQuery(NetworkQuery):
    event: str = "up"
    """The kind of event, which ChirpStack adds. Only `up` holds readings."""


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


@routes.add("POST", "/webhooks/chirpstack", Role.GATEWAY, body=dict[str, Any], reply=Receipt)
async def chirpstack_webhook(call: Call, query: EventQuery) -> Response:
    """Take an event from ChirpStack.

    Every event gets 200, with any rejection in the reply.
    """
    if query.event != "up":
        return lorawan.no_reading()
    return await lorawan.receive(
        call,
        query.network,
        Uplink,
        decode,
        "use ChirpStack 4, and set its HTTP integration's payload encoding to JSON",
    )


def decode(uplink: Uplink) -> Message | BadItem | None:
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
