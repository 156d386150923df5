"""A worker's copy of one network, which catches up with the journal before it answers anything.

Requests that arrive during one round trip to Redis share the next, and so share its fsync.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar

from scheduler import Parameters, Schedule
from service import limits, work
from service.errors import Unavailable, refusal_for
from service.redis import WriteRefused
from service.store import checkpoint, events, migrations, schedules
from service.store.events import Corrections, Erasure, Event, HandOut, LimitHistory, Observations
from service.store.fold import Fold
from service.store.journal import Absent, Journal, OtherFormat, Stale, Trip
from service.store.registry import Registry
from service.store.waiting import Look, Pending, Waiting, Wanted, Write, fail
from service.values.times import stamp
from service.work import settle

log = logging.getLogger(__name__)
Result = TypeVar("Result")

_MOST_RELOADS = 10


class Owner(Protocol):
    """What a mirror needs from the store that holds it."""

    history_limit: int
    registry: Registry

    def after_trip(self, mirror: "Mirror", appended: bool) -> None:
        """Called after each round trip, while the fold is up to date and nothing is changing it."""


class Mirror:
    """Serves a network's requests from one task, which alone changes the network's state (`fold`).

    The task applies the journal's new entries, and then answers the waiting requests.
    """

    def __init__(self, journal: Journal, owner: Owner) -> None:
        self.journal = journal
        self.fold = Fold()
        self.last_used = time.monotonic()
        self.task: asyncio.Task[None] | None = None
        self.waiting = Waiting()
        self._owner = owner
        self._contended = False
        """Whether the last round trip found that another worker had written."""

    def submit(self, event: Event, create: bool) -> asyncio.Future[Any]:
        """Appends an event, and gives its result once it is durable.

        If the network does not exist and `create` is False, the result is None.
        """
        reply = self._reply()
        queue = self.waiting.erasures if isinstance(event, Erasure) else self.waiting.writes
        queue.append(Write(reply, event, create))
        return reply

    def schedule(
        self, wanted: Wanted, learned: Mapping[str, Parameters]
    ) -> asyncio.Future[Schedule]:
        """Gives a list or a wake-up once it is durable. The future may raise NotLearned."""
        reply = self._reply()
        self.waiting.pending.append(Pending(reply, wanted, learned))
        return reply

    def look(self, view: Callable[[Fold], Result], scans: bool = False) -> asyncio.Future[Result]:
        """The result of `view(fold)` on the up-to-date fold. `view` must copy whatever it keeps.

        Set `scans` if it reads every location or the history, so that it may run in a thread.
        """
        reply = self._reply()
        self.waiting.looks.append(Look(reply, view, scans))
        return reply

    def _reply(self) -> asyncio.Future[Any]:
        if len(self.waiting) >= limits.QUEUED_REQUESTS:
            raise Unavailable("too many requests are waiting for this network; try again shortly")
        loop = asyncio.get_running_loop()
        if self.task is None:
            self.task = loop.create_task(self._serve_all())
        return loop.create_future()

    async def _serve_all(self) -> None:
        try:
            while self.waiting:
                writes, pending, looks = self.waiting.take()
                try:
                    try:
                        await self._serve(writes, pending, looks)
                    except WriteRefused as error:
                        # Redis can still be read, so retry the read-only requests on their own.
                        fail(error, writes, [it for it in pending if not it.wanted.preview])
                        await self._serve([], [it for it in pending if it.wanted.preview], looks)
                except Exception as error:
                    fail(error, writes, pending, looks)
                    # Requests that came meanwhile would only meet the same failure, later.
                    self.waiting.fail(error)
        finally:
            self.task = None
            self.last_used = time.monotonic()

    async def _serve(self, writes: list[Write], pending: list[Pending], looks: list[Look]) -> None:
        trip, proposed = await self._round_trip(writes, pending)
        items: float = sum(work.items_in(entry.events) for entry in trip.entries)
        if any(isinstance(it.event, Erasure | Corrections) for it in writes):
            items += self.fold.network.size + self.fold.network.kept
        handed, results = await work.offload(items, self._fold_in, trip)
        # The first result may be that of a LimitHistory, which `_round_trip` put before the writes.
        results = results[len(results) - len(writes) :] or [None] * len(writes)
        for write, result in zip(writes, results, strict=True):
            settle(write.reply, result)
        for (index, schedule), refusal in zip(proposed.items(), handed, strict=False):
            settle(pending[index].reply, refusal or schedule)
        for look in looks:
            if not look.reply.cancelled():
                items = look.scans * (self.fold.network.size + self.fold.network.unmerged)
                try:
                    settle(look.reply, await work.offload(items, look.view, self.fold))
                except Exception as error:
                    refusal = refusal_for(error) if isinstance(error, ValueError) else error
                    settle(look.reply, refusal)
        if unanswered := [each for each in pending if not each.reply.done()]:
            name, now = self.journal.name, self.journal.clock.now()
            lost_race = bool(proposed) and not handed
            again = await schedules.answer_or_retry(self.fold, name, unanswered, now, lost_race)
            self.waiting.pending[:0] = again
            if again and again[0].tries > 3:
                await asyncio.sleep(0.0002 * again[0].tries)  # another worker has the next turn
        self._owner.after_trip(self, bool(trip.events or trip.hand_outs))

    async def _round_trip(
        self, writes: list[Write], pending: list[Pending]
    ) -> tuple[Trip, dict[int, Schedule]]:
        """Appends the writes and any new hand-outs. Returns the trip, and the hand-outs proposed.

        If Redis cannot continue from this mirror's cursor, it reloads the checkpoint and retries.
        """
        frees = bool(writes) and isinstance(writes[0].event, Erasure)
        decides = any(type(write.event) is not Observations for write in writes)
        recording = not all(each.wanted.preview for each in pending)
        create = False
        for _ in range(_MOST_RELOADS):
            proposed: dict[int, Schedule] = {}
            if self.fold.network.size and recording:
                # Redis refuses a request's first try if another worker has written anything, but
                # refuses a retry only if that write was more than readings. It accepts all of a
                # trip's hand-outs or none. So while other workers are writing, send only the
                # retries, which are at the front of `pending`.
                retries = sum(1 for each in pending if each.tries) if self._contended else 0
                proposed = await schedules.propose_hand_outs(
                    self.fold, pending[: retries or None], self.journal.clock.now()
                )
            appending = [write.event for write in writes]
            if writes and self.fold.network.history_limit != self._owner.history_limit:
                appending.insert(0, LimitHistory(self._owner.history_limit))
            hand_outs = [HandOut(schedule) for schedule in proposed.values()]
            try:
                trip = await self.journal.sync(
                    self.fold.cursor,
                    events=events.encode(appending) if writes else b"",
                    decides=decides,
                    create=create,
                    hand_outs=events.encode(hand_outs) if hand_outs else b"",
                    caught_up=all(pending[index].tries for index in proposed),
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
                await self._owner.registry.add(self.journal.name)
                create = True
            else:
                self._contended = len(trip.entries) > bool(trip.events) + bool(trip.hand_outs)
                return trip, proposed
        raise Unavailable(
            f"the journal of network {self.journal.name!r} does not follow on from its checkpoint; "
            "try again, and if this lasts restore the network from a backup"
        )

    def _fold_in(self, trip: Trip) -> tuple[list[Any], list[Any]]:
        """Applies the trip's entries. Returns the results of our own hand-outs and own writes."""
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
