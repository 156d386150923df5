"""Keeps heavy work off the event loop, and spares light work the hop to a thread.

Work is sized in items: readings or locations that Python must touch one by one.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

LIGHT_ITEMS = 1_000
"""A few milliseconds' worth."""
BYTES_PER_ITEM = 50
ITEMS_PER_ESTIMATE = 3
SCANNED_PER_ITEM = 100
"""numpy passes over this many readings in the time of one item."""


async def offload(items: float, work: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
    """`work(*args)`, in a thread unless the items are few."""
    return await asyncio.to_thread(work, *args) if items > LIGHT_ITEMS else work(*args)


def items_in(data: bytes) -> float:
    """About how many items a body or a journal entry holds."""
    return len(data) / BYTES_PER_ITEM


class Turns:
    """Threads that the networks share. A network's jobs run one at a time, in order of asking.

    However much one network asks, the other threads are therefore free for the rest.
    """

    def __init__(self, threads: int, name: str) -> None:
        self._threads = ThreadPoolExecutor(threads, name)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, network: str, start: Callable[[], Awaitable[Result]]) -> Result:
        """Starts a job in the network's turn, unless the caller is cancelled before then.

        A thread cannot be stopped, so a job that has started keeps the turn until it ends.
        """
        lock = self._locks.setdefault(network, asyncio.Lock())

        def end_turn(ended: asyncio.Future[Result]) -> None:
            lock.release()
            if not ended.cancelled():
                ended.exception()  # asyncio would log a failure that nobody waited for

        await lock.acquire()
        job = asyncio.ensure_future(start())
        job.add_done_callback(end_turn)
        return await asyncio.shield(job)

    def in_thread(
        self, work: Callable[[*Arguments], Result], *args: *Arguments
    ) -> asyncio.Future[Result]:
        """`work(*args)`, for a job whose turn it is."""
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *args)

    def close(self) -> None:
        """Starts no more work."""
        self._threads.shutdown(wait=False, cancel_futures=True)
