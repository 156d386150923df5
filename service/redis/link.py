"""The calls that the store makes."""

import asyncio
import hashlib
from collections.abc import Sequence
from typing import Any

from redis.exceptions import AskError, ResponseError

from service.redis import address, durability, failures
from service.redis.failures import StoreUnavailable
from service.redis.node import Argument, Command
from service.redis.topology import TOPOLOGIES, Cluster

# A cluster gives these answers instead of running the command, so sending it again is safe.
_REDIRECTS = {"MOVED", "ASK", "TRYAGAIN"}
_REDIRECT_PAUSE_SECONDS = 0.02


class Script:
    """A Lua script, which Redis caches under its SHA-1."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class Link:
    """Redis, on one event loop. It connects when first used, and again after any failure.

    Replies are raw: bytes, ints, None and lists. A call gives up after `timeout` seconds. It
    raises StoreUnavailable when Redis cannot serve it, and redis-py's ResponseError when the
    command itself is wrong. A command that may have applied is never sent twice.
    """

    def __init__(self, url: str, *, wait_for_replicas: int = 0, timeout: float = 5.0) -> None:
        where = address.parse(url)
        self._topology = TOPOLOGIES[where.topology](where, wait_for_replicas, timeout)
        self._wait_for_replicas = wait_for_replicas
        self._timeout = timeout
        self._closed = False

    async def run(
        self, script: Script, keys: Sequence[bytes | str], args: Sequence[Argument], *, write: bool
    ) -> Any:
        """Run a script on keys of one slot. `write` makes it wait for the replicas."""
        deadline = self._deadline()
        key = keys[0] if keys else b""
        rest = (len(keys), *keys, *args)
        try:
            return await self._call(key, (b"EVALSHA", script.sha, *rest), write, deadline)
        except ResponseError as error:
            if failures.code_of(error) != "NOSCRIPT":
                raise
        return await self._call(key, (b"EVAL", script.source, *rest), write, deadline)

    async def command(
        self, name: str, key: bytes | str, *args: Argument, write: bool = False
    ) -> Any:
        """Run a plain command whose first argument is its only key."""
        return await self._call(key, (name, key, *args), write, self._deadline())

    async def ping(self) -> None:
        """Raise StoreUnavailable unless every primary answers."""
        for reply in await self.ask_primaries(("PING",)):
            if isinstance(reply, ResponseError):
                raise StoreUnavailable(failures.for_connection(reply))

    async def durability_warnings(self) -> list[str]:
        """The ways in which this Redis could lose an acknowledged write."""
        warnings: list[str] = []
        for info in await self.ask_primaries(("INFO",)):
            warnings += durability.from_info(info, self._wait_for_replicas)
        for reply in await self.ask_primaries(("CONFIG", "GET", "appendfsync")):
            warnings += durability.from_fsync_setting(reply)
        return list(dict.fromkeys(warnings))

    async def ask_primaries(self, command: Command) -> list[Any]:
        """Each primary's reply, or the ResponseError that it gave instead."""
        deadline = self._deadline()
        await self._prepare()
        nodes = [self._topology.node(endpoint) for endpoint in self._topology.primaries()]
        replies = await asyncio.gather(
            *(node.call(command, deadline) for node in nodes), return_exceptions=True
        )
        for reply in replies:
            if isinstance(reply, StoreUnavailable):
                raise reply
        return replies

    async def close(self) -> None:
        """Finish the calls in flight, refuse new ones, and hang up."""
        self._closed = True
        await self._topology.close()

    def _deadline(self) -> float:
        return asyncio.get_running_loop().time() + self._timeout

    async def _prepare(self) -> None:
        if not self._closed:
            await self._topology.prepare()
        if self._closed:
            raise StoreUnavailable(failures.CLOSED)

    async def _call(self, key: bytes | str, command: Command, write: bool, deadline: float) -> Any:
        topology = self._topology
        importer = None
        while True:
            await self._prepare()
            endpoint = importer or topology.owner(key)
            try:
                return await topology.node(endpoint).call(
                    command, deadline, written_key=key if write else None, asking=bool(importer)
                )
            except ResponseError as error:
                code = failures.code_of(error)
                time_left = deadline - asyncio.get_running_loop().time()
                redirected = code in _REDIRECTS and isinstance(topology, Cluster)
                # Stop early: a call about to expire would cut short the round trip it shares.
                if not redirected or time_left < self._timeout / 2:
                    if code == "CLUSTERDOWN":
                        topology.doubt()
                    raise failures.for_reply(error) from None
                if code == "ASK" and isinstance(error, AskError) and importer is None:
                    importer = (error.host or endpoint[0], error.port)
                    continue
                if code == "MOVED":
                    topology.doubt()
            importer = None
            await asyncio.sleep(_REDIRECT_PAUSE_SECONDS)
