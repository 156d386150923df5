"""The store as routes see it: every network, by name."""

import asyncio
import time
from collections.abc import Callable
from typing import Any, TypeVar

from scheduler import Estimates, Schedule
from scheduler.estimates import Subjects
from service import limits, work
from service.config import Config
from service.errors import no_such_network
from service.redis import Link
from service.store import scripts
from service.store.events import Event
from service.store.field_keeper import FieldKeeper
from service.store.journal import Clock, Journal
from service.store.keys import KeyRing
from service.store.mirror import Mirror
from service.store.registry import Registry
from service.store.upkeep import Upkeep

Result = TypeVar("Result")

_SWEEP_SECONDS = 10.0
_CLOSING_SECONDS = 3.0


class Store:
    """Holds a mirror of each network in use, and nothing that Redis does not."""

    def __init__(self, link: Link, config: Config) -> None:
        self.link = link
        self.registry = Registry(link, int(config.total_history_mib * limits.MIB))
        self.keys = KeyRing(link)
        self.mirrors: dict[str, Mirror] = {}
        self._clock = Clock()
        self.now = self._clock.now
        self.history_bytes = int(config.history_mib * limits.MIB)
        self._upkeep = Upkeep(self.registry, self.history_bytes)
        self._sweeper = asyncio.create_task(self._sweep_for_ever())

    def mirror(self, name: str) -> Mirror:
        """The network's mirror. Use it at once: an idle one may be dropped."""
        mirror = self.mirrors.get(name)
        if mirror is None:
            mirror = self.mirrors[name] = Mirror(Journal(self.link, self._clock, name), self)
        return mirror

    def submit(self, name: str, event: Event, *, create: bool = True) -> asyncio.Future[Any]:
        """The event's result once it is durable; None if the network is absent and stays so."""
        return self.mirror(name).submit(event, create)

    async def look(
        self, name: str, view: Callable[[Mirror], Result], *, empty_too: bool = False
    ) -> Result:
        """What `view` makes of a caught-up network that has locations, or merely exists."""

        def checked(mirror: Mirror) -> Result:
            if not (mirror.fold.exists if empty_too else mirror.fold.network.roster.size):
                raise no_such_network(name)
            return view(mirror)

        return await self.mirror(name).look(checked)

    async def schedule(
        self,
        name: str,
        at: float | None,
        k: int | None,
        gateway: str,
        among: tuple[str, ...] | None,
        preview: bool,
    ) -> Schedule:
        """The next list, once its hand-out is durable."""
        mirror = self.mirror(name)
        if not mirror.fold.exists or mirror.uses_field:
            # The model catches up out here, where the network's ingest need not wait for it.
            position = await mirror.look(lambda seen: seen.fold.network.log.end)
            if mirror.uses_field:
                async with mirror.field.at(position):
                    pass
            mirror = self.mirror(name)
        return await mirror.schedule(at, k, gateway, among, preview)

    async def estimates(self, name: str, at: float | None) -> Estimates:
        """The field model's view of every location, at a time or now."""

        def view(mirror: Mirror) -> tuple[FieldKeeper, int, Subjects]:
            return mirror.field, mirror.fold.network.log.end, mirror.fold.network.subjects()

        field, position, subjects = await self.look(name, view)
        async with field.at(position) as reader:
            when = self.now() if at is None else at
            return await work.run(field.heavy, reader.estimates, subjects, when)

    async def delete(self, name: str) -> None:
        """Removes a network and all its keys."""
        journal = Journal(self.link, self._clock, name)
        _, removed = await journal.run(scripts.DELETE, write=True)
        await self.registry.remove(name)
        # A write may have created it afresh between those two steps.
        if await self.mirror(name).look(lambda mirror: mirror.fold.exists):
            await self.registry.add(name)
        if not removed:
            raise no_such_network(name)

    async def register(self, name: str) -> None:
        """Lists a network that is about to be created."""
        await self.registry.add(name)

    def after_trip(self, mirror: Mirror, appended: bool) -> None:
        """Frees what the mirror no longer needs, and starts any checkpoint that is due."""
        self._upkeep.last_trip = time.monotonic()
        if not mirror.fold.exists and not mirror.queued:
            self._drop(mirror)  # asking after networks that do not exist must cost no memory
            return
        mirror.fold.network.log.discard_before(mirror.journal.head.archived)
        if appended:
            self._upkeep.after_append(mirror)

    async def drop_idle(self, idle_seconds: float) -> None:
        """Checkpoints the networks that nobody has used lately, and frees their mirrors."""
        for mirror in list(self.mirrors.values()):
            if mirror.pump is None and time.monotonic() - mirror.last_used >= idle_seconds:
                self._drop(mirror)
                await self._upkeep.retire(mirror)

    async def close(self) -> None:
        """Leaves checkpoints as far as time allows; the journal has everything regardless."""
        self._sweeper.cancel()
        await self._upkeep.stop()
        leaving = asyncio.create_task(self.drop_idle(0))
        await asyncio.wait([leaving], timeout=_CLOSING_SECONDS)
        leaving.cancel()
        await self.link.close()

    def _drop(self, mirror: Mirror) -> None:
        if self.mirrors.get(mirror.journal.name) is mirror:
            del self.mirrors[mirror.journal.name]

    async def _sweep_for_ever(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            crowded = len(self.mirrors) > limits.NETWORKS_KEPT_IDLE
            await self.drop_idle(_SWEEP_SECONDS if crowded else limits.IDLE_SECONDS)
