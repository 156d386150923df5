"""uvicorn's connection, with the limits that it lacks: on headers, on stalling and on numbers.

Nothing here sets a timer for a request. A doorman looks at every connection once a second.
"""

import asyncio
import contextlib
import resource
from collections.abc import Collection
from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from service import limits
from service.http import replies
from service.http.memory import Memory

_PROGRESS_BYTES = 1024
"""A client that sends less than this within its patience has stalled."""
_CROWDED_PATIENCE = 2
_CROWDED_ROUNDS = 5
_PATIENCES_PER_REQUEST = 10
_SPARE_FILES = 200
_PIPELINED_REQUESTS = 1_000
_FULL = "the service has too many connections; try again shortly"


class Doorman:
    """Hangs up on stalled clients; sooner when what they hold is wanted by others."""

    def __init__(self, memory: Memory, patience: int) -> None:
        self.connections: Collection[Any] = ()
        self.requests: Collection[Any] = ()
        self.most_connections = min(limits.CONNECTIONS, _open_files_allowed() - _SPARE_FILES)
        self.closing = False
        self._memory = memory
        self._patience = patience
        self._buffered = 0
        self._crowded_rounds = 0

    def make_round(self) -> None:
        """Call it once a second. Counting rounds, it blames no client for a pause of ours."""
        if self._memory.ran_short() or self._buffered > limits.POOL_BYTES:
            self._crowded_rounds = _CROWDED_ROUNDS
        crowded, self._crowded_rounds = self._crowded_rounds > 0, self._crowded_rounds - 1
        full = self.closing or len(self.connections) >= self.most_connections
        self._buffered = sum(
            each.check(self._patience, crowded, full) for each in list(self.connections)
        )


class Connection(HttpToolsProtocol):
    """One client's."""

    _arriving = True
    _close_once_whole = False
    _served: RequestResponseCycle | None = None
    _request_bytes = _head_bytes = _progress = _unsent = 0
    _quiet_rounds = _arriving_rounds = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._doorman: Doorman = self.app_state["doorman"]
        self._doorman.connections, self._doorman.requests = self.connections, self.tasks
        excess = len(self.connections) - self._doorman.most_connections
        if excess > _SPARE_FILES // 2:
            self._refuse(503, _FULL)
        elif excess > 0:
            # Its request is read first: hanging up on unread bytes can lose the reply.
            self.app = replies.error(503, _FULL)
            self.app.headers["Connection"] = "close"

    def connection_lost(self, exc: Exception | None) -> None:
        # The parent tells only the newest request, which with pipelining is not the one served.
        if self._served is not None and not self._served.response_complete:
            self._served.disconnected = True
            self._served.message_event.set()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._arriving = True
        self._head_bytes += len(data)
        self._progress += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as offer:
            self._decline_upgrade(data[offer.args[0] :])
        except httptools.HttpParserError:
            if len(getattr(self, "url", b"")) > limits.URL_BYTES:
                self._refuse(413, f"the URL is over {limits.URL_BYTES:,} bytes; shorten it")
            else:
                self._refuse(400, "this is not valid HTTP/1.1; percent-encode the URL, use no TLS")
        else:
            if self._head_bytes > limits.HEAD_BYTES:
                self._refuse(413, f"the headers are over {limits.HEAD_BYTES:,} bytes; send fewer")
            elif len(self.pipeline) > _PIPELINED_REQUESTS:
                self.transport.abort()
            elif self._arriving and (cycle := self.cycle) and not cycle.keep_alive:
                # Closing after an early refusal would reset a client that is still sending, such
                # as Python's urllib, before it could read why.
                cycle.keep_alive = self._close_once_whole = cycle.scope is self.scope

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._request_bytes += len(body)
        HttpToolsProtocol.on_body(self, body)

    def on_message_complete(self) -> None:
        self._arriving = False
        self._request_bytes = self._head_bytes = self._quiet_rounds = self._arriving_rounds = 0
        HttpToolsProtocol.on_message_complete(self)
        if self._close_once_whole:
            super().shutdown()

    def resume_writing(self) -> None:
        self._quiet_rounds = 0
        super().resume_writing()

    def shutdown(self) -> None:
        self._doorman.closing = True
        super().shutdown()

    def check(self, patience: int, crowded: bool, full: bool) -> int:
        """Hangs up if the client has stalled. Returns the bytes that the connection buffers."""
        unsent = self.transport.get_write_buffer_size()
        serving = self.cycle is not None and not self.cycle.response_complete
        sending = self._arriving and not self.flow.read_paused
        moved = self._progress >= _PROGRESS_BYTES or unsent < self._unsent
        self._unsent = unsent
        self._arriving_rounds += sending
        if moved or (serving and not sending and not unsent):
            self._progress = self._quiet_rounds = 0
        else:
            self._quiet_rounds += 1

        held = unsent + self._head_bytes
        holds_much = unsent or self._head_bytes + self._request_bytes > limits.SMALL_BYTES
        if (full or (crowded and holds_much)) and self._quiet_rounds >= _CROWDED_PATIENCE:
            self._hang_up(503, "the request stalled while the service was busy; send it again")
        elif not (sending or unsent):
            if self._quiet_rounds > self.timeout_keep_alive:
                self.transport.close()
        elif (
            self._quiet_rounds > patience
            or self._arriving_rounds > _PATIENCES_PER_REQUEST * patience
        ):
            self._hang_up(408, "the request arrived too slowly; send it again, or send less")
        return held

    def _hang_up(self, status: int, detail: str) -> None:
        if self._unsent:
            self.transport.abort()  # closing would wait for the client to read
        elif self._arriving and (self._head_bytes or self.cycle is not None):
            self._refuse(status, detail)
        else:
            self.transport.close()

    def _refuse(self, status: int, detail: str) -> None:
        """Ends the connection, with a reply unless that would be taken for another request's."""
        cycle = self.cycle
        if cycle is None:
            unanswered = True
        elif cycle.scope is self.scope:
            unanswered = not cycle.response_started and not self.pipeline
        else:
            unanswered = cycle.response_complete
        if unanswered and not self.transport.is_closing():
            reply = replies.error(status, detail)
            reply.headers["Connection"] = "close"
            head = b"".join(b"%b: %b\r\n" % header for header in reply.raw_headers)
            self.transport.write(b"%b%b\r\n%b" % (STATUS_LINE[status], head, bytes(reply.body)))
        if cycle is not None and not cycle.response_complete:
            cycle.disconnected = True
        self.transport.close()

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._served = cycle
        HttpToolsProtocol._start_asgi_task(self, cycle, app)

    def _should_upgrade(self) -> bool:
        return True  # so that the parent leaves such a request to `_decline_upgrade`

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java and `curl --http2` offer HTTP/2 unasked, and the parser then skips their body."""
        method = self.parser.get_method()
        if method == b"CONNECT":
            return self._refuse(400, "this service is no proxy; ask it directly")
        lines = [b"%b %b HTTP/1.1" % (method, self.url)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return self.data_received(b"\r\n".join([*lines, b"", rest]))


def _open_files_allowed() -> int:
    """The usual soft limit is 1,024, far fewer than a large network has gateways."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = limits.CONNECTIONS + _SPARE_FILES
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
