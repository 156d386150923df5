"""Readings in other senders' formats, and what InfluxDB's clients ask before they write."""

import re
from functools import partial
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from pydantic import AliasChoices, ConfigDict, Field
from starlette.responses import Response

from service import limits
from service.errors import Unusable
from service.formats import chirpstack, influx, senml, things_stack
from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json
from service.ingest import Receipt
from service.intake import take
from service.schemas import Closed, Name, NetworkQuery

routes = Routes("Other wire formats")

_LINES = {
    "requestBody": {
        "content": {
            "text/plain": {"schema": {"type": "string"}, "example": "air,location=dock value=4.5"}
        }
    }
}


class _WriteQuery(Closed):
    precision: Literal["ns", "us", "ms", "s", "m", "h", "n", "u", ""] = "ns"
    """The unit of the lines' times."""
    consistency: str = ""
    """Ignored."""


class BucketQuery(_WriteQuery):
    bucket: Annotated[Name, Field(validation_alias=AliasChoices("bucket", "network"))] = "default"
    """The network's name."""
    org: str = ""
    """Ignored."""
    orgID: str = ""
    """Ignored."""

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


@routes.add("POST", "/api/v2/write", Role.GATEWAY, status=204, extra=_LINES)
async def influx_write(call: Call, query: BucketQuery) -> Response:
    """Report readings in line protocol, as to InfluxDB 2.

    If any line is rejected the rest are still stored, and the reply is InfluxDB's 400 "partial
    write", which its clients do not send again.
    """
    return await _write(call, query.network, query.precision)


@routes.add("POST", "/write", Role.GATEWAY, status=204, extra=_LINES)
async def influx_v1_write(call: Call, query: DatabaseQuery) -> Response:
    """Report readings in line protocol, as to InfluxDB 1."""
    return await _write(call, query.network, query.precision)


def refusal(detail: str, **more: Any) -> Response:
    """A 400 in the words of this service, InfluxDB 2 and InfluxDB 1 at once."""
    said = {"detail": detail, "code": "invalid", "message": detail, "error": detail}
    return Json(said | more, 400)


async def _write(call: Call, network: str, precision: str) -> Response:
    data = await call.body.read()
    decode = partial(influx.decode, precision=precision)
    receipt = await take(call.store, network, decode, data, call.retry_key(data))
    return _partial_write(receipt) if receipt.rejected else Response(status_code=204)


def _partial_write(receipt: Receipt) -> Response:
    first = receipt.rejected[0]
    return refusal(
        f"partial write: line {first.index + 1}: {first.reason}; dropped={len(receipt.rejected)}",
        accepted=receipt.accepted,
        duplicate=receipt.duplicate,
        late=receipt.late,
        rejected=receipt.rejected[: limits.REJECTIONS_KEPT],
    )


_VERSION = {"X-Influxdb-Version": "1.8.0", "X-Influxdb-Build": "evar-raptor"}
"""Clients read a version. This is the first that had both write paths."""
_CREATE_DATABASE = re.compile(r"\s*create\s+database\s", re.IGNORECASE)
_STATEMENT_BYTES = 4096
_VERBOSE = {"responses": {"200": {"description": "With `verbose`."}}}


class PingQuery(Closed):
    verbose: bool = False
    """Answer 200, for a load balancer that takes nothing else for healthy."""
    wait_for_leader: str = ""
    """Ignored."""


class StatementQuery(Login):
    # Clients add many parameters about the form of results, and there are no results.
    model_config = ConfigDict(extra="ignore")

    q: str = ""
    """The statement. It may come as a form field instead."""


@routes.add("GET", "/ping", Role.ANYONE, status=204, extra=_VERBOSE)
async def influx_ping(call: Call, query: PingQuery) -> Response:
    """InfluxDB's check that the process is alive."""
    return Response(status_code=200 if query.verbose else 204, headers=_VERSION)


@routes.add("HEAD", "/ping", Role.ANYONE, status=204, extra=_VERBOSE)
async def influx_ping_head(call: Call, query: PingQuery) -> Response:
    """InfluxDB's check that the process is alive."""
    return await influx_ping(call, query)


@routes.add("GET", "/health", Role.ANYONE, reply=dict[str, str])
async def influx_health(call: Call, query: Closed) -> Response:
    """InfluxDB's check that writes can be taken."""
    await call.store.link.ping()
    return Json({"name": "evar-raptor", "status": "pass", "message": "ready for writes"})


@routes.add("POST", "/query", Role.VIEWER, reply=dict[str, list[dict[str, int]]])
async def influx_query(call: Call, query: StatementQuery) -> Response:
    """Agree to CREATE DATABASE, which InfluxDB 1's clients send at start.

    Nothing is done, since the first write creates the network. Any other statement is a 400.
    """
    form = (await call.body.read())[:_STATEMENT_BYTES].decode(errors="replace")
    if _CREATE_DATABASE.match(query.q or dict(parse_qsl(form)).get("q", "")):
        return Json({"results": [{"statement_id": 0}]})
    return refusal("only CREATE DATABASE is understood; read history from GET /observations")


@routes.add("POST", "/webhooks/things-stack", Role.GATEWAY, body=dict[str, Any], reply=Receipt)
async def things_stack_webhook(call: Call, query: NetworkQuery) -> Response:
    """Take an event from The Things Stack.

    Only uplinks hold readings. Every event gets 200, with any rejection in the reply.
    """
    return Json(await take(call.store, query.network, things_stack.decode, await call.body.read()))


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


class EventQuery(NetworkQuery):
    event: str = "up"
    """The kind of event, which ChirpStack adds. Only `up` holds readings."""


@routes.add("POST", "/webhooks/chirpstack", Role.GATEWAY, body=dict[str, Any], reply=Receipt)
async def chirpstack_webhook(call: Call, query: EventQuery) -> Response:
    """Take an event from ChirpStack.

    Every event gets 200, with any rejection in the reply.
    """
    if query.event != "up":
        return Json(Receipt(0, 0, 0, []))
    return Json(await take(call.store, query.network, chirpstack.decode, await call.body.read()))


@routes.add("POST", "/senml", Role.GATEWAY, body=list[dict[str, Any]], reply=Receipt)
async def post_senml(call: Call, query: NetworkQuery) -> Response:
    """Report readings as a SenML pack (RFC 8428).

    The reply is that of POST /observations, with rejections indexed by record.
    """
    data = await call.body.read()
    receipt = await take(call.store, query.network, senml.decode, data, call.retry_key(data))
    return receipt.reply()
