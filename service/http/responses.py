"""Responses that are sent in one piece. Long ones are in `streams.py` and `tables.py`."""

from dataclasses import asdict
from typing import Any

import msgspec
from starlette.responses import Response

from service.replies import Receipt

_ERROR_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    503: {"Retry-After": "1"},
}

encode = msgspec.json.Encoder().encode


class Json(Response):
    """A JSON response that msgspec encodes, with NaN as null. It is faster than `JSONResponse`."""

    media_type = "application/json"
    background = None

    def __init__(self, content: Any, status_code: int = 200) -> None:
        self.status_code = status_code
        self.body = encode(content)
        self.raw_headers = [
            (b"content-type", b"application/json"),
            (b"content-length", b"%d" % len(self.body)),
        ]


def uncached(content: Any) -> Response:
    """A JSON response that forbids caching, for a secret or a request that changed state."""
    response = Json(content)
    response.raw_headers.append((b"cache-control", b"no-store"))
    return response


def error(status: int, detail: str, **more: Any) -> Response:
    """An error, with the headers that its status calls for."""
    response = Json({"detail": detail, **more}, status)
    response.headers.update(_ERROR_HEADERS.get(status, {}))
    return response


def receipt(found: Receipt) -> Response:
    """A receipt with status 200, or with 422 and a `detail` if every item was rejected."""
    if not found.rejected or found.accepted or found.duplicate or found.late:
        return Json(found)
    detail = f"no reading was usable: {found.rejected[0].reason}"
    return Json(asdict(found) | {"detail": detail}, 422)
