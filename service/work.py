"""Runs heavy work in threads, so that the event loop stays free. Light work runs directly.

Cost is measured in items. One item is the time that Python takes to handle one reading or location.
"""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, TypeVarTuple
from weakref import WeakValueDictionary

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

LIGHT_ITEMS = 1_000
"""This many items take a few milliseconds, and are not worth a thread."""
BYTES_PER_ITEM = 50
"""The typical size of one reading in a request body."""
ITEMS_PER_ESTIMATE = 3
"""Estimating one location costs about this many items."""
SCANNED_PER_ITEM = 100
"""numpy scans this many readings in the time that one item takes."""


async def offload(items: float, work: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
    """Call `work(*args)`, in a thread unless the items are few."""
    return await asyncio.to_thread(work, *args) if items > LIGHT_ITEMS else work(*args)


def items_in(data: bytes) -> float:
    """About how many items a body or a journal entry holds."""
    return len(data) / BYTES_PER_ITEM


class Turns:
    """A thread pool that all networks share. Each network's jobs run one at a time, in order.

    So a busy network uses only one thread, and leaves the others free for other networks.
    """

    def __init__(self, threads: int, name: str) -> None:
        self._threads = ThreadPoolExecutor(threads, name)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, network: str, start: Callable[[], Awaitable[Result]]) -> Result:
        """Run the job that `start` begins, once the network's earlier jobs have ended.

        If the caller is cancelled while waiting, the job never starts. A thread cannot be stopped,
        so a job that has started holds up the network's later jobs until it ends.
        """
        lock = self._locks.setdefault(network, asyncio.Lock())

        def end_turn(ended: asyncio.Future[Result]) -> None:
            lock.release()
            if not ended.cancelled():
                ended.exception()  # retrieve it, or asyncio warns when the caller has gone

        await lock.acquire()
        job = asyncio.ensure_future(start())
        job.add_done_callback(end_turn)
        return await asyncio.shield(job)

    def in_thread(
        self, work: Callable[[*Arguments], Result], *args: *Arguments
    ) -> asyncio.Future[Result]:
        """Call `work(*args)` in a thread. Use this inside a job that was passed to `take`."""
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *args)

    def close(self) -> None:
        """Cancel the work that has not started."""
        self._threads.shutdown(wait=False, cancel_futures=True)


def settle(reply: asyncio.Future[Any], outcome: Any) -> None:
    """Gives a request its result or its exception, unless it has one or was cancelled."""
    if reply.done():
        return
    if isinstance(outcome, Exception):
        reply.set_exception(outcome)
    else:
        reply.set_result(outcome)
