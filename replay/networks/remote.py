"""A network on a running service, which the replay drives as a gateway would."""

import logging
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import httpx
import numpy as np

from replay.errors import ReplayError
from replay.interrupts import uninterrupted
from replay.networks.transport import Choice, Settings, Value, WakeUp
from replay.tables.table import Array
from service.client import Client, ServiceError

log = logging.getLogger(__name__)

REMOVAL_RETRY_SECONDS = 5.0
"""How long to retry deleting the replay's network. It is short because Ctrl-C waits for it."""


class ReplayClient(Client):
    """A client that finishes each request before a stop signal takes effect."""

    is_temporary = False
    """Whether the replay started this service itself. If so, a failed clean-up does no harm."""

    def _send(self, *request: Any) -> httpx.Response:
        # An abandoned write could arrive after the network's removal, and create it again.
        with uninterrupted:
            return super()._send(*request)

    def _log_rejections(self, *_: object) -> None:
        """Logs nothing, because the replay's commands report rejected readings themselves."""


@contextmanager
def connect(url: str, key: str | None, network: str = "default") -> Iterator[ReplayClient]:
    """Yields a client of the user's service, and turns its errors into `ReplayError`s."""
    try:
        client = ReplayClient(url, network, key=key)
    except ValueError as error:
        raise ReplayError(f"{error} (see --url and --api-key)") from error
    with client, as_replay_errors():
        # Check the address and API key at once, with no retries. Otherwise a mistake would show
        # only after a long in-process computation.
        patience, client.retry_seconds = client.retry_seconds, 0
        with unless_status(503):
            client.networks()
        client.retry_seconds = patience
        yield client


@contextmanager
def as_replay_errors() -> Iterator[None]:
    """Turns a `ServiceError` into a `ReplayError` that says which option to check."""
    try:
        yield
    except ServiceError as error:
        hint = ""
        if error.status in (401, 403):
            hint = " (give the service's own key as RAPTOR_API_KEY or --api-key)"
        elif error.status is None or error.status < 400:
            hint = "; check --url, and that the service is running there"
        raise ReplayError(f"{error}{hint}") from error


@contextmanager
def unless_status(status: int) -> Iterator[None]:
    """Suppresses a `ServiceError` that has this HTTP status."""
    try:
        yield
    except ServiceError as error:
        if error.status != status:
            raise


@contextmanager
def fresh_network(
    service: ReplayClient, locations: Sequence[Settings], settings: Settings
) -> Iterator["OverHttp"]:
    """Creates a network with a random name for the replay, and deletes it afterwards."""
    client = service.for_network(f"replay-{secrets.token_hex(8)}")
    # An API key for another network fails here, before there is anything to clean up.
    with unless_status(404):
        client.describe()
    try:
        client.configure(**settings)
        client.put_locations(locations)
        yield OverHttp(client)
    finally:
        client.retry_seconds = 0 if client.is_temporary else REMOVAL_RETRY_SECONDS
        try:
            with uninterrupted, unless_status(404):
                client.remove_network()
        except ServiceError as error:
            if not client.is_temporary:
                advice = f"Remove the replay's network with DELETE /networks/{client.network}"
                log.warning("%s: %s", advice, error)


class OverHttp:
    """The `Transport` for a network on a service.

    The service lists locations in the order in which they were added, so its replies are already
    in the order of the data's columns.
    """

    def __init__(self, client: Client) -> None:
        self._client = client

    def schedule(self, at: float, among: list[str] | None) -> Choice:
        schedule = self._client.schedule(at=at, among=among)
        return Choice(schedule.phase, schedule.locations)

    def plan(self, at: float, steps: int) -> list[list[str]]:
        return [step.locations for step in self._client.plan(steps, at=at)]

    def wake(self, location: str, at: float) -> WakeUp:
        reply = self._client.wake(location, at=at)
        bands = {name: (it.low, it.high) for name, it in (reply.bands or {}).items()}
        return WakeUp(reply.wake_at.timestamp(), bands)

    def observe(self, locations: list[str], values: list[Value], times: list[float]) -> None:
        if rejected := self._client.observe_many(locations, values, times).rejected:
            location, reason = locations[rejected[0].index], rejected[0].reason
            raise ReplayError(f"the service rejected a reading of {location!r}: {reason}")

    def estimates(self, at: float, quantity: str | None) -> Array:
        rows = [
            (
                it.estimate,
                it.low,
                it.high,
                (it.chance_above or 0.0) + (it.chance_below or 0.0),
                max(it.chance_above_within or 0.0, it.chance_below_within or 0.0),
                bool(it.warning),
            )
            for it in self._client.estimates(at, quantity=quantity)
        ]
        return np.array(rows, float).T

    def series(self, since: float, every: float, count: int, quantity: str | None) -> Array:
        cells = self._client.series(since, since + every * (count - 1), every, quantity=quantity)
        rows: Array = np.fromiter(((it.estimate, it.low, it.high) for it in cells), "3f8")
        return rows.T.reshape(3, count, -1)
