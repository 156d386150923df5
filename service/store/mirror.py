"""A worker's copy of one network. Requests that wait together share one round trip and fsync."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar

from scheduler import Network, Schedule
from service import limits, work
from service.errors import Unavailable, no_such_network
from service.store import asks, checkpoint, events
from service.store.asks import Asking
from service.store.events import Event, HandOut, Readings
from service.store.field_keeper import FieldKeeper
from service.store.fold import Fold
from service.store.journal import Absent, Journal, Stale, Trip

Result = TypeVar("Result")

_HEAVY_BYTES = 200_000
_HEAVY_PICKS = 2_000
_ENTRY_READINGS = 5_000
"""A round trip takes requests until it has this many readings, so that none waits for long."""
_MOST_RELOADS = 10


class Owner(Protocol):
    """What a mirror needs from the store that holds it."""

    async def register(self, name: str) -> None:
        """Lists a network that is about to be created."""

    def after_trip(self, mirror: "Mirror", appended: bool) -> None:
        """Called while the fold is caught up and still."""


class _Write(NamedTuple):
    reply: asyncio.Future[Any]
    event: Event
    create: bool


class _Look(NamedTuple):
    reply: asyncio.Future[Any]
    view: Callable[["Mirror"], Any]


class Mirror:
    """Only the pump changes the fold, and every answer is taken from it right after a catch-up."""

    def __init__(self, journal: Journal, owner: Owner) -> None:
        self.journal = journal
        self.last_used = time.monotonic()
        self.pump: asyncio.Task[None] | None = None
        self._owner = owner
        self._writes: list[_Write] = []
        self._askings: list[Asking] = []
        self._looks: list[_Look] = []
        self._contended = False
        self._adopt(Fold())

    @property
    def queued(self) -> int:
        """How many requests wait for the next round trip."""
        return len(self._writes) + len(self._askings) + len(self._looks)

    @property
    def uses_field(self) -> bool:
        """Whether schedules need the field model."""
        return self.fold.network.settings.policy == "evar-field"

    def submit(self, event: Event, create: bool) -> asyncio.Future[Any]:
        """The event's result once it is durable; None if the network is absent and stays so."""
        reply = self._reply()
        self._writes.append(_Write(reply, event, create))
        return reply

    def schedule(
        self,
        at: float | None,
        k: int | None,
        gateway: str,
        among: tuple[str, ...] | None,
        preview: bool,
    ) -> asyncio.Future[Schedule]:
        """A list, once its hand-out is durable."""
        reply = self._reply()
        self._askings.append(Asking(reply, at, k, gateway, among, preview))
        return reply

    def look(self, view: Callable[["Mirror"], Result]) -> asyncio.Future[Result]:
        """What `view` makes of the caught-up mirror. It must copy what it keeps."""
        reply = self._reply()
        self._looks.append(_Look(reply, view))
        return reply

    def _reply(self) -> asyncio.Future[Any]:
        if self.queued >= limits.QUEUED_REQUESTS:
            raise Unavailable("too many requests are waiting for this network; try again shortly")
        loop = asyncio.get_running_loop()
        if self.pump is None:
            self.pump = loop.create_task(self._pump())
        return loop.create_future()

    def _adopt(self, fold: Fold) -> None:
        self.fold = fold
        self.field = FieldKeeper(fold, self.journal)

    async def _pump(self) -> None:
        try:
            while self.queued:
                writes, askings, looks = self._take_writes(), self._askings, self._looks
                self._askings, self._looks = [], []
                try:
                    await self._serve(writes, askings, looks)
                except Exception as error:
                    # Those who queued meanwhile would only meet the same failure, later.
                    waiters: list[_Write | Asking | _Look] = [*writes, *askings, *looks]
                    waiters += [*self._writes, *self._askings, *self._looks]
                    self._writes, self._askings, self._looks = [], [], []
                    for waiter in waiters:
                        _settle(waiter.reply, error)
        finally:
            self.pump = None
            self.last_used = time.monotonic()

    def _take_writes(self) -> list[_Write]:
        taken = readings = 0
        for write in self._writes:
            taken += 1
            readings += len(write.event.locations) if type(write.event) is Readings else 0
            if readings >= _ENTRY_READINGS:
                break
        writes, self._writes = self._writes[:taken], self._writes[taken:]
        return writes

    async def _serve(self, writes: list[_Write], askings: list[Asking], looks: list[_Look]) -> None:
        trip, planned = await self._round_trip(writes, askings)
        heavy = sum(len(entry.events) for entry in trip.entries) > _HEAVY_BYTES
        handed, results = await work.run(heavy, self._fold_in, trip)
        for write, result in zip(writes, results or [None] * len(writes), strict=True):
            _settle(write.reply, result)
        for (place, schedule), refusal in zip(planned.items(), handed, strict=False):
            _settle(askings[place].reply, refusal or schedule)
        for look in looks:
            try:
                _settle(look.reply, look.view(self))
            except Exception as error:
                _settle(look.reply, error)
        if unanswered := [asking for asking in askings if not asking.reply.done()]:
            await self._answer_or_requeue(unanswered, lost_race=bool(planned) and not handed)
        self._owner.after_trip(self, bool(trip.events or trip.hand_outs))

    async def _round_trip(
        self, writes: list[_Write], askings: list[Asking]
    ) -> tuple[Trip, dict[int, Schedule]]:
        """Appends the writes, and the hand-outs if they still stand, reloading first if need be."""
        payload = events.encode([write.event for write in writes]) if writes else b""
        decides = any(type(write.event) is not Readings for write in writes)
        recording = not all(asking.preview for asking in askings)
        create = False
        for _ in range(_MOST_RELOADS):
            planned: dict[int, Schedule] = {}
            if self.fold.network.roster.size and recording:
                # Those who have seen a round trip need only beat rival hand-outs, so when other
                # workers are writing too, they go alone.
                veterans = sum(1 for asking in askings if asking.tries) if self._contended else 0
                planned = await self._plan(asks.plan_hand_outs, askings[: veterans or None])
            hand_outs = [HandOut(schedule) for schedule in planned.values()]
            try:
                trip = await self.journal.sync(
                    self.fold.cursor,
                    self.fold.network.log.start,
                    events=payload,
                    decides=decides,
                    create=create,
                    hand_outs=events.encode(hand_outs) if hand_outs else b"",
                    caught_up=all(askings[place].tries for place in planned),
                    acknowledges=bool(writes) or recording,
                )
            except Stale:
                self._adopt(await checkpoint.load(self.journal))
                for asking in askings:
                    asking.tries = 0
            except Absent:
                if not any(write.create for write in writes):
                    return Trip([], None, None), {}
                await self._owner.register(self.journal.name)
                create = True
            else:
                self._contended = len(trip.entries) > bool(trip.events) + bool(trip.hand_outs)
                return trip, planned
        raise Unavailable(
            f"the journal of network {self.journal.name!r} does not follow on from its checkpoint; "
            "try again, and if this lasts restore the network from a backup"
        )

    def _fold_in(self, trip: Trip) -> tuple[list[Any], list[Any]]:
        """Returns the results of this worker's own hand-outs and writes."""
        handed: list[Any] = []
        results: list[Any] = []
        try:
            for entry in trip.entries:
                outcome = self.fold.apply(entry)
                if entry is trip.hand_outs:
                    handed = outcome
                elif entry is trip.events:
                    results = outcome
        except BaseException:
            self._adopt(Fold())  # it may be half-way through an entry
            raise
        return handed, results

    async def _answer_or_requeue(self, askings: list[Asking], lost_race: bool) -> None:
        if not self.fold.network.roster.size:
            for asking in askings:
                _settle(asking.reply, no_such_network(self.journal.name))
            return
        again = []
        answers = await self._plan(asks.answer_unrecorded, askings)
        for asking, answer in zip(askings, answers, strict=True):
            asking.tries += lost_race or not asking.tries
            if answer is not None:
                _settle(asking.reply, answer)
            elif asking.tries > asks.MOST_TRIES:
                _settle(asking.reply, Unavailable("too many gateways ask at once; try again"))
            else:
                again.append(asking)
        self._askings[:0] = again
        if again and again[0].tries > 3:
            await asyncio.sleep(0.0002 * again[0].tries)  # another worker holds the floor

    async def _plan(
        self, planner: Callable[[Network, list[Asking], float], Result], askings: list[Asking]
    ) -> Result:
        network, now = self.fold.network, self.journal.clock.now()
        size = network.roster.size
        picks = sum(min(asking.k or network.settings.k, size) for asking in askings)
        heavy = picks > _HEAVY_PICKS
        if not self.uses_field:
            return await work.run(heavy, planner, network, askings, now)
        async with self.field.at(network.log.end):
            return await work.run(heavy or self.field.heavy, planner, network, askings, now)


def _settle(reply: asyncio.Future[Any], outcome: Any) -> None:
    if reply.done():  # its request was cancelled
        return
    if isinstance(outcome, Exception):
        reply.set_exception(outcome)
    else:
        reply.set_result(outcome)
