"""InfluxDB's write routes, and the checks that its clients make before they write."""

import re
from dataclasses import asdict, replace
from functools import partial
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import Response
from fastapi.responses import JSONResponse
from pydantic import AliasChoices, Field

from service import limits
from service.errors import Unreadable
from service.formats import influx
from service.formats.messages import BadItem
from service.http import body, responses
from service.http.parameters import Name, example
from service.http.routing import Call, InQuery, Role, Router
from service.http.validation import StrictModel
from service.ingest.messages import read_batch, store_batch
from service.ingest.readings import find_invalid, ingest
from service.replies import Rejected

_ERROR_CODES = {
    401: "unauthorized",
    403: "forbidden",
    413: "request too large",
    500: "internal error",
    503: "unavailable",
}
# InfluxDB 3's clients look for the rejected lines only in errors with exactly these words.
_PARTLY_WRITTEN = "partial write of line protocol occurred"
_NOTHING_WRITTEN = "parsing failed for write_lp endpoint"
_LINES_SHOWN = 1_000
_LINE_BYTES_SHOWN = 1_000
_LINE_PROTOCOL = {"schema": {"type": "string"}, "example": "air,location=dock value=4.5"}
_VERSION = {"X-Influxdb-Version": "1.8.0", "X-Influxdb-Build": "evar-raptor"}
"""Clients expect a version header. InfluxDB 1.8 was the first with /write and /api/v2/write."""
_CREATE_DATABASE = re.compile(r"\s*create\s+database\s", re.IGNORECASE)
_STATEMENT_BYTES = 4096


def _error(status: int, detail: str, **more: Any) -> Response:
    """An error with our `detail`, InfluxDB 2's `code` and `message`, and InfluxDB 1's `error`."""
    fields = {"code": _ERROR_CODES.get(status, "invalid"), "message": detail, "error": detail}
    return responses.error(status, detail, **fields | more)


router = Router("InfluxDB", _error)

_Ignored = Annotated[str, Field(description="Accepted for InfluxDB's clients, and ignored.")]


def _network_named(alias: str) -> Any:
    """The parameter that names the network. `alias` is InfluxDB's name for it, such as `db`."""
    choices = AliasChoices(alias, "network")
    return Field(
        "default", alias=alias, validation_alias=choices, description="The network's name."
    )


class LoginQuery(StrictModel):
    u: _Ignored = ""
    p: str | None = None
    """The API key, for a client that cannot send an Authorization header."""


class WriteQuery(StrictModel):
    network: Name = _network_named("bucket")
    precision: influx.Precision = "ns"
    """The unit of the lines' timestamps."""
    consistency: _Ignored = ""
    org: _Ignored = ""
    orgID: _Ignored = ""


class Version1Query(WriteQuery, LoginQuery):
    network: Name = _network_named("db")
    rp: _Ignored = ""


class Version3Query(Version1Query):
    precision: influx.Precision = "auto"
    """The unit of the lines' timestamps. `auto` infers it from the size of each timestamp."""
    accept_partial: bool = True
    """If false, nothing is stored when any line is bad."""
    no_sync: bool = False
    """Ignored. The reply always waits until the readings are stored durably."""


class PingQuery(LoginQuery):
    verbose: bool = False
    """Answer 200 instead of 204, for a load balancer that needs it."""
    wait_for_leader: _Ignored = ""


# Clients add many parameters that say how to format results, and this service returns none.
class StatementQuery(LoginQuery, extra="ignore"):
    q: Annotated[str, example("CREATE DATABASE default")] = ""
    """The InfluxQL statement. It may be sent as a form field instead."""


_write_route = partial(
    router.post,
    role=Role.GATEWAY,
    status_code=204,
    openapi_extra={"requestBody": {"content": {"text/plain": _LINE_PROTOCOL}}},
)


@_write_route("/api/v2/write")
async def influx_write(call: Call, query: InQuery[WriteQuery]) -> Response:
    """Report readings in line protocol, as if to InfluxDB 2.

    If some lines are rejected, the rest are still stored. The reply is then InfluxDB's 400 "partial
    write", which tells its clients not to retry.
    """
    data, decode = await body.read(call), partial(influx.decode, precision=query.precision)
    store, network = call.store, query.network
    batch = await read_batch(store, network, decode, data)
    all_or_nothing = isinstance(query, Version3Query) and not query.accept_partial
    if all_or_nothing and (invalid := await find_invalid(store, batch.items)):
        first = Rejected(batch.body_indexes[invalid[0].index], invalid[0].reason)
        detail = f"nothing was stored: line {first.index + 1}: {first.reason}"
        await ingest(store, network, [BadItem(detail)])  # lists it among the recent rejections
        return _error(400, detail, error=_NOTHING_WRITTEN, data=_rejected_lines([first], data)[0])
    receipt = await store_batch(store, network, batch, body.retry_key(call, data))
    if not (rejected := receipt.rejected):
        return Response(status_code=204)
    first = rejected[0]
    detail = f"partial write: line {first.index + 1}: {first.reason}; dropped={len(rejected)}"
    more = asdict(replace(receipt, rejected=rejected[: limits.REJECTIONS_KEPT]))
    if isinstance(query, Version3Query):
        more |= {"error": _PARTLY_WRITTEN, "data": _rejected_lines(rejected, data)}
    return _error(400, detail, **more)


@_write_route("/write")
async def influx_v1_write(call: Call, query: InQuery[Version1Query]) -> Response:
    """Report readings in line protocol, as if to InfluxDB 1."""
    return await influx_write(call, query)


@_write_route("/api/v3/write_lp")
async def influx_v3_write(call: Call, query: InQuery[Version3Query]) -> Response:
    """Report readings in line protocol, as if to InfluxDB 3."""
    return await influx_write(call, query)


@router.get(
    "/ping", Role.ANYONE, status_code=204, responses={200: {"description": "Sent if `verbose`."}}
)
async def influx_ping(call: Call, query: InQuery[PingQuery]) -> Response:
    """Check that the process is alive. InfluxDB's clients call this route."""
    if query.verbose:
        return JSONResponse({"version": _VERSION["X-Influxdb-Version"]}, headers=_VERSION)
    return Response(status_code=204, headers=_VERSION)


@router.get("/health", Role.ANYONE)
async def influx_health(call: Call) -> dict[str, str]:
    """Check that the service can reach Redis. InfluxDB's clients call this route."""
    await call.store.link.ping()
    return {"name": "evar-raptor", "status": "pass", "message": "ready for writes"}


@router.post("/query", Role.VIEWER)
async def influx_query(
    call: Call, query: InQuery[StatementQuery]
) -> dict[str, list[dict[str, int]]]:
    """Accept CREATE DATABASE, which InfluxDB 1's clients send when they start.

    It does nothing, since the first write creates the network. Any other statement gets 400.
    """
    form = (await body.read(call))[:_STATEMENT_BYTES].decode(errors="replace")
    if not _CREATE_DATABASE.match(query.q or dict(parse_qsl(form)).get("q", "")):
        raise Unreadable("only CREATE DATABASE is understood; read history from GET /observations")
    return {"results": [{"statement_id": 0}]}


def _rejected_lines(rejected: list[Rejected], data: bytes) -> list[dict[str, Any]]:
    """Describe the rejected lines in the format of InfluxDB 3's error replies."""
    lines = data.split(b"\n")
    return [
        {
            "line_number": each.index + 1,
            "original_line": lines[each.index][:_LINE_BYTES_SHOWN].decode(errors="replace"),
            "error_message": each.reason,
        }
        for each in rejected[:_LINES_SHOWN]
    ]
