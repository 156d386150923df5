"""Runs the store's commands and scripts on the right server, and watches Redis's settings."""

import asyncio
import hashlib
import logging
from collections.abc import Sequence
from itertools import chain
from typing import Any

from redis.exceptions import AskError, NoScriptError, ResponseError

from service.redis import address, failures, risks
from service.redis.failures import StoreUnavailable
from service.redis.node import Argument, Command, Node, gather_replies
from service.redis.topology import TOPOLOGIES, Cluster

log = logging.getLogger(__name__)

# A cluster gives these answers instead of running the command, so sending it again is safe.
_REDIRECTS = {"MOVED", "ASK", "TRYAGAIN"}
_REDIRECT_PAUSE_SECONDS = 0.02
_WATCH_SECONDS = 1.0
_EVEN_IF_FULL = "#!lua flags=allow-oom"


class Script:
    """A Lua script, which Redis caches under its SHA-1."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()


class Link:
    """A Redis client for one event loop. It connects on first use, and again after any failure.

    Replies are raw: bytes, ints, None and lists. A call gives up after `timeout` seconds. It
    raises StoreUnavailable when Redis cannot serve it, and redis-py's ResponseError when the
    command itself is wrong. A command that may have applied is never sent twice.

    A write waits until all the primary's replicas confirm it, or only `wait_for_replicas` of them
    if that is set.
    """

    def __init__(
        self, url: str, *, wait_for_replicas: int | None = None, timeout: float = 5.0
    ) -> None:
        where = address.parse(url)
        self._topology = TOPOLOGIES[where.topology](where, wait_for_replicas, timeout)
        self._timeout = timeout
        self._closed = False
        self.risks: list[str] = []
        """Ways in which Redis could lose an acknowledged write, each with its fix. See `check`."""

    async def run(
        self, script: Script, keys: Sequence[bytes | str], args: Sequence[Argument], *, write: bool
    ) -> Any:
        """Run a script on keys of one slot. `write` makes it wait for the replicas."""
        deadline = self._deadline()
        key = keys[0] if keys else b""
        rest = (len(keys), *keys, *args)
        lua = script.source
        try:
            return await self._call(key, (b"EVALSHA", script.sha, *rest), write, deadline, lua)
        except NoScriptError:
            return await self._call(key, (b"EVAL", lua, *rest), write, deadline, lua)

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

    async def ask_primaries(self, command: Command) -> list[Any]:
        """Each primary's reply, or the ResponseError that it gave instead."""
        deadline = self._deadline()
        await self._prepare()
        return await gather_replies(
            node.call(command, deadline) for node in self._topology.primaries()
        )

    async def check(self) -> None:
        """Bring `risks` up to date, and log what changed."""
        deadline = self._deadline()
        await self._prepare()
        each = await gather_replies(_risks_of(n, deadline) for n in self._topology.primaries())
        before, self.risks = self.risks, list(dict.fromkeys(chain(*each)))
        for risk in self.risks:
            if risk not in before:
                log.warning(risk)
        for risk in before:
            if risk not in self.risks:
                log.info("this risk has been resolved: %s", risk.partition(";")[0])

    async def watch(self) -> None:
        """Check Redis every second, until cancelled."""
        reached = True
        while True:
            try:
                await self.check()
                reached = True
            except StoreUnavailable as error:
                if reached:
                    log.warning("requests will get 503 for now: %s", error)
                reached = False
            await asyncio.sleep(_WATCH_SECONDS)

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

    async def _call(
        self, key: bytes | str, command: Command, write: bool, deadline: float, lua: str = ""
    ) -> Any:
        topology = self._topology
        importer = None  # the server that a cluster is moving the key to, if it says so
        while True:
            await self._prepare()
            endpoint = importer or topology.owner(key)
            node = topology.node(endpoint)
            # Scripts flagged allow-oom, such as a checkpoint's, bypass maxmemory because they free
            # memory. On a full disk they would only lengthen the log, so refuse them here.
            if not write and lua.startswith(_EVEN_IF_FULL):
                await _refuse_if_disk_is_full(node, deadline)
            try:
                return await node.call(
                    command, deadline, written_key=key if write else None, asking=bool(importer)
                )
            except ResponseError as error:
                code = failures.code_of(error)
                time_left = deadline - asyncio.get_running_loop().time()
                redirected = code in _REDIRECTS and isinstance(topology, Cluster)
                # Stop following redirects once half the timeout has passed. A pipeline times out at
                # the earliest deadline of its calls, so a call that is about to expire would fail
                # the others too.
                if not redirected or time_left < self._timeout / 2:
                    if code == "CLUSTERDOWN":
                        topology.distrust()
                    if code == "OOM":
                        await _refuse_if_disk_is_full(node, deadline)
                    raise failures.for_reply(error, lua) from None
                if code == "ASK" and isinstance(error, AskError) and importer is None:
                    importer = (error.host or endpoint[0], error.port)
                    continue
                if code == "MOVED":
                    topology.distrust()
            importer = None
            await asyncio.sleep(_REDIRECT_PAUSE_SECONDS)


async def _risks_of(node: Node, deadline: float) -> list[str]:
    info, settings, waited = await node.ask(
        [("INFO",), risks.SETTINGS_QUERY, ("WAIT", 0, 1)], deadline
    )
    if isinstance(info, ResponseError) and not failures.denial(info):
        raise StoreUnavailable(failures.for_connection(info))
    node.replicas.observe(info)
    node.replicas.can_wait = not failures.denial(waited)
    return [*risks.from_info(info), *risks.from_settings(settings), *node.replicas.risks()]


async def _refuse_if_disk_is_full(node: Node, deadline: float) -> None:
    (info,) = await node.ask([("INFO", "memory")], deadline)
    if isinstance(info, bytes) and b"maxmemory:%d\r" % failures.MAXMEMORY_OF_A_FULL_DISK in info:
        raise failures.WriteRefused(failures.DISK_FULL) from None
