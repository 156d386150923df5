"""How the client sends a request: the API key, retries, errors and the service's clock."""

import logging
import os
import random
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Self, TypeVar

import httpx
import msgspec

from service.client.arguments import plain_query
from service.replies import Error, Receipt

log = logging.getLogger(__name__)

Reply = TypeVar("Reply")

ITEMS_PER_REQUEST = 5_000

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_TIMEOUT = httpx.Timeout(60.0, connect=5.0)
_FIRST_BACK_OFF_SECONDS = 0.1
_LONGEST_BACK_OFF_SECONDS = 10.0
_LONGEST_RETRY_AFTER_SECONDS = 3600.0
_CLOCK_TOLERANCE_SECONDS = 30.0


class ServiceError(Exception):
    """A request failed. `status` is the HTTP status, or None if the service gave no reply."""

    was_retried = False
    """Whether this was a retry. If so, the service may have applied an earlier attempt."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class ServiceUnavailable(ServiceError):
    """The service was unreachable or busy for all of `retry_seconds`.

    A write may or may not have been applied. The same request may succeed later.
    """

    retry_after = 0.0
    """How many seconds the service asked the caller to wait."""


class BaseClient:
    """Sends requests to one service. `Client` adds a method for each route."""

    def __init__(
        self,
        url: str = "http://localhost:8000",
        network: str = "default",
        *,
        key: str | None = None,
        retry_seconds: float = 30.0,
        **options: Any,
    ) -> None:
        key = (os.environ.get("RAPTOR_API_KEY", "") if key is None else key).strip()
        if not key.isprintable():
            raise ValueError("the API key contains an unprintable character; copy it again")
        try:
            parsed = httpx.URL(url)
        except httpx.InvalidURL as error:
            raise ValueError(f"the service's URL is malformed: {error}") from None
        if parsed.scheme not in ("http", "https") or not parsed.host:
            raise ValueError("the service's URL must start with http:// or https://, then a host")
        options.setdefault("timeout", _TIMEOUT)
        if parsed.scheme == "http" and parsed.host in _THIS_MACHINE:
            # Ignore HTTP_PROXY: that proxy could not reach the service, and would see the key.
            options.setdefault("trust_env", False)
        self.http = httpx.Client(base_url=parsed, **options)
        self.http.headers.update({b"Content-Type": b"application/json"})
        if key:
            self.http.headers.update({b"Authorization": f"Bearer {key}".encode()})
        self.address = str(parsed.copy_with(userinfo=b"")).rstrip("/")
        """The service's URL, without any password."""
        self.network, self.retry_seconds = network, retry_seconds
        self._clock_is_right = False
        """Whether the Date header of the last successful reply agreed with this machine's clock."""
        self._service_epoch: float | None = None
        """While this machine's clock is wrong, the service's time minus `time.monotonic()`.

        The monotonic clock is used because NTP may correct the wall clock at any moment.
        """
        self._last_microsecond = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections."""
        self.http.close()

    def request(
        self, method: str, path: str, reply_type: type[Reply], body: object = None, **query: Any
    ) -> Reply:
        """Call a JSON route, and decode its reply as `reply_type`, which may be `dict`.

        A request that fails for a temporary reason is sent again, so it must be safe to repeat.
        Query parameters that are None are left out.
        """
        content = None if body is None else msgspec.json.encode(body)
        query = plain_query(query)
        back_off, deadline = _FIRST_BACK_OFF_SECONDS, None
        while True:
            try:
                return self._decode(self._send(method, path, query, content), reply_type)
            except ServiceError as error:
                error.was_retried = deadline is not None
                if not isinstance(error, ServiceUnavailable):
                    raise
                deadline = deadline or time.monotonic() + self.retry_seconds
                seconds_left = deadline - time.monotonic()
                if seconds_left <= error.retry_after:
                    raise
                # The random factor keeps gateways from all coming back in the same instant.
                wait = max(error.retry_after, min(back_off * random.uniform(0.5, 1), seconds_left))
                # The first failure is not logged, since servers often close idle connections.
                if error.was_retried:
                    log.warning("%s; trying again in %.1f s", error, wait)
            time.sleep(wait)
            back_off = min(2 * back_off, _LONGEST_BACK_OFF_SECONDS)

    def stamp(self, seconds_ago: float = 0.0) -> float:
        """The Unix timestamp for a reading that was taken `seconds_ago`. This makes no request.

        If the last reply showed this machine's clock to be over 30 s wrong, the service's clock is
        used. Each timestamp is at least a microsecond after the previous one, so no two readings
        share one, unless the clock has been set back by more than a second.
        """
        now = round((self._now() - seconds_ago) * 1e6)
        was_set_back = now < self._last_microsecond - 1e6
        stamp = now if was_set_back else max(now, self._last_microsecond + 1)
        self._last_microsecond = stamp
        return stamp / 1e6

    def _send(
        self, method: str, path: str, query: dict[str, Any], content: bytes | None
    ) -> httpx.Response:
        started = time.monotonic()
        try:
            response = self.http.request(method, path, params=query, content=content)
        except httpx.InvalidURL as error:
            raise ServiceError(f"{method} {path} cannot be sent: {error}") from None
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
            raise ServiceUnavailable(
                f"no answer from the service at {self.address} ({cause})"
            ) from None
        if response.is_success:
            self._compare_clocks(response, time.monotonic() - started)
        return response

    def _compare_clocks(self, response: httpx.Response, seconds_taken: float) -> None:
        """Compare the local clock with the Date header. If they differ, use the service's time."""
        ahead = _seconds_until(response.headers.get("Date", ""))
        tolerance, theirs = _CLOCK_TOLERANCE_SECONDS + seconds_taken, time.time() + ahead
        self._clock_is_right = abs(ahead) <= tolerance
        if self._clock_is_right:
            self._service_epoch = None
        elif abs(self._now() - theirs) > tolerance:
            # The header is imprecise, so resynchronise only after a large drift. Doing so at every
            # reply would make timestamps jump about.
            self._service_epoch = theirs - time.monotonic()

    def _now(self) -> float:
        epoch = self._service_epoch
        return time.time() if epoch is None else epoch + time.monotonic()

    def _decode(self, response: httpx.Response, reply_type: type[Reply]) -> Reply:
        status = response.status_code
        # When every reading is rejected, the receipt comes with status 422.
        if response.is_success or (status == 422 and reply_type is Receipt):
            with suppress(msgspec.DecodeError):
                return msgspec.json.decode(response.content, type=reply_type)
        try:
            detail = msgspec.json.decode(response.content, type=Error).detail
        except msgspec.DecodeError:
            detail = "this reply is not from evar-raptor; check the service's URL and any proxy"
        asked = f"{response.request.method} {response.url.path}"
        message = f"{self.address} answered {asked} with {status}: {detail}"
        if status < 500 and status not in (408, 429):
            raise ServiceError(message, status)
        error = ServiceUnavailable(message, status)
        asked_wait = response.headers.get("Retry-After", "")
        seconds = float(asked_wait) if asked_wait.isdecimal() else _seconds_until(asked_wait)
        error.retry_after = min(max(seconds, 0.0), _LONGEST_RETRY_AFTER_SECONDS)
        raise error


def in_parts(
    send: Callable[[list[Any]], Reply], items: list[Any], start: int = 0
) -> Iterator[tuple[int, Reply]]:
    """Send the items in order, halving any part that is too large for the service or a proxy.

    Yields the index at which each part starts, and its reply.
    """
    if len(items) <= ITEMS_PER_REQUEST:
        try:
            yield start, send(items)
            return
        except ServiceError as error:
            if error.status != 413 or len(items) < 2:
                raise
    half = len(items) // 2
    yield from in_parts(send, items[:half], start)
    yield from in_parts(send, items[half:], start + half)


def _seconds_until(http_date: str) -> float:
    """How many seconds an HTTP date is ahead of this machine's clock, or 0 if it is invalid."""
    try:
        return parsedate_to_datetime(http_date).timestamp() - time.time()
    except ValueError:
        return 0.0
