"""The store's interface, which reads and writes any network by its name."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from scheduler import READING_BYTES, Parameters, Plan, Schedule, Snapshot, Training
from service import limits, work
from service.config import Config
from service.errors import no_such_network
from service.redis import Link
from service.store import migrations, scripts
from service.store.api_keys import KeyRing
from service.store.checkpointer import Checkpointer
from service.store.events import Event, TrimHistory
from service.store.fold import Fold
from service.store.journal import Clock, Journal
from service.store.mirror import Mirror
from service.store.models import Models
from service.store.registry import Registry
from service.store.schedules import NotLearned
from service.store.shifts import ShiftSearches
from service.store.waiting import Wanted

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

_QUESTION_THREADS = 4
_SWEEP_SECONDS = 10.0
_CLOSING_SECONDS = 3.0


class Store:
    """Keeps a mirror of each network that is in use. Everything that it holds is also in Redis."""

    def __init__(self, link: Link, config: Config) -> None:
        self.link = link
        self.registry = Registry(link, int(config.total_history_mib * limits.MIB))
        self.keys = KeyRing(link)
        self.models = Models()
        self.shifts = ShiftSearches()
        self._questions = work.Turns(_QUESTION_THREADS, "questions")
        self.mirrors: dict[str, Mirror] = {}
        self.history_bytes = int(config.history_mib * limits.MIB)
        self.history_limit = self.history_bytes // READING_BYTES
        self._clock = Clock()
        self.now = self._clock.now
        self._checkpointer = Checkpointer(self.account)
        self._sweeper = asyncio.create_task(self._sweep_for_ever())

    def journal(self, name: str) -> Journal:
        """The network's journal and other keys in Redis."""
        return Journal(self.link, self._clock, name)

    def mirror(self, name: str) -> Mirror:
        """The network's mirror. Use it at once: an idle one may be dropped."""
        mirror = self.mirrors.get(name)
        if mirror is None:
            mirror = self.mirrors[name] = Mirror(self.journal(name), self)
        return mirror

    def submit(self, name: str, event: Event, *, create: bool = True) -> asyncio.Future[Any]:
        """Appends an event, and gives its result once it is durable.

        If the network does not exist and `create` is False, the result is None.
        """
        return self.mirror(name).submit(event, create)

    async def change(self, name: str, event: Event) -> Any:
        """`submit`, for a network that must exist."""
        if (result := await self.submit(name, event, create=False)) is None:
            raise no_such_network(name)
        return result

    async def look(
        self, name: str, view: Callable[[Fold], Result], *, empty_too: bool = False
    ) -> Result:
        """The result of `view(fold)` on the up-to-date network.

        It raises NotFound if there is no such network. A network with no locations counts as
        missing too, unless `empty_too` is set.
        """

        def checked(fold: Fold) -> Result:
            if not (fold.exists if empty_too else fold.network.size):
                raise no_such_network(name)
            return view(fold)

        return await self.mirror(name).look(checked, scans=True)

    async def ask(
        self, name: str, items: float, question: Callable[[*Arguments], Result], *args: *Arguments
    ) -> Result:
        """Calls `question(*args)`, whose cost is about `items` readings' worth of work.

        A light call runs at once. A heavy one runs in a thread pool, where networks take turns.
        """
        if items <= work.LIGHT_ITEMS:
            return question(*args)
        return await self._questions.take(name, lambda: self._questions.in_thread(question, *args))

    async def schedule(self, name: str, wanted: Wanted) -> Schedule:
        """The next list, once its hand-out is durable."""
        learned: dict[str, Parameters] = {}
        trainings: dict[str, Training] = {}
        while True:
            try:
                schedule = await self.mirror(name).schedule(wanted, learned)
                break
            except NotLearned as needed:
                # This happens only once: the retry uses `learned`, even if new readings have come.
                journal, trainings = self.journal(name), needed.trainings
                if not needed.is_awaited_by(wanted):
                    learned |= await self.models.latest(journal, trainings)
                for quantity, training in trainings.items():
                    if quantity not in learned:
                        learned[quantity] = await self.models.learned(journal, quantity, training)
        if trainings:  # start only now, so that learning does not slow this list down
            self.models.learn_later(journal, trainings)
        return schedule

    async def plan(self, name: str, wanted: Wanted, steps: int) -> Plan:
        """A plan from the network as it is now. Any field model that it needs is trained first."""
        plan = await self.look(
            name,
            lambda it: it.network.dispatcher.plan(wanted.request(it.network, self.now()), steps),
        )
        for quantity, training in plan.trainings.items():
            await self.models.learned(self.journal(name), quantity, training)
        return plan

    async def learn(self, name: str, snapshot: Snapshot) -> None:
        """Trains the snapshot's field model. Otherwise its first estimate would block to do so."""
        if snapshot.training.parameters is None:
            await self.models.learned(self.journal(name), snapshot.quantity, snapshot.training)

    async def delete(self, name: str) -> None:
        """Removes a network and all its keys."""
        _, removed = await migrations.run_replacing(self.journal(name), scripts.DELETE)
        await self.registry.remove(name)
        # A write may have created it afresh between those two steps.
        if await self.mirror(name).look(lambda fold: fold.exists):
            await self.registry.add(name)
        if not removed:
            raise no_such_network(name)

    async def account(self, name: str, history_bytes: int) -> None:
        """Records a network's size. If the total is over the limit, trims the largest network."""
        if excess := await self.registry.account(name, history_bytes):
            largest, size = excess
            if await self.submit(largest, TrimHistory(size // READING_BYTES), create=False) is None:
                await self.registry.account(largest, 0)

    def after_trip(self, mirror: Mirror, appended: bool) -> None:
        """Starts any checkpoint that is due."""
        if mirror.fold.exists:
            self._checkpointer.after_trip(mirror, appended)
        elif not mirror.waiting:
            self._drop(mirror)  # asking after networks that do not exist must cost no memory

    async def drop_idle(self, idle_seconds: float) -> None:
        """Checkpoints the networks that nobody has used lately, and frees their mirrors."""
        for mirror in list(self.mirrors.values()):
            if mirror.task is None and time.monotonic() - mirror.last_used >= idle_seconds:
                self._drop(mirror)
                await self._checkpointer.retire(mirror)

    async def close(self) -> None:
        """Writes what checkpoints it can in a few seconds. The journal has everything anyway."""
        self._sweeper.cancel()
        self.models.close()
        self.shifts.close()
        self._questions.close()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_CLOSING_SECONDS):
                await self._checkpointer.finish()
                await self.drop_idle(0)
        self._checkpointer.cancel()
        await self.link.close()

    def _drop(self, mirror: Mirror) -> None:
        if self.mirrors.get(mirror.journal.name) is mirror:
            del self.mirrors[mirror.journal.name]

    async def _sweep_for_ever(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            crowded = len(self.mirrors) > limits.NETWORKS_KEPT_IDLE
            await self.drop_idle(_SWEEP_SECONDS if crowded else limits.IDLE_SECONDS)
