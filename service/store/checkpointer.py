"""Writes checkpoints in the background. They keep Redis small; durability does not need them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from weakref import WeakKeyDictionary

from service.errors import Refusal
from service.redis import StoreUnavailable
from service.store.checkpoint import Checkpoint
from service.store.events import Blank
from service.store.mirror import Mirror

log = logging.getLogger(__name__)

CHECKPOINT_BYTES = 32_000
"""A checkpoint is due once the journal has grown by this much."""
BUSY_CHECKPOINT_BYTES = 1_000_000
BUSY_SECONDS = 10.0
"""For this long after a checkpoint, the journal must grow by `BUSY_CHECKPOINT_BYTES` instead."""
WRITTEN_PER_JOURNAL_BYTE = 3
"""The journal must also grow by a third of the bytes that the last checkpoint wrote. That keeps the
total cost of checkpoints proportional to the traffic.
"""
ERASING_SECONDS = 0.5
"""Removals that come within this long share a checkpoint."""


class Checkpointer:
    """Writes one worker's checkpoints. After each, it calls `account(name, history_bytes)`."""

    def __init__(self, account: Callable[[str, int], Awaitable[None]]) -> None:
        self._account = account
        self._saving: dict[Mirror, asyncio.Task[None]] = {}
        self._saved_at: WeakKeyDictionary[Mirror, float] = WeakKeyDictionary()

    def after_trip(self, mirror: Mirror, appended: bool) -> None:
        """Starts a checkpoint if one is due."""
        if not (appended or _erasure_pending(mirror)) or mirror in self._saving:
            return
        head = mirror.journal.head
        lately = time.monotonic() - self._saved_at.setdefault(mirror, -BUSY_SECONDS) < BUSY_SECONDS
        least = BUSY_CHECKPOINT_BYTES if lately else CHECKPOINT_BYTES
        least = max(least, head.saved_written // WRITTEN_PER_JOURNAL_BYTE)
        if mirror.fold.journal_bytes - head.saved_bytes >= least or _erasure_pending(mirror):
            self._saved_at[mirror] = time.monotonic()
            self._start(mirror, final=False)

    async def retire(self, mirror: Mirror) -> None:
        """Writes a final checkpoint for a mirror being dropped, if this worker wrote to it."""
        while saving := self._saving.get(mirror):
            await asyncio.wait([saving])
        if mirror in self._saved_at:
            await asyncio.wait([self._start(mirror, final=True)])

    async def finish(self) -> None:
        """Waits for the checkpoints under way."""
        while self._saving:
            await asyncio.wait(list(self._saving.values()))

    def cancel(self) -> None:
        """Cancels the checkpoints under way."""
        for task in self._saving.values():
            task.cancel()

    def _start(self, mirror: Mirror, final: bool) -> asyncio.Task[None]:
        task = self._saving[mirror] = asyncio.create_task(self._save(mirror, final))
        task.add_done_callback(lambda _: self._saving.pop(mirror))
        return task

    async def _save(self, mirror: Mirror, final: bool) -> None:
        try:
            while True:
                if _erasure_pending(mirror):
                    await asyncio.sleep(ERASING_SECONDS)
                    await mirror.submit(Blank(), create=False)
                taken = await mirror.look(lambda fold: fold.exists and Checkpoint(fold), True)
                if not (taken and await taken.save(mirror.journal, final)):
                    return
                await self._account(mirror.journal.name, taken.history_bytes)
                if not _erasure_pending(mirror):
                    return
        except (StoreUnavailable, Refusal) as error:
            log.warning("a checkpoint was put off: %s", error)
        except Exception:
            log.exception("a checkpoint failed")


def _erasure_pending(mirror: Mirror) -> bool:
    """Whether something was removed since the last checkpoint, so that Redis still holds it."""
    return mirror.fold.erased_at >= mirror.journal.head.saved_bytes
