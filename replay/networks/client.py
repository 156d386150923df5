"""A running service, and a network on it as a transport."""

import logging
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from operator import itemgetter
from typing import Any, TypeVar
from urllib.parse import quote

import httpx
import msgspec
import numpy as np

from replay.errors import ReplayError
from replay.interrupts import uninterrupted
from replay.networks.transport import Array, Schedule, Settings, Value, if_kept

Reply = TypeVar("Reply")
Query = Mapping[str, Any] | None

TIMEOUT = httpx.Timeout(60.0, connect=10.0)
TRIES_WHEN_BUSY = 10
LONGEST_WAIT_SECONDS = 5.0
LOCATIONS_PER_REQUEST = 5_000

log = logging.getLogger(__name__)
_estimate = itemgetter("estimate", "low", "high")


class _Location(msgspec.Struct):
    location: str
    lat: float | None = None
    lon: float | None = None


class _Locations(msgspec.Struct):
    locations: list[_Location]


class Rejection(msgspec.Struct):
    index: int
    reason: str


class Receipt(msgspec.Struct):
    """The reply to `POST /observations`."""

    accepted: int
    duplicate: int
    late: int
    rejected: list[Rejection]


class Client:
    """Requests to one service. Every failure is a `ReplayError`."""

    def __init__(self, url: str, api_key: str | None = None, *, temporary: bool = False) -> None:
        headers = {"Content-Type": "application/json"}
        if api_key:
            if not (api_key.isascii() and api_key.isprintable()):
                raise ReplayError("the API key holds a character that no key has; copy it again")
            headers["Authorization"] = f"Bearer {api_key.strip()}"
        try:
            # The user's proxy is for the user's services, not for one on our own loopback port.
            self.http = httpx.Client(
                base_url=url, headers=headers, timeout=TIMEOUT, trust_env=not temporary
            )
        except httpx.InvalidURL as error:
            raise ReplayError(f"--url is not an address: {error}") from error
        if self.http.base_url.scheme not in ("http", "https") or not self.http.base_url.host:
            raise ReplayError("--url must start with http:// or https://, then name a host")
        self.temporary = temporary
        self.address = str(self.http.base_url.copy_with(userinfo=b"")).rstrip("/")

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.http.close()

    def call(
        self,
        method: str,
        path: str,
        params: Query = None,
        body: object = None,
        *,
        also_fine: int | None = None,
    ) -> httpx.Response:
        """Send a request, again if the service is busy: all of ours are safe to repeat."""
        content = None if body is None else msgspec.json.encode(body)
        for _ in range(TRIES_WHEN_BUSY):
            try:
                reply = self._send(method, path, params, content)
            except httpx.HTTPError as error:
                raise ReplayError(
                    f"no answer from the service at {self.address} ({error}); "
                    "check that it is running at that address"
                ) from error
            if reply.status_code != httpx.codes.SERVICE_UNAVAILABLE:
                break
            asked = reply.headers.get("Retry-After", "")
            time.sleep(min(int(asked) if asked.isdecimal() else 1, LONGEST_WAIT_SECONDS))
        if not reply.is_success and reply.status_code != also_fine:
            raise self.refusal(reply)
        return reply

    def read(self, reply: httpx.Response, shape: type[Reply]) -> Reply:
        try:
            return msgspec.json.decode(reply.content, type=shape)
        except msgspec.DecodeError as error:
            raise self.refusal(reply) from error

    def register(self, network: str, locations: Sequence[Settings]) -> None:
        for start in range(0, len(locations), LOCATIONS_PER_REQUEST):
            some = locations[start : start + LOCATIONS_PER_REQUEST]
            self.call("PUT", "/locations", {"network": network}, some)

    def positions_of(self, network: str) -> dict[str, tuple[float | None, float | None]]:
        reply = self.call("GET", "/locations", {"network": network}, also_fine=404)
        listed = self.read(reply, _Locations).locations if reply.is_success else []
        return {each.location: (each.lat, each.lon) for each in listed}

    def quantities_of(self, network: str) -> list[str]:
        return list(self.read(self.call("GET", _path_of(network)), dict)["settings"]["quantities"])

    def configure(self, network: str, settings: Settings, also_fine: int | None = None) -> None:
        self.call("PUT", _path_of(network), body=settings, also_fine=also_fine)

    def post(
        self,
        network: str,
        locations: Sequence[str],
        values: Sequence[Value],
        times: Sequence[float],
    ) -> Receipt:
        readings = [
            {"location": name, "values" if isinstance(value, dict) else "value": value, "time": at}
            for name, value, at in zip(locations, values, times, strict=True)
        ]
        reply = self.call("POST", "/observations", {"network": network}, readings, also_fine=422)
        return self.read(reply, Receipt)

    @contextmanager
    def fresh_network(
        self, locations: Sequence[Settings], settings: Settings
    ) -> Iterator["OverHttp"]:
        """A network that nobody else uses, removed afterwards."""
        name = f"replay-{secrets.token_hex(8)}"
        # Proves the address and the key before there is anything to remove.
        self.call("GET", _path_of(name), also_fine=404)
        try:
            self.configure(name, settings)
            self.register(name, locations)
            yield OverHttp(self, name, [each["location"] for each in locations])
        finally:
            with uninterrupted:
                self._remove(name)

    def _send(self, method: str, path: str, params: Query, content: bytes | None) -> httpx.Response:
        send = partial(self.http.request, method, path, params=params, content=content)
        # An abandoned write could land after the network's removal and create it again.
        with uninterrupted:
            try:
                return send()
            except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
                # Servers and proxies close a kept connection when it suits them.
                return send()

    def _remove(self, network: str) -> None:
        try:
            self.call("DELETE", _path_of(network), also_fine=404)
        except ReplayError as error:
            if not self.temporary:
                log.warning(
                    "Remove the replay's network with DELETE %s: %s", _path_of(network), error
                )

    def refusal(self, reply: httpx.Response) -> ReplayError:
        try:
            detail: Any = reply.json()["detail"]
        except (ValueError, KeyError, TypeError):
            detail = "not a reply that raptor-service gives; check --url"
        if reply.status_code in (401, 403):
            detail = f"{detail} (give the service's own key as RAPTOR_API_KEY or --api-key)"
        asked = f"{reply.request.method} {reply.request.url.path}"
        return ReplayError(f"{self.address} answered {asked} with {reply.status_code}: {detail}")


