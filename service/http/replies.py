"""Replies: JSON, errors, and tables that stream when they are large."""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Iterator
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import msgspec
from starlette.responses import Response, StreamingResponse
from starlette.types import Message

from service.ingest import Receipt
from service.queries import Table
from service.values import inert, moment

INFLUX = "InfluxDB"
"""The tag of the routes whose errors are `influx_error`s."""

_ROWS_AT_A_TIME = 500
_TIME_COLUMNS = ("time", "late_time", "wake_at", "at")
_ERROR_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}
_INFLUX_CODES = {
    401: "unauthorized",
    403: "forbidden",
    413: "request too large",
    500: "internal error",
    503: "unavailable",
}

_encode = msgspec.json.Encoder().encode


class Json(Response):
    """Any value that msgspec encodes; NaN becomes null. Built with less work than its parent."""

    media_type = "application/json"
    background = None

    def __init__(self, content: Any, status_code: int = 200) -> None:
        self.status_code = status_code
        self.body = _encode(content)
        self.raw_headers = [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(self.body)),
        ]


def uncached(content: Any) -> Response:
    """JSON that no cache may keep, since asking records something."""
    reply = Json(content)
    reply.raw_headers.append((b"cache-control", b"no-store"))
    return reply


def error(status: int, detail: str, **more: Any) -> Response:
    """An error, with the headers that its status calls for."""
    reply = Json({"detail": detail, **more}, status)
    reply.headers.update(_ERROR_HEADERS.get(status, {}))
    return reply


def influx_error(status: int, detail: str, **more: Any) -> Response:
    """An error in the words of this service, InfluxDB 2 and InfluxDB 1 at once."""
    code = _INFLUX_CODES.get(status, "invalid")
    return error(status, detail, code=code, message=detail, error=detail, **more)


def broken_off(detail: str) -> Message:
    """The last piece of a reply that failed midway. Its open quote spoils both CSV and JSON."""
    text = '\n"this reply broke off: ' + detail.replace('"', "'")
    return {"type": "http.response.body", "body": text.encode(), "more_body": True}


def receipt(found: Receipt) -> Response:
    """Status 200, or 422 with a `detail` when every item was rejected."""
    if not found.rejected or found.accepted or found.duplicate or found.late:
        return Json(found)
    detail = f"no reading was usable: {found.rejected[0].reason}"
    return Json(asdict(found) | {"detail": detail}, 422)


def json_table(head: dict[str, Any], key: str, table: Table) -> Response:
    """`head`, with the table under `key` as a list of objects."""
    if len(next(iter(table.values()))) <= _ROWS_AT_A_TIME:
        return Json(head | {key: [row for rows in _slices(table) for row in _objects(rows)]})

    async def pieces() -> AsyncIterator[bytes]:
        opening = _encode(head | {key: []})[:-2]
        for rows in _slices(table):
            yield opening + _encode(_objects(rows))[1:-1]
            opening = b","
            await asyncio.sleep(0)
        yield b"]}"

    return StreamingResponse(pieces(), media_type="application/json")


async def csv_table(tables: AsyncIterator[Table]) -> Response:
    """Tables one after another as one CSV file. The first gives the header."""
    first = await anext(tables)

    async def pieces() -> AsyncIterator[str]:
        yield ",".join(first) + "\r\n"
        table: Table | None = first
        while table is not None:
            for rows in _slices(table):
                lines = map(",".join, zip(*map(_cells, rows, rows.values()), strict=True))
                yield "\r\n".join(lines) + "\r\n"
                await asyncio.sleep(0)
            table = await anext(tables, None)

    return StreamingResponse(pieces(), media_type="text/csv")


def _cells(column: str, values: list[Any]) -> list[str]:
    """As JSON spells them, but that a null is empty and no name reads as a formula."""
    if column == "location":
        return list(map(_name_cell, values))
    return _encode(values)[1:-1].decode().replace("null", "").replace('"', "").split(",")


@lru_cache(maxsize=10_000)
def _name_cell(name: str) -> str:
    """Quoted as RFC 4180 asks. The csv module would scan every number too, at twice the cost."""
    cell = inert(name)
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[",\r\n]', cell) else cell


def _slices(table: Table) -> Iterator[dict[str, list[Any]]]:
    for start in range(0, len(next(iter(table.values()))), _ROWS_AT_A_TIME):
        rows = {
            name: each[start : start + _ROWS_AT_A_TIME].tolist() for name, each in table.items()
        }
        for name in rows.keys() & _TIME_COLUMNS:
            moments = {time: moment(time) for time in set(rows[name]) if not math.isnan(time)}
            rows[name] = list(map(moments.get, rows[name]))
        yield rows


def _objects(rows: dict[str, list[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(rows, row, strict=True)) for row in zip(*rows.values(), strict=True)]
