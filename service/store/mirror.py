"""A worker's copy of one network. Requests that wait together share one round trip and fsync."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeVar

from scheduler import Engine, Parameters, Schedule, Training
from service import limits, work
from service.errors import NotFound, Unavailable, no_such_network, refusal_for
from service.redis import WriteRefused
from service.store import checkpoint, events, migrations, schedules
from service.store.events import (
    Corrections,
    Erasure,
    Event,
    HandOut,
    Items,
    LimitHistory,
    Observations,
)
from service.store.fold import Fold
from service.store.journal import Absent, Journal, OtherFormat, Stale, Trip
from service.store.schedules import Pending, Wanted
from service.values.times import stamp

log = logging.getLogger(__name__)
Result = TypeVar("Result")

_ENTRY_READINGS = 5_000
"""A round trip takes requests until it has this many readings, so that none waits for long."""
_MOST_RELOADS = 10


class Owner(Protocol):
    """What a mirror needs from the store that holds it."""

    history_limit: int

    async def register(self, name: str) -> None:
        """Lists a network that is about to be created."""

    def after_trip(self, mirror: "Mirror", appended: bool) -> None:
        """Called while the fold is caught up and still."""


class NotLearned(Exception):
    """A schedule needs these trainings, and the network's writes must not wait for them."""

    def __init__(self, trainings: dict[str, Training], fold: Fold) -> None:
        self.trainings = trainings
        self._quick = fold.network.kept <= work.LIGHT_ITEMS
        self._in_order = not (fold.receipts.totals["late"] or fold.corrected)

    def is_awaited_by(self, wanted: Wanted) -> bool:
        """Whether the list should wait for the trainings, though earlier parameters exist.

        A replay names its times and sends its readings in order. It waits, so that every run
        gives the same lists.
        """
        return self._quick or (wanted.at is not None and self._in_order)


class _Write(NamedTuple):
    reply: asyncio.Future[Any]
    event: Event
    create: bool


class _Look(NamedTuple):
    reply: asyncio.Future[Any]
    view: Callable[[Fold], Any]
    scans: bool


