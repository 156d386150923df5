"""Replies that are built whole: JSON, receipts and errors."""

from dataclasses import asdict
from typing import Any

import msgspec
from starlette.responses import Response
from starlette.types import Message

from service.ingest.readings import Receipt

INFLUX = "InfluxDB"
"""The tag of the routes whose errors are `influx_error`s."""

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
    return error(status, detail, **{"code": code, "message": detail, "error": detail} | more)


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
