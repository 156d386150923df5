"""Webhooks from The Things Stack, which leaves out every field that is zero, false or empty."""

from typing import Any

from msgspec import Struct
from starlette.responses import Response

from service.errors import Unusable
from service.http.access import Role
from service.http.api import Call, Routes
from service.ingest import BadItem, Receipt
from service.schemas import NetworkQuery
from service.wire import lorawan
from service.wire.messages import Message, on_earth

routes = Routes("Other wire formats")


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


@routes.add("POST", "/webhooks/things-stack", Role.GATEWAY, body=dict[str, Any], reply=Receipt)
async def things_stack_webhook(call: Call, query: NetworkQuery) -> Response:
    """Take an event from The Things Stack.

    Only uplinks hold readings. Every event gets 200, with any rejection in the reply.
    """
    return await lorawan.receive(
        call,
        query.network,
        Event,
        decode,
        "keep end_device_ids in the webhook's filter, and set its format to JSON",
    )


@routes.add(
    "POST", "/webhooks/things-stack/{event:path}", Role.GATEWAY, body=dict[str, Any], reply=Receipt
)
async def things_stack_webhook_with_path(call: Call, query: NetworkQuery) -> Response:
    """The same, for a webhook that gives an event a path. Here `network` is required."""
    if "network" not in query.model_fields_set:
        raise Unusable(
            "no network is named, as The Things Stack drops the base URL's query when an event "
            "has a path; leave the path empty, or end it with ?network=NAME"
        )
    return await things_stack_webhook(call, query)


def decode(event: Event) -> Message | BadItem | None:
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
