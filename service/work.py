"""Runs heavy work in threads, so that the event loop stays free. Light work runs directly.

Work is measured in items. An item is a reading or a location that Python code handles by itself.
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
ITEMS_PER_ESTIMATE = 3
SCANNED_PER_ITEM = 100
"""numpy scans this many readings in the time that one item takes."""


async def offload(items: float, work: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
    """Call `work(*args)`, in a thread unless the items are few."""
    return await asyncio.to_thread(work, *args) if items > LIGHT_ITEMS else work(*args)


def items_in(data: bytes) -> float:
    """About how many items a body or a journal entry holds."""
    return len(data) / BYTES_PER_ITEM


class Turns:
    """Threads that the networks share. A network's jobs run one at a time, in order of asking.

    So a busy network uses only one thread, and leaves the others free for other networks.
    """

    def __init__(self, threads: int, name: str) -> None:
        self._threads = ThreadPoolExecutor(threads, name)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def take(self, network: str, start: Callable[[], Awaitable[Result]]) -> Result:
        """Start a job in the network's turn, unless the caller is cancelled before then.

        A thread cannot be stopped, so a job that has started keeps the turn until it ends.
        """
        lock = self._locks.setdefault(network, asyncio.Lock())

        def end_turn(ended: asyncio.Future[Result]) -> None:
            lock.release()
            if not ended.cancelled():
                ended.exception()  # or asyncio logs it as unretrieved if the caller has gone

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
