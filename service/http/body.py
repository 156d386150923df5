"""Request bodies: bounded in size, gzipped or not, whatever their content type.

Routes read their own bodies, since FastAPI would read one whole before any key is checked.
"""

import asyncio
import gzip
import hashlib
import io
import zlib
from collections.abc import AsyncIterator
from typing import Any

from fastapi import Request

from service import limits, work
from service.errors import TooLarge, Unreadable
from service.formats import json
from service.http.memory import Reservation

_PARSED_BYTES_PER_VALUE = 150
_UNPACKED_AT_A_TIME = 256 * 1024


async def read(request: Request) -> bytes:
    """The unpacked bytes, once there is memory to parse them."""
    headers = dict(request.scope["headers"])
    reservation: Reservation = request.scope["state"]["reservation"]
    _check_size(int(headers.get(b"content-length", 0)), limits.BODY_BYTES)
    message = await request.receive()
    data: bytes = message.get("body", b"")
    reservation.add_body_bytes(len(data))
    if message["type"] != "http.request" or message.get("more_body"):
        data = await _gather(data, _arriving(request), reservation)
    encoding = headers.get(b"content-encoding", b"").lower()
    if encoding in (b"gzip", b"x-gzip"):
        data = await _gather(b"", _unpacked(data), reservation)
    elif encoding not in (b"", b"identity"):
        raise Unreadable("this Content-Encoding is not supported; send gzip or none")
    values = await work.offload(work.items_in(data), _count_values, data)
    if values > limits.BODY_VALUES:
        raise TooLarge(f"the body holds over {limits.BODY_VALUES:,} values; split it")
    await reservation.for_parsing(len(data) + values * _PARSED_BYTES_PER_VALUE)
    return data


async def read_json(request: Request) -> Any:
    """The body as JSON, whatever content type it claims."""
    return await parse_json(await read(request))


async def parse_json(data: bytes) -> Any:
    """A body that has been read, as JSON."""
    return await work.offload(work.items_in(data), json.parse, data)


async def read_file(request: Request, most: int, swelling: int) -> io.BytesIO:
    """The bytes as they were sent, once there is memory for `swelling` times as many."""
    size = int(request.headers.get("content-length", most))
    _check_size(size, most)
    await request.state.reservation.for_parsing(swelling * size)
    file = io.BytesIO()
    async for piece in _arriving(request):
        _check_size(file.tell() + len(piece), most)
        file.write(piece)
    return file


def retry_key(request: Request, data: bytes) -> str | None:
    """From the Idempotency-Key and the body, so that a key reused by mistake loses nothing."""
    key = dict(request.scope["headers"]).get(b"idempotency-key")
    return hashlib.blake2b(key + b"\n" + data, digest_size=12).hexdigest() if key else None


async def _arriving(request: Request) -> AsyncIterator[bytes]:
    while (message := await request.receive())["type"] == "http.request":
        yield message["body"]
        if not message.get("more_body"):
            return
    raise Unreadable("the connection closed before the whole body arrived")


async def _unpacked(data: bytes) -> AsyncIterator[bytes]:
    """Piece by piece, so that a body that swells is stopped early and others get their turns."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while piece := await work.offload(work.items_in(data), file.read, _UNPACKED_AT_A_TIME):
                yield piece
                if len(piece) == _UNPACKED_AT_A_TIME:
                    await asyncio.sleep(0)
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable(f"the body is not valid gzip ({error}); pack it again") from None


async def _gather(first: bytes, rest: AsyncIterator[bytes], reservation: Reservation) -> bytes:
    with io.BytesIO() as whole:  # frees the bytes at once, though a refusal's traceback may linger
        whole.write(first)
        async for piece in rest:
            _check_size(whole.tell() + len(piece), limits.BODY_BYTES)
            reservation.add_body_bytes(len(piece))
            whole.write(piece)
        return whole.getvalue()


def _count_values(data: bytes) -> int:
    """About how many JSON values there are, or lines if those are more."""
    return max(sum(map(data.count, b",[{")), data.count(b"\n"))


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise TooLarge(
            f"the body is over the limit of {most // limits.MIB:,} MiB, unpacked; split it"
        )
