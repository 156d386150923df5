"""Bounds the memory that a worker's requests take, however many come at once.

The bytes of bodies are counted as they arrive, and a body is refused if the total passes the limit.
A parsed body or a large reply takes far more, so it first waits for room in a pool. Parsing and
replying have separate pools, so that slow downloads never hold up readings. One network's replies
may use only part of the reply pool, so that they never hold up another network's.
"""

import asyncio
import heapq
import itertools
from weakref import WeakValueDictionary

from service import limits
from service.errors import Unavailable

_BUSY = "the service is busy with other large requests; try again shortly"


class Pool:
    """A budget of bytes that requests reserve and release. Smaller requests are served first."""

    def __init__(self, size: int) -> None:
        self.free = size
        self.waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    async def take(self, size: int) -> None:
        """Take the bytes. If they do not become free within `WAIT_SECONDS`, refuse the request."""
        if size <= self.free:
            self.free -= size
            return
        granted = asyncio.get_running_loop().create_future()
        heapq.heappush(self.waiting, (size, next(self._arrivals), granted))
        try:
            async with asyncio.timeout(limits.WAIT_SECONDS):
                await granted
        except BaseException as error:
            # The bytes may have been granted just before the wait was cancelled.
            self.give_back(0 if granted.cancelled() else size)
            if isinstance(error, TimeoutError):
                raise Unavailable(_BUSY) from None
            raise

    def give_back(self, size: int) -> None:
        """Free the bytes, and grant them to waiting requests."""
        self.free += size
        while self.waiting:
            wanted, _, granted = self.waiting[0]
            if not granted.cancelled():
                if wanted > self.free:
                    return
                self.free -= wanted
                granted.set_result(None)
            heapq.heappop(self.waiting)


class Memory:
    """The memory that all of a worker's requests hold."""

    def __init__(self) -> None:
        self.body_bytes = 0
        self.parsing = Pool(limits.POOL_BYTES)
        self.replying = Pool(limits.POOL_BYTES)
        self.shares: WeakValueDictionary[str, Pool] = WeakValueDictionary()
        """For each network, a pool that limits how much of `replying` its replies may take."""
        self.refused = False

    def ran_short(self) -> bool:
        """Whether a request is waiting for memory, or was refused since the last call."""
        refused, self.refused = self.refused, False
        return refused or bool(self.parsing.waiting or self.replying.waiting)

    def crowded(self) -> set[str]:
        """The networks that have used up their share of the reply pool, and need more."""
        return {network for network, share in self.shares.items() if share.waiting}


class Reservation:
    """The memory that one request holds."""

    __slots__ = ("_body", "_memory", "_parsing", "network", "replying")

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._body = self._parsing = 0
        self.network = ""
        """The network that the reply is about."""
        self.replying: list[tuple[Pool, int]] = []

    def add_body_bytes(self, size: int) -> None:
        """Count received bytes of the body, and refuse the request if the worker holds too many.

        The limit is doubled for a small body, so that large uploads cannot crowd out ordinary
        readings.
        """
        memory = self._memory
        self._body += size
        memory.body_bytes += size
        most = limits.BODY_BYTES_IN_FLIGHT * (1 if self._body > limits.SMALL_BYTES else 2)
        if memory.body_bytes > most:
            memory.refused = True
            raise Unavailable(_BUSY)

    async def for_parsing(self, size: int) -> None:
        """Reserve the memory that the parsed body will take, waiting for it if necessary."""
        size = min(size, limits.POOL_SHARE_BYTES)
        await self._memory.parsing.take(size)
        self._parsing += size

    async def for_reply(self, size: int, network: str = "") -> None:
        """Reserve the memory that the reply will take. A small reply needs no reservation."""
        self.network = network
        if size > limits.SMALL_BYTES:
            size = min(size, limits.POOL_SHARE_BYTES)
            share = self._memory.shares.setdefault(network, Pool(limits.POOL_SHARE_BYTES))
            for pool in share, self._memory.replying:
                await pool.take(size)
                self.replying.append((pool, size))

    def release_body(self) -> None:
        """Give back the memory of the body, both raw and parsed."""
        if self._body or self._parsing:
            self._memory.body_bytes -= self._body
            self._memory.parsing.give_back(self._parsing)
            self._body = self._parsing = 0

    def release(self) -> None:
        """Give back all the request's memory."""
        self.release_body()
        while self.replying:
            pool, size = self.replying.pop()
            pool.give_back(size)
