"""Background work: checkpoints, and advancing field models while the worker has time to spare."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from typing import Any
from weakref import WeakKeyDictionary

from service.errors import Refusal
from service.redis import StoreUnavailable
from service.store.checkpoint import Snapshot
from service.store.mirror import Mirror
from service.store.registry import Registry

log = logging.getLogger(__name__)

# A checkpoint costs in proportion to the locations, so the journal must have grown to match.
CHECKPOINT_BYTES_PER_LOCATION = 200
CHECKPOINT_BYTES = 32_000
BUSY_CHECKPOINT_BYTES = 1_000_000
BUSY_SECONDS = 10.0
"""Within this long of its last checkpoint, a network must reach the larger size for the next."""

_LULL_SECONDS = 0.05
_BUSY_SHARE = 0.005
"""The share of a worker's time that field models get while requests keep coming."""
_LONGEST_PAUSE = 30.0


class Upkeep:
    """No answer depends on this: it keeps Redis small and cold starts quick."""

    def __init__(self, registry: Registry, history_bytes: int) -> None:
        self.last_trip = 0.0
        self._registry = registry
        self._history_bytes = history_bytes
        self._saving: dict[Mirror, asyncio.Task[None]] = {}
        self._saved_at: WeakKeyDictionary[Mirror, float] = WeakKeyDictionary()
        self._lagging_fields: dict[Mirror, None] = {}
        self._field_task: asyncio.Task[None] | None = None

    def after_append(self, mirror: Mirror) -> None:
        """Starts a checkpoint if one is due. The fold must be caught up and still."""
        fold = mirror.fold
        unsaved = fold.journal_bytes - mirror.journal.head.saved_bytes
        saved_at = self._saved_at.setdefault(mirror, -BUSY_SECONDS)
        if unsaved < CHECKPOINT_BYTES or mirror in self._saving:
            return
        least = BUSY_CHECKPOINT_BYTES if time.monotonic() - saved_at < BUSY_SECONDS else 0
        if unsaved >= max(least, CHECKPOINT_BYTES_PER_LOCATION * fold.network.roster.size):
            self._saved_at[mirror] = time.monotonic()
            snapshot = Snapshot(fold, mirror.journal.head.archived)
            task = self._saving[mirror] = asyncio.create_task(self._save(mirror, snapshot, False))
            task.add_done_callback(lambda _: self._saving.pop(mirror))

    async def retire(self, mirror: Mirror) -> None:
        """Leaves a checkpoint and a short journal for a network that this worker wrote to."""
        self._lagging_fields.pop(mirror, None)
        if self._saved_at.pop(mirror, None) is not None:
            if saving := self._saving.get(mirror):
                await asyncio.wait([saving])
            await _logged(self._save_finally(mirror))

    async def stop(self) -> None:
        """Ends the field work, and lets the checkpoints under way finish."""
        if self._field_task is not None:
            self._field_task.cancel()
            await asyncio.wait([self._field_task])
        if self._saving:
            await asyncio.wait(list(self._saving.values()))

    async def _save_finally(self, mirror: Mirror) -> None:
        snapshot = await mirror.look(
            lambda seen: (
                Snapshot(seen.fold, seen.journal.head.archived) if seen.fold.exists else None
            )
        )
        if snapshot is not None:
            await self._save(mirror, snapshot, True)

    async def _save(self, mirror: Mirror, snapshot: Snapshot, final: bool) -> None:
        async def save() -> None:
            size = await snapshot.save(mirror.journal, self._history_bytes, final)
            if size is not None:
                await self._registry.account(mirror.journal.name, size)

        await _logged(save())
        if not final and mirror.field.due:
            self._lagging_fields[mirror] = None
            if self._field_task is None or self._field_task.done():
                self._field_task = asyncio.create_task(self._advance_fields())

    async def _advance_fields(self) -> None:
        while self._lagging_fields:
            mirror = next(iter(self._lagging_fields))
            await self._spare_time(_LONGEST_PAUSE)
            await _logged(self._advance_field(mirror))
            self._lagging_fields.pop(mirror, None)

    async def _advance_field(self, mirror: Mirror) -> None:
        field, position = mirror.field, mirror.fold.network.log.end
        while field is mirror.field and mirror in self._lagging_fields:
            started = time.monotonic()
            if await field.work_towards(position):
                return
            await self._spare_time((time.monotonic() - started) / _BUSY_SHARE)

    async def _spare_time(self, most_seconds: float) -> None:
        """Waits for a lull in the requests, but not for ever."""
        deadline = time.monotonic() + min(most_seconds, _LONGEST_PAUSE)
        await asyncio.sleep(0)
        while (now := time.monotonic()) < min(self.last_trip + _LULL_SECONDS, deadline):
            await asyncio.sleep(min(_LULL_SECONDS, deadline - now))


async def _logged(job: Coroutine[Any, Any, None]) -> None:
    try:
        await job
    except (StoreUnavailable, Refusal) as error:
        log.warning("background work was put off: %s", error)
    except Exception:
        log.exception("background work failed")
