"""Readings in other senders' formats, and what InfluxDB's clients ask before they write."""

import re
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import JSONResponse
from pydantic import AliasChoices, ConfigDict, Field

from service import limits
from service.errors import Unusable
from service.formats import chirpstack, influx, senml, things_stack
from service.formats.messages import BadItem, Decoder
from service.http import body, replies
from service.http.dependencies import ANYONE, GATEWAY, VIEWER, StoreDep
from service.http.reference import json_body
from service.http.replies import Json
from service.http.schemas import Closed, Name, NetworkQuery, example
from service.ingest.messages import admitted, ingest_messages, store_batch
from service.ingest.mqtt import MqttReceipt, ingest_mqtt
from service.ingest.readings import Receipt, Rejected, ingest, unusable
from service.store import Store

router = APIRouter(tags=["Other wire formats"])
influx_router = APIRouter(tags=[replies.INFLUX])

# InfluxDB 3's clients know these errors by their very words, and then look for the lines.
_PARTLY_WRITTEN = "partial write of line protocol occurred"
_NOTHING_WRITTEN = "parsing failed for write_lp endpoint"
_LINES_SHOWN = 1_000
_LINE_BYTES_SHOWN = 1_000
_LINES = {
    "requestBody": {
        "content": {
            "text/plain": {"schema": {"type": "string"}, "example": "air,location=dock value=4.5"}
        }
    }
}
_THINGS_STACK = json_body(
    dict[str, Any],
    {
        "end_device_ids": {"device_id": "dock"},
        "uplink_message": {"decoded_payload": {"value": 4.5}},
    },
)
_CHIRPSTACK = json_body(
    dict[str, Any], {"deviceInfo": {"devEui": "0101010101010101"}, "object": {"value": 4.5}}
)
_SENML = json_body(list[dict[str, Any]], [{"n": "dock", "v": 4.5}])
_MQTT = json_body(
    list[dict[str, Any]], [{"topic": "store/dock/up", "location": "dock", "payload": "4.5"}]
)


class _WriteQuery(Closed):
    precision: influx.Precision = "ns"
    """The unit of the lines' times."""
    consistency: str = ""
    """Ignored."""
    org: str = ""
    """Ignored."""
    orgID: str = ""
    """Ignored."""


class BucketQuery(_WriteQuery):
    bucket: Annotated[Name, Field(validation_alias=AliasChoices("bucket", "network"))] = "default"
    """The network's name."""

    @property
    def network(self) -> str:
        return self.bucket


class Login(Closed):
    u: str = ""
    """Ignored."""
    p: str | None = None
    """The key, for a sender that cannot put it in a header."""


class DatabaseQuery(_WriteQuery, Login):
    db: Annotated[Name, Field(validation_alias=AliasChoices("db", "network"))] = "default"
    """The network's name."""
    rp: str = ""
    """Ignored."""

    @property
    def network(self) -> str:
        return self.db


class Version3Query(DatabaseQuery):
    precision: influx.Precision = "auto"
    """The unit of the lines' times."""
    accept_partial: bool = True
    """If false, one bad line keeps all the others from being stored."""
    no_sync: bool = False
    """Ignored: the reply always waits until they are durable."""


@influx_router.post("/api/v2/write", dependencies=[GATEWAY], status_code=204, openapi_extra=_LINES)
async def influx_write(
    request: Request, store: StoreDep, query: Annotated[BucketQuery, Query()]
) -> Response:
    """Report readings in line protocol, as to InfluxDB 2.

    If any line is rejected the rest are still stored, and the reply is InfluxDB's 400 "partial
    write", which its clients do not send again.
    """
    return await _write(request, store, query.network, query.precision)


@influx_router.post("/write", dependencies=[GATEWAY], status_code=204, openapi_extra=_LINES)
async def influx_v1_write(
    request: Request, store: StoreDep, query: Annotated[DatabaseQuery, Query()]
) -> Response:
    """Report readings in line protocol, as to InfluxDB 1."""
    return await _write(request, store, query.network, query.precision)


@influx_router.post(
    "/api/v3/write_lp", dependencies=[GATEWAY], status_code=204, openapi_extra=_LINES
)
async def influx_v3_write(
    request: Request, store: StoreDep, query: Annotated[Version3Query, Query()]
) -> Response:
    """Report readings in line protocol, as to InfluxDB 3."""
    return await _write(request, store, query.network, query.precision, query.accept_partial)


async def _ingest(request: Request, store: Store, network: str, decode: Decoder) -> Receipt:
    data = await body.read(request)
    return await ingest_messages(store, network, decode, data, body.retry_key(request, data))


async def _write(
    request: Request, store: Store, network: str, precision: str, accept_partial: bool = True
) -> Response:
    data, decode = await body.read(request), partial(influx.decode, precision=precision)
    batch = await admitted(store, network, decode, data, separate=False)
    if not accept_partial and (bad := await unusable(store, batch.items)):
        first = Rejected(batch.places[bad[0].index], bad[0].reason)
        detail = f"nothing was stored: line {first.index + 1}: {first.reason}"
        await ingest(store, network, [BadItem(detail)])  # for the network's page
        [line] = _rejected_lines([first], data)
        return replies.influx_error(400, detail, error=_NOTHING_WRITTEN, data=line)
    receipt = await store_batch(store, network, batch, body.retry_key(request, data))
    if not receipt.rejected:
        return Response(status_code=204)
    first = receipt.rejected[0]
    detail = (
        f"partial write: line {first.index + 1}: {first.reason}; dropped={len(receipt.rejected)}"
    )
    shown = replace(receipt, rejected=receipt.rejected[: limits.REJECTIONS_KEPT])
    more = asdict(shown)
    if request.scope["route"].endpoint is influx_v3_write:
        more |= {"error": _PARTLY_WRITTEN, "data": _rejected_lines(receipt.rejected, data)}
    return replies.influx_error(400, detail, **more)


