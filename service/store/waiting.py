"""The requests that wait for a network's next round trip to Redis, and which of them go on it."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from scheduler import Engine, Parameters, Request, Schedule
from service.store.events import Event, Items
from service.store.fold import Fold
from service.work import settle

_TRIP_READINGS = 5_000
"""A round trip takes writes until it has this many readings, so that no request waits for long."""


class Write(NamedTuple):
    """An event to append. `create` says whether it may create the network."""

    reply: asyncio.Future[Any]
    event: Event
    create: bool


class Look(NamedTuple):
    """A function to call on the fold. `scans` says that it reads every location or the history."""

    reply: asyncio.Future[Any]
    view: Callable[[Fold], Any]
    scans: bool


class Wanted(NamedTuple):
    """A request from a gateway or a sleeping node, before it is checked.

    If `at` is None it means the present, and if `k` is None it means the network's setting.
    """

    at: float | None = None
    k: int | None = None
    gateway: str = ""
    among: tuple[str, ...] | None = None
    preview: bool = False
    sleeper: str | None = None
    """If set, this location is asking when to wake."""

    def request(self, network: Engine, now: float) -> Request:
        """The same request, checked and in the scheduler's form."""
        at, live = (now, True) if self.at is None else (self.at, False)
        return network.dispatcher.request(at, self.k, self.gateway, self.among, live, self.sleeper)


@dataclass(slots=True)
class Pending:
    """A request that waits for its list or its wake-up."""

    reply: asyncio.Future[Schedule]
    wanted: Wanted
    learned: Mapping[str, Parameters]
    """By quantity, parameters that the field model may use while newer ones are being learned."""
    tries: int = 0
    """How many round trips the request has been tried on. After the first, the mirror has every
    write that was made before the request.
    """


@dataclass(slots=True)
class Waiting:
    """Requests by kind, each kind in order of arrival."""

    erasures: list[Write] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    pending: list[Pending] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.erasures) + len(self.writes) + len(self.pending) + len(self.looks)

    def take(self) -> tuple[list[Write], list[Pending], list[Look]]:
        """Removes the requests for the next round trip, and returns them.

        Erasures go first and alone, because a full Redis accepts them and refuses other writes.
        """
        if self.erasures:
            erasures, self.erasures = self.erasures, []
            return erasures, [], []
        taken = readings = 0
        for write in self.writes:
            taken += 1
            readings += len(write.event.locations) if isinstance(write.event, Items) else 0
            if readings >= _TRIP_READINGS:
                break
        pending = [each for each in self.pending if not each.reply.cancelled()]
        next_trip = self.writes[:taken], pending, self.looks
        self.writes, self.pending, self.looks = self.writes[taken:], [], []
        return next_trip

    def fail(self, error: Exception) -> None:
        """Fails all but the erasures, which still get a round trip of their own."""
        fail(error, self.writes, self.pending, self.looks)
        self.writes, self.pending, self.looks = [], [], []


def fail(error: Exception, *groups: list[Write] | list[Pending] | list[Look]) -> None:
    """Gives all these requests the same exception."""
    for requests in groups:
        for each in requests:
            settle(each.reply, error)
