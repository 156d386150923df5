"""One connection to one server, on which concurrent calls share a round trip."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, NamedTuple

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import RedisError, ResponseError

from service.redis import failures
from service.redis.failures import StoreUnavailable, Unconfirmed
from service.redis.replicas import Replicas
from service.work import settle

Argument = bytes | str | int | float | memoryview
Command = tuple[Argument, ...]

# These errors mean that the server is no longer the primary. Reconnecting may find the new one.
_DEMOTED = {"READONLY", "MASTERDOWN", "UNBLOCKED"}

# Since Redis 7.2, WAIT waits only up to this connection's own last write. But a retry that finds
# its work done writes nothing, and its first try may have used another connection. This script
# sets and deletes a key, so that the WAIT after it covers every earlier write.
_FENCE = """#!lua flags=allow-oom
redis.set_repl(redis.REPL_REPLICA)
redis.call('SET', KEYS[1], '')
redis.call('UNLINK', KEYS[1])"""
_GOODBYE_SECONDS = 1.0


class _Call(NamedTuple):
    packed: list[bytes]
    replies: int
    written_key: bytes | str | None
    deadline: float
    outcome: asyncio.Future[Any]


class Node:
    """Sends all waiting calls as one pipeline, from a task that no caller can cancel."""

    def __init__(
        self,
        connection: AbstractConnection,
        *,
        wait_for_replicas: int | None = 0,
        wait_seconds: float = 1.0,
        on_trouble: Callable[[], None] = lambda: None,
    ) -> None:
        self._connection = connection
        self.replicas = Replicas(wait_for_replicas)
        self._wait_milliseconds = 1 + int(wait_seconds * 1000)
        self._count_replicas = connection.pack_command("INFO", "replication")
        self._on_trouble = on_trouble
        self._waiting: list[_Call] = []
        self._sender: asyncio.Task[None] | None = None

    def call(
        self,
        command: Command,
        deadline: float,
        *,
        written_key: bytes | str | None = None,
        asking: bool = False,
    ) -> asyncio.Future[Any]:
        """Queue a command, and return a future for its reply.

        The future may raise ResponseError. It raises StoreUnavailable if there is no reply by
        `deadline`, a time on the event loop's clock. With `written_key`, the reply is held until
        the replicas have the write. `asking` sends ASKING first, to follow a Cluster's ASK
        redirect.
        """
        loop = asyncio.get_running_loop()
        packed = self._connection.pack_command(*command)
        if asking:
            packed = [*self._connection.pack_command("ASKING"), *packed]
        to_confirm = None if self.replicas.wanted == 0 else written_key
        call = _Call(packed, 1 + asking, to_confirm, deadline, loop.create_future())
        self._waiting.append(call)
        if self._sender is None:
            self._sender = loop.create_task(self._send_waiting())
        return call.outcome

    async def ask(self, commands: Iterable[Command], deadline: float) -> list[Any]:
        """Each command's reply or ResponseError, from one round trip."""
        return await gather_replies(self.call(command, deadline) for command in commands)

    async def close(self) -> None:
        """Wait until the calls already made have finished or timed out, then hang up."""
        while self._sender is not None:
            await asyncio.wait([self._sender])
        with contextlib.suppress(TimeoutError, RedisError):
            await asyncio.wait_for(self._connection.disconnect(), _GOODBYE_SECONDS)

    async def _send_waiting(self) -> None:
        batch: list[_Call] = []
        try:
            while self._waiting:
                batch, self._waiting = self._waiting, []
                try:
                    async with asyncio.timeout_at(min(call.deadline for call in batch)):
                        await self._round_trip(batch)
                except Exception as error:
                    # This also fails the calls queued meanwhile, since they would meet the same
                    # failure.
                    self._fail(batch, failures.for_connection(error))
                    await self._hang_up()
        finally:
            self._sender = None
            self._fail(batch, failures.CLOSED)

    def _fail(self, batch: list[_Call], cause: str) -> None:
        calls, self._waiting = batch + self._waiting, []
        for call in calls:
            settle(call.outcome, StoreUnavailable(cause))

    async def _round_trip(self, batch: list[_Call]) -> None:
        await self._drop_if_closed()
        packed = [piece for call in batch for piece in call.packed]
        # Count the replicas with every write, so that a new one is waited for from the start.
        writes = any(call.written_key is not None for call in batch)
        if writes:
            packed += self._count_replicas
        await self._connection.send_packed_command(b"".join(packed), check_health=False)

        unconfirmed = []
        trouble = False
        for call in batch:
            for _ in range(call.replies):
                reply = await self._read()
            if isinstance(reply, ResponseError):
                trouble |= failures.code_of(reply) in _DEMOTED
                settle(call.outcome, reply)
            elif call.written_key is not None:
                unconfirmed.append((call, reply))
            else:
                settle(call.outcome, reply)
        if writes:
            self.replicas.observe(await self._read())
        if unconfirmed:
            cause = await self._confirm(unconfirmed[0][0].written_key or b"")
            trouble |= cause is not None
            for call, reply in unconfirmed:
                settle(call.outcome, Unconfirmed(cause, reply) if cause else reply)
        if trouble:
            await self._hang_up()

    async def _confirm(self, key: bytes | str) -> str | None:
        """Wait until the replicas have every write. Return None, or else the reason for failure."""
        replicas = self.replicas
        if not (required := replicas.required):
            return None
        # Waiting for a replica that is offline would only delay the calls queued behind this one.
        asked = 0 if replicas.too_few_online else required
        commands = [("EVAL", _FENCE, 1, _fence_key(key)), ("WAIT", asked, self._wait_milliseconds)]
        packed = self._connection.pack_commands(commands)
        await self._connection.send_packed_command(packed, check_health=False)
        _, copies = await self._read(), await self._read()
        if denial := failures.denial(copies):
            return denial if replicas.wanted else None
        return None if isinstance(copies, int) and copies >= required else failures.UNCONFIRMED

    async def _read(self) -> Any:
        try:
            return await self._connection.read_response()
        except ResponseError as error:
            return error.with_traceback(None)

    async def _drop_if_closed(self) -> None:
        """If the server hung up while we were idle, reconnect before sending, so no call fails."""
        if self._connection.is_connected:
            with contextlib.suppress(RedisError):
                if not await self._connection.can_read():
                    return
            await self._hang_up()

    async def _hang_up(self) -> None:
        self._on_trouble()
        await self._connection.disconnect(nowait=True)


async def gather_replies(calls: Iterable[Awaitable[Any]]) -> list[Any]:
    """Wait for all the calls. A ResponseError counts as a reply; any other error is raised."""
    replies = await asyncio.gather(*calls, return_exceptions=True)
    for reply in replies:
        if isinstance(reply, BaseException) and not isinstance(reply, ResponseError):
            raise reply
    return replies


def _fence_key(key: bytes | str) -> bytes:
    """An unused key in the same cluster slot."""
    name = key.encode() if isinstance(key, str) else key
    return name + b":fence" if b"{" in name else b"{%b}:fence" % name
