"""Limits on clients' connections: how many, how large their headers, and how long they may stall.

uvicorn has no option for the last two. Its `limit_concurrency` answers in plain text without
Retry-After, and lets idle connections keep others out. So we subclass its protocol and use its
internal state. pyproject.toml therefore caps uvicorn's version, and test_connections.py tries every
behaviour here.
"""

import asyncio
import contextlib
import resource
from collections import deque

import httptools
from uvicorn.protocols.http.httptools_impl import (
    STATUS_LINE,
    HttpToolsProtocol,
    RequestResponseCycle,
)

from service import limits
from service.http import responses
from service.http.accounting import abandon
from service.http.memory import Memory

_SPARE_FILES = 200
"""File descriptors kept free for Redis, for files, and for refusing excess connections."""
_FULL = "the service has too many connections; try again shortly"


class Watchdog:
    """Disconnects stalled clients, and does so sooner when memory or connections run short."""

    def __init__(self, memory: Memory, timeout: int) -> None:
        self.connections: set[LimitedConnection] = set()
        self.most_connections = _raise_open_files() - _SPARE_FILES
        self.stopping = False
        self._memory = memory
        self._timeout = timeout
        self._shortage_seconds = 0

    def tick(self) -> None:
        """Check every connection. Call this once a second.

        Timeouts count these calls, not clock time, so a pause of the worker times no client out.
        """
        buffered = sum(connection.tick() for connection in self.connections)
        if self._memory.ran_short() or buffered > limits.POOL_BYTES:
            self._shortage_seconds = 2 * limits.BUSY_TIMEOUT_SECONDS
        full = self.stopping or len(self.connections) >= self.most_connections
        crowded = self._memory.crowded()
        for connection in list(self.connections):
            short = self._shortage_seconds > 0 or (crowded and connection.network() in crowded)
            if full or (short and connection.holds_memory()):
                connection.hang_up_if_paused()
            connection.hang_up_if_timed_out(self._timeout)
        self._shortage_seconds -= 1


