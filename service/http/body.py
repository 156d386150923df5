"""Request bodies: bounded in size and time, gzipped or not, whatever their content type."""

import asyncio
import codecs
import gzip
import io
import zlib
from typing import Any

import pydantic_core
from starlette.types import Receive

from service import limits, work
from service.errors import TooLarge, TooSlow, Unavailable, Unreadable

_HEAVY_BYTES = 500_000
_TOO_LARGE = (
    f"the body is over the limit of {limits.BODY_BYTES // limits.MIB} MiB, unpacked; split it"
)
_SMALL_BYTES = 64_000
"""Bodies this small are always taken, so that large ones cannot crowd out ordinary gateways."""


class Allowance:
    """The bytes of request bodies that one worker holds."""

    def __init__(self) -> None:
        self.held = 0


class Body:
    """One request's body, counted against the worker's allowance until it is released."""

    __slots__ = ("_allowance", "_headers", "_held", "_receive")

    def __init__(self, receive: Receive, headers: dict[bytes, bytes], allowance: Allowance) -> None:
        self._receive = receive
        self._headers = headers
        self._allowance = allowance
        self._held = 0

    async def read(self, most: int = limits.BODY_BYTES) -> bytes:
        """The unpacked bytes."""
        if int(self._headers.get(b"content-length", 0)) > most:
            raise TooLarge(_TOO_LARGE)
        # No timer yet: it would cost every request, and one that has sent nothing holds nothing.
        message = await self._receive()
        data: bytes = message.get("body", b"")
        self._hold(len(data), most)
        if message.get("more_body", message["type"] != "http.request"):
            data += await self._read_rest(most)
        encoding = self._headers.get(b"content-encoding", b"identity").lower()
        if encoding == b"identity":
            return data
        if encoding not in (b"gzip", b"x-gzip"):
            raise Unreadable("this Content-Encoding is not supported; send gzip or none")
        packed, data = len(data), await asyncio.to_thread(_gunzip, data, most)
        self._hold(max(len(data) - packed, 0), most)
        return data

    def release(self) -> None:
        """Gives the bytes back to the allowance."""
        self._allowance.held -= self._held
        self._held = 0

    async def _read_rest(self, most: int) -> bytes:
        pieces = []
        try:
            async with asyncio.timeout(limits.BODY_SECONDS):
                while (message := await self._receive())["type"] == "http.request":
                    pieces.append(message["body"])
                    self._hold(len(message["body"]), most)
                    if not message.get("more_body"):
                        return b"".join(pieces)
        except TimeoutError:
            raise TooSlow(
                f"the body took over {limits.BODY_SECONDS:.0f} s to arrive; send smaller ones"
            ) from None
        raise Unreadable("the connection closed before the whole body arrived")

    def _hold(self, size: int, most: int) -> None:
        self._held += size
        self._allowance.held += size
        if self._held > most:
            raise TooLarge(_TOO_LARGE)
        if self._held > _SMALL_BYTES and self._allowance.held > limits.BODY_BYTES_IN_FLIGHT:
            raise Unavailable("the service is busy with other large requests; try again shortly")


async def parse_json(data: bytes) -> Any:
    """Also reads the bare NaN and Infinity that Python writes, so that each is refused alone."""
    heavy = len(data) > _HEAVY_BYTES
    if heavy and sum(map(data.count, b",[{")) > limits.BODY_VALUES:
        raise TooLarge(f"the body holds over {limits.BODY_VALUES:,} JSON values; split it")
    try:
        return await work.run(heavy, pydantic_core.from_json, data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise Unreadable(
            f"the body cannot be read as JSON ({error}); send UTF-8 JSON, nested at most 200 deep, "
            "with Content-Encoding: gzip if it is packed"
        ) from None


def _gunzip(data: bytes, most: int) -> bytes:
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable(f"the body is not valid gzip ({error}); pack it again") from None
