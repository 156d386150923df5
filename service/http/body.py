"""Request bodies: bounded in size, gzipped or not, whatever their content type."""

import asyncio
import codecs
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from typing import Any

import pydantic_core
from starlette.types import Receive

from service import limits, work
from service.errors import TooLarge, Unreadable
from service.http.memory import Claim

_HEAVY_BYTES = 500_000
_PARSED_BYTES_PER_VALUE = 150
_PARSED_BYTES_PER_BYTE = 50
"""What the densest JSON takes once parsed. Assuming it spares small bodies a count."""
_UNPACKED_AT_A_TIME = 256 * 1024


class Body:
    """One request's body. What is read, and what it will parse into, counts against the claim."""

    __slots__ = ("_claim", "_headers", "_receive")

    def __init__(self, receive: Receive, headers: dict[bytes, bytes], claim: Claim) -> None:
        self._receive = receive
        self._headers = headers
        self._claim = claim

    async def read(self) -> bytes:
        """The unpacked bytes, once there is room to parse them."""
        claim = self._claim
        self._check_declared(limits.BODY_BYTES)
        message = await self._receive()
        data: bytes = message.get("body", b"")
        claim.add_body_bytes(len(data))
        if message.get("more_body", message["type"] != "http.request"):
            data = await self._gather(data, self._arriving())
        if (encoding := self._headers.get(b"content-encoding")) and encoding.lower() != b"identity":
            if encoding.lower() not in (b"gzip", b"x-gzip"):
                raise Unreadable("this Content-Encoding is not supported; send gzip or none")
            data = await self._gather(b"", _unpacked(data))
        if len(data) <= limits.SMALL_BODY_BYTES:
            tiny = len(data) <= limits.TINY_BODY_BYTES
            room = claim.allowance.tiny_bodies if tiny else claim.allowance.small_bodies
            await claim.take(room, len(data) * _PARSED_BYTES_PER_BYTE)
            return data
        values = await work.run(len(data) > _HEAVY_BYTES, _count_values, data)
        if values > limits.BODY_VALUES:
            raise TooLarge(f"the body holds over {limits.BODY_VALUES:,} values; split it")
        await claim.take(claim.allowance.large_bodies, len(data) + values * _PARSED_BYTES_PER_VALUE)
        return data

    async def file(self, most: int, swelling: int) -> io.BytesIO:
        """The bytes as they were sent, once there is room for `swelling` times as many."""
        size = self._check_declared(most) or most
        await self._claim.take(self._claim.allowance.files, swelling * size)
        file = io.BytesIO()
        async for piece in self._arriving():
            if file.tell() + len(piece) > most:
                raise _too_large(most)
            file.write(piece)
        return file

    def _check_declared(self, most: int) -> int:
        if (size := float(self._headers.get(b"content-length", 0))) > most:
            raise _too_large(most)
        return int(size)

    async def _arriving(self) -> AsyncIterator[bytes]:
        while (message := await self._receive())["type"] == "http.request":
            yield message["body"]
            if not message.get("more_body"):
                return
        raise Unreadable("the connection closed before the whole body arrived")

    async def _gather(self, first: bytes, rest: AsyncIterator[bytes]) -> bytes:
        whole = io.BytesIO()
        whole.write(first)
        with whole:  # frees the bytes at once, though a refusal's traceback may linger
            async for piece in rest:
                if whole.tell() + len(piece) > limits.BODY_BYTES:
                    raise _too_large(limits.BODY_BYTES)
                self._claim.add_body_bytes(len(piece))
                whole.write(piece)
            return whole.getvalue()


async def parse_json(data: bytes) -> Any:
    """Also reads the bare NaN and Infinity that Python writes, so that each is refused alone."""
    heavy = len(data) > _HEAVY_BYTES
    try:
        return await work.run(heavy, pydantic_core.from_json, data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise Unreadable(
            f"the body cannot be read as JSON ({error}); send UTF-8 JSON, nested at most 200 deep, "
            "with Content-Encoding: gzip if it is packed"
        ) from None


async def _unpacked(data: bytes) -> AsyncIterator[bytes]:
    """Piece by piece, so that a body that swells is stopped early and others get their turns."""
    heavy = len(data) > limits.SMALL_BODY_BYTES
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            while piece := await work.run(heavy, file.read, _UNPACKED_AT_A_TIME):
                yield piece
                if len(piece) == _UNPACKED_AT_A_TIME:
                    await asyncio.sleep(0)
    except (OSError, EOFError, zlib.error) as error:
        raise Unreadable(f"the body is not valid gzip ({error}); pack it again") from None


def _count_values(data: bytes) -> int:
    """About how many JSON values there are, or lines if those are more."""
    return max(sum(map(data.count, b",[{")), data.count(b"\n"))


def _too_large(most: int) -> TooLarge:
    return TooLarge(f"the body is over the limit of {most // limits.MIB:,} MiB, unpacked; split it")