def _rejected_lines(rejected: list[Rejected], data: bytes) -> list[dict[str, Any]]:
    """In InfluxDB 3's form."""
    lines = data.split(b"\n")
    return [
        {
            "line_number": each.index + 1,
            "original_line": lines[each.index][:_LINE_BYTES_SHOWN].decode(errors="replace"),
            "error_message": each.reason,
        }
        for each in rejected[:_LINES_SHOWN]
    ]


_VERSION = {"X-Influxdb-Version": "1.8.0", "X-Influxdb-Build": "evar-raptor"}
"""Clients read a version. This is the first that had both write paths."""
_CREATE_DATABASE = re.compile(r"\s*create\s+database\s", re.IGNORECASE)
_STATEMENT_BYTES = 4096


class PingQuery(Login):
    verbose: bool = False
    """Answer 200, for a load balancer that takes nothing else for healthy."""
    wait_for_leader: str = ""
    """Ignored."""


class StatementQuery(Login):
    # Clients add many parameters about the form of results, and there are no results.
    model_config = ConfigDict(extra="ignore")

    q: Annotated[str, example("CREATE DATABASE default")] = ""
    """The statement. It may come as a form field instead."""


@influx_router.get(
    "/ping",
    dependencies=[ANYONE],
    status_code=204,
    responses={200: {"description": "With `verbose`."}},
)
async def influx_ping(query: Annotated[PingQuery, Query()]) -> Response:
    """InfluxDB's check that the process is alive."""
    if query.verbose:
        return JSONResponse({"version": _VERSION["X-Influxdb-Version"]}, headers=_VERSION)
    return Response(status_code=204, headers=_VERSION)


@influx_router.get("/health", dependencies=[ANYONE], response_model=dict[str, str])
async def influx_health(store: StoreDep) -> Response:
    """InfluxDB's check that writes can be taken."""
    await store.link.ping()
    return Json({"name": "evar-raptor", "status": "pass", "message": "ready for writes"})


@influx_router.post("/query", dependencies=[VIEWER], response_model=dict[str, list[dict[str, int]]])
async def influx_query(request: Request, query: Annotated[StatementQuery, Query()]) -> Response:
    """Agree to CREATE DATABASE, which InfluxDB 1's clients send at start.

    Nothing is done, since the first write creates the network. Any other statement is a 400.
    """
    form = (await body.read(request))[:_STATEMENT_BYTES].decode(errors="replace")
    if _CREATE_DATABASE.match(query.q or dict(parse_qsl(form)).get("q", "")):
        return Json({"results": [{"statement_id": 0}]})
    return replies.influx_error(
        400, "only CREATE DATABASE is understood; read history from GET /observations"
    )


@router.post(
    "/webhooks/things-stack",
    dependencies=[GATEWAY],
    openapi_extra=_THINGS_STACK,
    response_model=Receipt,
)
async def things_stack_webhook(
    request: Request, store: StoreDep, query: Annotated[NetworkQuery, Query()]
) -> Response:
    """Take an event from The Things Stack.

    Only uplinks hold readings. Every event gets 200, with any rejection in the reply.
    """
    return Json(await _ingest(request, store, query.network, things_stack.decode))


@router.post(
    "/webhooks/things-stack/{event:path}",
    dependencies=[GATEWAY],
    openapi_extra=_THINGS_STACK,
    response_model=Receipt,
)
async def things_stack_webhook_with_path(
    request: Request,
    store: StoreDep,
    event: Annotated[str, Path(json_schema_extra={"example": "up"})],
    query: Annotated[NetworkQuery, Query()],
) -> Response:
    """The same, for a webhook that gives an event a path. Here `network` is required."""
    if "network" not in request.query_params:
        raise Unusable(
            "no network is named, as The Things Stack drops the base URL's query when an event "
            "has a path; leave the path empty, or end it with ?network=NAME"
        )
    return await things_stack_webhook(request, store, query)


class EventQuery(NetworkQuery):
    event: str = "up"
    """The kind of event, which ChirpStack adds. Only `up` holds readings."""


@router.post(
    "/webhooks/chirpstack",
    dependencies=[GATEWAY],
    openapi_extra=_CHIRPSTACK,
    response_model=Receipt,
)
async def chirpstack_webhook(
    request: Request, store: StoreDep, query: Annotated[EventQuery, Query()]
) -> Response:
    """Take an event from ChirpStack.

    Every event gets 200, with any rejection in the reply.
    """
    if query.event != "up":
        return Json(Receipt(0, 0, 0, []))
    return Json(await _ingest(request, store, query.network, chirpstack.decode))


@router.post("/senml", dependencies=[GATEWAY], openapi_extra=_SENML, response_model=Receipt)
async def post_senml(
    request: Request, store: StoreDep, query: Annotated[NetworkQuery, Query()]
) -> Response:
    """Report readings as a SenML pack (RFC 8428).

    The reply is that of POST /observations, with rejections indexed by record.
    """
    return replies.receipt(await _ingest(request, store, query.network, senml.decode))


@router.post("/mqtt", dependencies=[GATEWAY], openapi_extra=_MQTT, response_model=MqttReceipt)
async def post_mqtt(
    request: Request, store: StoreDep, query: Annotated[NetworkQuery, Query()]
) -> Response:
    """Take MQTT messages from `raptor-mqtt`.

    The reply is 200, with rejections indexed by message.
    """
    return Json(await ingest_mqtt(store, query.network, await body.read(request)))
