"""Runs the searches for shifts, in threads of their own so that they hold up no other work."""

import asyncio
import logging

from scheduler import Shift, Snapshot, shifts_of
from service import work

log = logging.getLogger(__name__)

_THREADS = 2


class ShiftSearches:
    """One worker's searches. The scheduler caches each result until the history has grown."""

    def __init__(self) -> None:
        self._turns = work.Turns(_THREADS, "shifts")
        self._background: dict[tuple[str, str], asyncio.Task[list[Shift] | None]] = {}

    async def search(self, network: str, snapshot: Snapshot) -> list[Shift]:
        """The snapshot's shifts, however long that takes."""
        return await self._turns.take(network, lambda: self._turns.in_thread(shifts_of, snapshot))

    async def if_ready(
        self, network: str, snapshot: Snapshot, wait_seconds: float
    ) -> list[Shift] | None:
        """The quantity's shifts, or None if the search takes longer than `wait_seconds`.

        The search then goes on, so that a later call finds its result. The snapshot must have all
        the network's locations, because callers share a search that is under way.
        """
        key = network, snapshot.quantity
        if (task := self._background.get(key)) is None:
            task = self._background[key] = asyncio.create_task(self._unwatched(network, snapshot))
        await asyncio.wait([task], timeout=wait_seconds)
        return task.result() if task.done() else None

    def close(self) -> None:
        """Cancels the searches that have not started."""
        for task in self._background.values():
            task.cancel()
        self._turns.close()

    async def _unwatched(self, network: str, snapshot: Snapshot) -> list[Shift] | None:
        try:
            return await self.search(network, snapshot)
        except Exception:
            log.exception("the search for shifts failed")
            return None
        finally:
            del self._background[network, snapshot.quantity]
