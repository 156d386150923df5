"""What InfluxDB's clients ask before they write."""

import re
from urllib.parse import parse_qsl

from pydantic import ConfigDict
from starlette.responses import Response

from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json
from service.schemas import Closed
from service.wire.influx import Login, refusal

routes = Routes("Other wire formats")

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