class OverHttp:
    """A network on a service, driven as a gateway drives it."""

    def __init__(self, client: Client, name: str, locations: Sequence[str]) -> None:
        self._client = client
        self.name = name
        self._columns = {location: column for column, location in enumerate(locations)}

    def schedule(self, at: float, among: list[str] | None) -> Schedule:
        return self._get("/schedule", Schedule, at=at, among=among)

    def plan(self, at: float, steps: int) -> list[list[str]]:
        return [step["locations"] for step in self._get("/plan", dict, at=at, steps=steps)["steps"]]

    def wake(self, location: str, at: float) -> float:
        return _seconds(self._get("/wake", dict, location=location, at=at)["wake_at"])

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None:
        for bad in self._client.post(self.name, locations, values, times).rejected:
            raise ReplayError(
                f"the service rejected a reading of {locations[bad.index]!r}: {bad.reason}"
            )

    def estimates(self, at: float, quantity: str | None) -> Array:
        known = np.full((4, len(self._columns)), np.nan)
        for row in self._get("/estimates", dict, at=at, quantity=quantity)["locations"]:
            chance = (row.get("chance_above") or 0) + (row.get("chance_below") or 0)
            known[:, self._columns[row["location"]]] = *_estimate(row), chance
        return known

    def series(self, since: float, every: float, count: int, quantity: str | None) -> Array | None:
        until = since + every * (count - 1)
        query = self._query(since=since, until=until, every=every, quantity=quantity)
        known = np.full((3, count, len(self._columns)), np.nan)
        while True:
            page = self._client.read(self._client.call("GET", "/series", query), dict)
            for row in page["series"]:
                step = round((_seconds(row["time"]) - since) / every)
                known[:, step, self._columns[row["location"]]] = _estimate(row)
            if page["next"] is None:
                return if_kept(known)
            query["cursor"] = page["next"]

    def _get(self, path: str, shape: type[Reply], **query: object) -> Reply:
        return self._client.read(self._client.call("GET", path, self._query(**query)), shape)

    def _query(self, **given: object) -> dict[str, object]:
        return {"network": self.name} | {name: it for name, it in given.items() if it is not None}


def _seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


def _path_of(network: str) -> str:
    # With its dots escaped, a name such as ".." is not taken for part of the path.
    return "/networks/" + quote(network, safe="").replace(".", "%2E")
