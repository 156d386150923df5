"""Reads request bodies, within the limits on size and memory.

Routes read their own bodies, because FastAPI would read a whole body before the key was checked.
The Content-Type header is ignored, since many devices send a wrong one.
"""

import asyncio
import gzip
import hashlib
import io
import zlib
from collections.abc import AsyncIterator
from typing import Any

from service import limits, work
from service.errors import TooLarge, Unreadable
from service.formats import json
from service.http.routing import Call

_PARSED_BYTES_PER_VALUE = 150
_UNPACKED_AT_A_TIME = 256 * 1024


async def read(call: Call) -> bytes:
    """Read the body, unpack it if it is gzipped, and wait for the memory to parse it."""
    headers = call.raw_headers
    _check_size(int(headers.get(b"content-length", 0)), limits.BODY_BYTES)
    # Most bodies arrive in one message, and then need no buffer.
    message = await call.receive()
    data: bytes = message.get("body", b"")
    call.reservation.add_body_bytes(len(data))
    if message["type"] != "http.request" or message.get("more_body"):
        data = await _join(call, data, _arriving(call))
    encoding = headers.get(b"content-encoding", b"").lower()
    if encoding in (b"gzip", b"x-gzip"):
        data = await _join(call, b"", _unpacked(data))
    elif encoding not in (b"", b"identity"):
        raise Unreadable("this Content-Encoding is not supported; send gzip or none")
    values = await work.offload(work.items_in(data), _count_values, data)
    if values > limits.BODY_VALUES:
        raise TooLarge(f"the body holds over {limits.BODY_VALUES:,} values; split it")
    await call.reservation.for_parsing(len(data) + values * _PARSED_BYTES_PER_VALUE)
    return data


async def read_json(call: Call) -> Any:
    """Read the body and parse it as JSON."""
    return await parse_json(await read(call))


async def parse_json(data: bytes) -> Any:
    """Parse a body as JSON, in a thread if it is large."""
    return await work.offload(work.items_in(data), json.parse, data)


async def read_file(call: Call, most: int, expansion: int) -> io.BytesIO:
    """Read an upload of at most `most` bytes, reserving `expansion` times its size in memory."""
    size = int(call.raw_headers.get(b"content-length", most))
    _check_size(size, most)
    await call.reservation.for_parsing(expansion * size)
    file = io.BytesIO()
    async for piece in _arriving(call):
        _check_size(file.tell() + len(piece), most)
        file.write(piece)
    return file


def retry_key(call: Call, *content: bytes) -> str | None:
    """A hash that identifies retries of this request, or None if it has no Idempotency-Key.

    The hash includes `content`, so a client that reuses a key for new readings loses none of them.
    """
    if not (key := call.raw_headers.get(b"idempotency-key")):
        return None
    return hashlib.blake2b(b"".join([key, b"\n", *content]), digest_size=12).hexdigest()


async def _arriving(call: Call) -> AsyncIterator[bytes]:
    while (message := await call.receive())["type"] == "http.request":
        yield message["body"]
        if not message.get("more_body"):
            return
    raise Unreadable("the connection closed before the whole body arrived")


async def _unpacked(data: bytes) -> AsyncIterator[bytes]:
    """Unpack in pieces, so that a gzip bomb is stopped early and other requests are served."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while piece := await work.offload(work.items_in(data), file.read, _UNPACKED_AT_A_TIME):
                yield piece
                if len(piece) == _UNPACKED_AT_A_TIME:
                    await asyncio.sleep(0)
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable(f"the body is not valid gzip ({error}); compress it again") from None


async def _join(call: Call, first: bytes, rest: AsyncIterator[bytes]) -> bytes:
    # Closing the buffer frees it at once, even while an exception's traceback refers to it.
    with io.BytesIO() as whole:
        whole.write(first)
        async for piece in rest:
            _check_size(whole.tell() + len(piece), limits.BODY_BYTES)
            call.reservation.add_body_bytes(len(piece))
            whole.write(piece)
        return whole.getvalue()


def _count_values(data: bytes) -> int:
    """Estimate the number of JSON values or of lines, whichever is larger, without parsing."""
    return max(data.count(b",") + data.count(b"[") + data.count(b"{"), data.count(b"\n"))


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise TooLarge(
            f"the body is over the limit of {most // limits.MIB:,} MiB, unpacked; split it"
        )
