"""Routes for the wire formats that are JSON. InfluxDB's line protocol is in `influx.py`."""

from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from fastapi import Path, Response

from service.errors import Unusable
from service.formats import chirpstack, senml, things_stack
from service.formats.messages import Decoder
from service.http import body, responses
from service.http.parameters import NetworkQuery
from service.http.reference import json_body
from service.http.routing import Call, InQuery, Role, Router
from service.ingest.messages import read_batch, store_batch
from service.ingest.mqtt import ingest_mqtt
from service.replies import MqttReceipt, Receipt

router = Router("Other wire formats")


class ChirpStackQuery(NetworkQuery):
    event: str = "up"
    """The type of event. ChirpStack adds this parameter itself. Only `up` events hold readings."""


class WireFormat(NamedTuple):
    """Describes a format's POST route. One is made for each entry in `WIRE_FORMATS`."""

    decode: Decoder
    name: str
    description: str
    example: Any
    """A valid request body, which /docs shows as the example."""
    respond: Callable[[Receipt], Response] = responses.Json
    """Builds the response. The default is always 200, as senders may suspend a failing webhook."""
    query: type[NetworkQuery] = NetworkQuery
    holds_readings: Callable[[Any], bool] = lambda query: True


_THINGS_STACK = WireFormat(
    things_stack.decode,
    "things_stack_webhook",
    "Receive a webhook event from The Things Stack.\n\n"
    "Only uplinks hold readings. The status is 200 even if readings are rejected, "
    "and the reply lists the rejections.",
    {
        "end_device_ids": {"device_id": "dock"},
        "uplink_message": {"decoded_payload": {"value": 4.5}},
    },
)
WIRE_FORMATS = {
    "/webhooks/things-stack": _THINGS_STACK,
    "/webhooks/chirpstack": WireFormat(
        chirpstack.decode,
        "chirpstack_webhook",
        "Receive an event from ChirpStack's HTTP integration.\n\n"
        "The status is 200 even if readings are rejected, and the reply lists the rejections.",
        {"deviceInfo": {"devEui": "0101010101010101"}, "object": {"value": 4.5}},
        query=ChirpStackQuery,
        holds_readings=lambda query: query.event == "up",
    ),
    "/senml": WireFormat(
        senml.decode,
        "post_senml",
        "Report readings as a SenML pack (RFC 8428).\n\n"
        "The reply is the same as for POST /observations. "
        "A rejection's `index` is the record's position in the pack, counting from 0.",
        [{"n": "dock", "v": 4.5}],
        respond=responses.receipt,
    ),
}


async def _ingest(call: Call, network: str, decode: Decoder) -> Receipt:
    data = await body.read(call)
    batch = await read_batch(call.store, network, decode, data)
    return await store_batch(call.store, network, batch, body.retry_key(call, data))


def _described(example: Any) -> dict[str, Any]:
    return json_body(list[dict[str, Any]] if type(example) is list else dict[str, Any], example)


def _add_route(path: str, wire: WireFormat) -> None:
    @router.post(
        path,
        Role.GATEWAY,
        name=wire.name,
        description=wire.description,
        response_model=Receipt,
        openapi_extra=_described(wire.example),
    )
    async def post(call: Call, query: InQuery[wire.query]) -> Response:  # type: ignore[name-defined]
        if not wire.holds_readings(query):
            return wire.respond(Receipt(0, 0, 0, []))
        return wire.respond(await _ingest(call, query.network, wire.decode))


for _path, _wire in WIRE_FORMATS.items():
    _add_route(_path, _wire)


@router.post(
    "/webhooks/things-stack/{event:path}",
    Role.GATEWAY,
    openapi_extra=_described(_THINGS_STACK.example),
)
async def things_stack_webhook_with_path(
    call: Call,
    event: Annotated[str, Path(json_schema_extra={"example": "up"})],
    query: InQuery[NetworkQuery],
) -> Receipt:
    """Receive an event from a Things Stack webhook that appends a path, such as `/up`.

    The path is ignored. On this route the `network` parameter is required.
    """
    if "network" not in query.model_fields_set:
        raise Unusable(
            "the request names no network. The Things Stack drops the base URL's query when an "
            "event has a path; leave the path empty, or end it with ?network=NAME"
        )
    return await _ingest(call, query.network, things_stack.decode)


@router.post(
    "/mqtt",
    Role.GATEWAY,
    openapi_extra=_described([{"topic": "store/dock/up", "location": "dock", "payload": "4.5"}]),
)
async def post_mqtt(call: Call, query: InQuery[NetworkQuery]) -> MqttReceipt:
    """Receive a batch of MQTT messages from the `raptor-mqtt` bridge.

    The status is 200 even if messages are rejected. A rejection's `index` is the message's position
    in the batch, counting from 0.
    """
    return await ingest_mqtt(call.store, query.network, await body.read(call))
