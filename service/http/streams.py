"""Long replies, which are computed while they are sent and only as fast as the client reads."""

import math
import time
from collections.abc import Iterator, Mapping

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

CHUNK_BYTES = 256 * 1024
_TURN_SECONDS = 0.01
"""How long one reply may compute before the network's other requests get a turn."""


class Stream(Response):
    """A response whose `pieces` are computed in a thread, a few milliseconds' worth at a time.

    The work is queued under the network that the route passed to `Call.reserve_reply`, so it does
    not delay other networks (see `work.Turns`). The first chunk is computed before the status is
    sent, so an early failure still gets a proper error, and a short reply gets a Content-Length.

    We avoid Starlette's `StreamingResponse`, as it keeps a cancelled reply in a reference cycle.
    """

    background = None

    def __init__(
        self, pieces: Iterator[bytes], media_type: str, headers: Mapping[str, str] | None = None
    ) -> None:
        self._pieces = pieces
        self.status_code, self.media_type = 200, media_type
        self.init_headers(headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        store, network = scope["state"]["store"], scope["state"]["reservation"].network
        chunk, more = await store.ask(network, math.inf, self._next_chunk)
        if not more:
            self.headers["Content-Length"] = str(len(chunk))
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        while more and scope["method"] != "HEAD":
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
            chunk, more = await store.ask(network, math.inf, self._next_chunk)
        await send({"type": "http.response.body", "body": chunk})

    def _next_chunk(self) -> tuple[bytes, bool]:
        """Join pieces up to a size or time limit. Return the chunk and whether more may follow."""
        taken, size, end = [], 0, time.monotonic() + _TURN_SECONDS
        for piece in self._pieces:
            taken.append(piece)
            size += len(piece)
            if size >= CHUNK_BYTES or time.monotonic() >= end:
                return b"".join(taken), True
        return b"".join(taken), False