class LimitedConnection(HttpToolsProtocol):
    """One client's connection."""

    _arriving = True
    """Whether a request has yet to arrive in full. This is true of a new connection too."""
    _close_after_request = False
    _head_bytes = _body_bytes = _recent_bytes = _unsent_bytes = 0
    _quiet_seconds = _arriving_seconds = 0
    """Seconds since the client last made progress, and seconds spent receiving this request."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.unanswered: deque[RequestResponseCycle] = deque()
        self._watchdog: Watchdog = self.app_state["watchdog"]
        self._watchdog.connections.add(self)
        excess = len(self._watchdog.connections) - self._watchdog.most_connections
        if excess > _SPARE_FILES // 2:
            self._refuse(503, _FULL)
        elif excess > 0:
            # Read the request before refusing it. Closing with unread bytes can lose the reply.
            self.app = responses.error(503, _FULL)
            self.app.headers["Connection"] = "close"

    def connection_lost(self, exc: Exception | None) -> None:
        self._watchdog.connections.discard(self)
        self._disconnect_requests()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        if not self._arriving:
            self._arriving, self._quiet_seconds = True, 0
        self._head_bytes += len(data)
        self._recent_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as offer:
            self._decline_upgrade(data[offer.args[0] :])
        except httptools.HttpParserError:
            if len(getattr(self, "url", b"")) > limits.URL_BYTES:
                self._refuse(413, f"the URL is over {limits.URL_BYTES:,} bytes; shorten it")
            else:
                self._refuse(400, "this is not valid HTTP/1.1; percent-encode the URL; use no TLS")
        else:
            if self._head_bytes > limits.HEAD_BYTES:
                self._refuse(413, f"the headers are over {limits.HEAD_BYTES:,} bytes; send fewer")
            elif len(self.unanswered) > limits.PIPELINED_REQUESTS:
                self.transport.abort()
            elif self._arriving and (cycle := self.cycle) and not cycle.keep_alive:
                # The client asked us to close after replying, but may still be sending. Stay open
                # until the whole request has arrived. Otherwise, if we refuse it early, Python's
                # urllib sees a connection reset instead of our error.
                cycle.keep_alive = self._close_after_request = cycle.scope is self.scope

    def on_headers_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_headers_complete()
            self.unanswered.append(self.cycle)

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        self._body_bytes += len(body)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._arriving = False
        self._head_bytes = self._body_bytes = self._quiet_seconds = self._arriving_seconds = 0
        if not self.parser.should_upgrade():
            super().on_message_complete()
        if self._close_after_request:
            super().shutdown()

    def on_response_complete(self) -> None:
        self.unanswered.popleft()
        if self.pipeline:
            super().on_response_complete()
        elif not self.transport.is_closing():
            # uvicorn would also start a keep-alive timer here. That costs time on every request,
            # and could close a client that is still reading. The watchdog closes idle connections.
            self.flow.resume_reading()

    def resume_writing(self) -> None:
        self._quiet_seconds = 0
        super().resume_writing()

    def shutdown(self) -> None:
        self._watchdog.stopping = True
        super().shutdown()

    def tick(self) -> int:
        """Note that a second has passed, and return the bytes buffered for this connection."""
        unsent = self.transport.get_write_buffer_size()
        moved = self._recent_bytes >= limits.PROGRESS_BYTES or unsent < self._unsent_bytes
        self._unsent_bytes = unsent
        self._arriving_seconds += self._arriving and not self.flow.read_paused
        if moved or (self.unanswered and not self._is_waiting_for_client()):
            self._recent_bytes = self._quiet_seconds = 0
        else:
            self._quiet_seconds += 1
        return unsent + self._head_bytes

    def holds_memory(self) -> bool:
        """Whether the connection holds an unread reply, or a large unfinished request."""
        return self._unsent_bytes > 0 or self._head_bytes + self._body_bytes > limits.SMALL_BYTES

    def network(self) -> str | None:
        """The network that the current reply is about."""
        state = self.unanswered[0].scope["state"] if self.unanswered else {}
        return state["reservation"].network if "reservation" in state else None

    def hang_up_if_paused(self) -> None:
        """Hang up if the client has paused even briefly. This is used when the worker is busy."""
        if self._quiet_seconds >= limits.BUSY_TIMEOUT_SECONDS:
            self._hang_up(503, "the request stalled while the service was busy; send it again")

    def hang_up_if_timed_out(self, timeout: int) -> None:
        """Hang up if the client has been idle, stalled or slow for longer than is allowed."""
        if not self._is_waiting_for_client():
            if self._quiet_seconds > self.timeout_keep_alive:
                self.transport.close()
        elif self._quiet_seconds > timeout or self._arriving_seconds > 10 * timeout:
            self._hang_up(408, "the request arrived too slowly; send it again, or send less")

    def _is_waiting_for_client(self) -> bool:
        return self._unsent_bytes > 0 or (self._arriving and not self.flow.read_paused)

    def _hang_up(self, status: int, detail: str) -> None:
        if self._unsent_bytes:
            self._disconnect_requests()
            self.transport.abort()  # closing would wait for the client to read
        elif self._arriving and (self._head_bytes or self.cycle is not None):
            self._refuse(status, detail)
        else:
            self.transport.close()

    def _refuse(self, status: int, detail: str) -> None:
        """Send an error and close. Omit the error if another reply is pending or has begun."""
        current = self.cycle if self.cycle and self.cycle.scope is self.scope else None
        begun = current is not None and current.response_started
        earlier = any(cycle is not current for cycle in self.unanswered)
        if not (begun or earlier or self.transport.is_closing()):
            response = responses.error(status, detail)
            response.headers["Connection"] = "close"
            head = b"".join(b"%b: %b\r\n" % header for header in response.raw_headers)
            self.transport.write(STATUS_LINE[status] + head + b"\r\n" + response.body)
        self._disconnect_requests()
        self.transport.close()

    def _disconnect_requests(self) -> None:
        """Mark every unanswered request as disconnected. uvicorn marks only the last one."""
        for cycle in self.unanswered:
            cycle.disconnected = True
            cycle.message_event.set()
            abandon(cycle.scope)

    def _decline_upgrade(self, rest: bytes) -> None:
        """Parse the request again without its Upgrade header.

        Java and `curl --http2` offer to switch to HTTP/2, which makes the parser skip their body.
        """
        method = self.parser.get_method()
        if method == b"CONNECT":
            return self._refuse(400, "this service is not a proxy; send requests to it directly")
        lines = [b"%b %b HTTP/1.1" % (method, self.url)]
        lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        return self.data_received(b"\r\n".join([*lines, b"", rest]))


def _raise_open_files() -> int:
    """Raise the limit on open files, and return it. The usual 1,024 allows too few connections."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = limits.CONNECTIONS + _SPARE_FILES
    if hard != resource.RLIM_INFINITY:
        wanted = min(wanted, hard)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