class Mirror:
    """One task changes the fold, and every answer is taken from it right after a catch-up."""

    def __init__(self, journal: Journal, owner: Owner) -> None:
        self.journal = journal
        self.fold = Fold()
        self.last_used = time.monotonic()
        self.task: asyncio.Task[None] | None = None
        self._owner = owner
        self._erasures: list[_Write] = []
        self._writes: list[_Write] = []
        self._pending: list[Pending] = []
        self._looks: list[_Look] = []
        self._contended = False

    @property
    def queued(self) -> int:
        """How many requests wait for the next round trip."""
        return len(self._erasures) + len(self._writes) + len(self._pending) + len(self._looks)

    def submit(self, event: Event, create: bool) -> asyncio.Future[Any]:
        """The event's result once it is durable; None if the network is absent and stays so."""
        reply = self._reply()
        queue = self._erasures if isinstance(event, Erasure) else self._writes
        queue.append(_Write(reply, event, create))
        return reply

    def schedule(
        self, wanted: Wanted, learned: Mapping[str, Parameters]
    ) -> asyncio.Future[Schedule]:
        """A list, once its hand-out is durable. It may raise NotLearned."""
        reply = self._reply()
        self._pending.append(Pending(reply, wanted, learned))
        return reply

    def look(self, view: Callable[[Fold], Result], scans: bool = False) -> asyncio.Future[Result]:
        """What `view` makes of the caught-up fold. It must copy what it keeps.

        `scans` says that it goes over every location or into the history.
        """
        reply = self._reply()
        self._looks.append(_Look(reply, view, scans))
        return reply

    def _reply(self) -> asyncio.Future[Any]:
        if self.queued >= limits.QUEUED_REQUESTS:
            raise Unavailable("too many requests are waiting for this network; try again shortly")
        loop = asyncio.get_running_loop()
        if self.task is None:
            self.task = loop.create_task(self._serve_all())
        return loop.create_future()

    async def _serve_all(self) -> None:
        try:
            while self.queued:
                writes, pending, looks = self._take_turn()
                try:
                    try:
                        await self._serve(writes, pending, looks)
                    except WriteRefused as error:
                        # Those who only read must not fail along with the writes.
                        recording = [each for each in pending if not each.wanted.preview]
                        for reply in [it.reply for it in writes] + [it.reply for it in recording]:
                            _settle(reply, error)
                        await self._serve([], [it for it in pending if it.wanted.preview], looks)
                except Exception as error:
                    # Those who queued meanwhile would only meet the same failure, later.
                    waiters: list[_Write | Pending | _Look] = [*writes, *pending, *looks]
                    waiters += [*self._writes, *self._pending, *self._looks]
                    self._writes, self._pending, self._looks = [], [], []
                    for waiter in waiters:
                        _settle(waiter.reply, error)
        finally:
            self.task = None
            self.last_used = time.monotonic()

    def _take_turn(self) -> tuple[list[_Write], list[Pending], list[_Look]]:
        """Erasures go alone, since a full Redis takes nothing else."""
        if self._erasures:
            erasures, self._erasures = self._erasures, []
            return erasures, [], []
        taken = readings = 0
        for write in self._writes:
            taken += 1
            readings += len(write.event.locations) if isinstance(write.event, Items) else 0
            if readings >= _ENTRY_READINGS:
                break
        pending = [each for each in self._pending if not each.reply.cancelled()]
        turn = self._writes[:taken], pending, self._looks
        self._writes, self._pending, self._looks = self._writes[taken:], [], []
        return turn

    async def _serve(
        self, writes: list[_Write], pending: list[Pending], looks: list[_Look]
    ) -> None:
        trip, proposed = await self._round_trip(writes, pending)
        items: float = sum(work.items_in(entry.events) for entry in trip.entries)
        if any(isinstance(it.event, Erasure | Corrections) for it in writes):
            items += self.fold.network.size + self.fold.network.kept
        handed, results = await work.offload(items, self._fold_in, trip)
        # A change of the limit on history may have gone before them.
        results = results[len(results) - len(writes) :] or [None] * len(writes)
        for write, result in zip(writes, results, strict=True):
            _settle(write.reply, result)
        for (place, schedule), refusal in zip(proposed.items(), handed, strict=False):
            _settle(pending[place].reply, refusal or schedule)
        for look in looks:
            if look.reply.cancelled():
                continue
            try:
                _settle(
                    look.reply,
                    await work.offload(look.scans * self._scan_items(), look.view, self.fold),
                )
            except Exception as error:
                _settle(look.reply, refusal_for(error) if isinstance(error, ValueError) else error)
        if unanswered := [each for each in pending if not each.reply.done()]:
            await self._answer_or_requeue(unanswered, lost_race=bool(proposed) and not handed)
        self._owner.after_trip(self, bool(trip.events or trip.hand_outs))

    async def _round_trip(
        self, writes: list[_Write], pending: list[Pending]
    ) -> tuple[Trip, dict[int, Schedule]]:
        """Appends the writes, and the hand-outs if they still stand, reloading first if need be."""
        frees = bool(writes) and isinstance(writes[0].event, Erasure)
        decides = any(type(write.event) is not Observations for write in writes)
        recording = not all(each.wanted.preview for each in pending)
        create = False
        for _ in range(_MOST_RELOADS):
            proposed: dict[int, Schedule] = {}
            if self.fold.network.size and recording:
                # Those who have seen a round trip need only beat rival hand-outs, so when other
                # workers are writing too, they go alone.
                veterans = sum(1 for each in pending if each.tries) if self._contended else 0
                with contextlib.suppress(NotLearned):  # it is raised again after the catch-up
                    proposed = await self._plan(
                        schedules.propose_hand_outs, pending[: veterans or None]
                    )
            appending = [write.event for write in writes]
            if writes and self.fold.network.history_limit != self._owner.history_limit:
                appending.insert(0, LimitHistory(self._owner.history_limit))
            hand_outs = [HandOut.of(schedule) for schedule in proposed.values()]
            try:
                trip = await self.journal.sync(
                    self.fold.cursor,
                    events=events.encode(appending) if writes else b"",
                    decides=decides,
                    create=create,
                    hand_outs=events.encode(hand_outs) if hand_outs else b"",
                    caught_up=all(pending[place].tries for place in proposed),
                    acknowledges=bool(writes) or recording,
                    frees=frees,
                )
            except Stale:
                self.fold = await checkpoint.load(self.journal, self.fold)
                for each in pending:
                    each.tries = 0
            except OtherFormat as error:
                await migrations.migrate(self.journal, error)
            except Absent:
                if not any(write.create for write in writes):
                    return Trip([], None, None), {}
                await self._owner.register(self.journal.name)
                create = True
            else:
                self._contended = len(trip.entries) > bool(trip.events) + bool(trip.hand_outs)
                return trip, proposed
        raise Unavailable(
            f"the journal of network {self.journal.name!r} does not follow on from its checkpoint; "
            "try again, and if this lasts restore the network from a backup"
        )

    def _fold_in(self, trip: Trip) -> tuple[list[Any], list[Any]]:
        """Returns the results of this worker's own hand-outs and writes."""
        handed: list[Any] = []
        results: list[Any] = []
        network = self.fold.network
        whole = network.dropped_until == -math.inf
        try:
            for entry in trip.entries:
                outcome = self.fold.apply(entry)
                if entry is trip.hand_outs:
                    handed = outcome
                elif entry is trip.events:
                    results = outcome
        except BaseException:
            self.fold = Fold()  # it may be half-way through an entry
            raise
        if whole and network.dropped_until > -math.inf:
            log.warning(
                "a network's history is full, and its oldest readings are being dropped; "
                "--history-mib and --total-history-mib set how much is kept",
                extra={"network": self.journal.name, "until": stamp(network.dropped_until)},
            )
        return handed, results

    async def _answer_or_requeue(self, pending: list[Pending], lost_race: bool) -> None:
        answers: list[Any]
        try:
            if not self.fold.network.size:
                raise no_such_network(self.journal.name)
            answers = await self._plan(schedules.answer_unrecorded, pending)
        except NotFound as error:
            answers = [error] * len(pending)
        except NotLearned as error:
            error.__traceback__ = None  # its frames would hold the trainings in a cycle
            needed = error.trainings.keys()
            answers = [None if each.learned.keys() >= needed else error for each in pending]
        again = []
        for each, answer in zip(pending, answers, strict=True):
            each.tries += lost_race or not each.tries
            if answer is not None:
                _settle(each.reply, answer)
            elif each.tries > schedules.MOST_TRIES:
                _settle(each.reply, Unavailable("too many gateways ask at once; try again"))
            else:
                again.append(each)
        self._pending[:0] = again
        if again and again[0].tries > 3:
            await asyncio.sleep(0.0002 * again[0].tries)  # another worker has the next turn

    async def _plan(
        self, planner: Callable[[Engine, list[Pending], float], Result], pending: list[Pending]
    ) -> Result:
        network, now = self.fold.network, self.journal.clock.now()
        rows = sum(min(each.wanted.k or network.k, network.size) for each in pending)
        if not network.policy.uses_field:
            return await work.offload(rows, planner, network, pending, now)

        def plan_if_learned() -> Result:
            trainings = network.dispatcher.trainings()
            if any(each.parameters is None for each in trainings.values()) and not all(
                each.learned.keys() >= trainings.keys() for each in pending
            ):
                raise NotLearned(trainings, self.fold)
            return planner(network, pending, now)

        estimates = network.size * len(network.settings.quantities)
        items = work.ITEMS_PER_ESTIMATE * estimates + network.unmerged
        return await work.offload(items, plan_if_learned)

    def _scan_items(self) -> int:
        return self.fold.network.size + self.fold.network.unmerged


def _settle(reply: asyncio.Future[Any], outcome: Any) -> None:
    if reply.done():  # its request was cancelled
        return
    if isinstance(outcome, Exception):
        reply.set_exception(outcome)
    else:
        reply.set_result(outcome)
