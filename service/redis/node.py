"""One connection to one server, on which concurrent calls share a round trip."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, NamedTuple

from redis.asyncio.connection import AbstractConnection
from redis.exceptions import RedisError, ResponseError

from service.redis import failures
from service.redis.failures import StoreUnavailable

Argument = bytes | str | int | float | memoryview
Command = tuple[Argument, ...]

# These say that the server is no longer the primary. Its name may by now lead to another.
_DEMOTED = {"READONLY", "MASTERDOWN", "UNBLOCKED"}

# Since Redis 7.2, WAIT covers only this connection's own writes. A retry that finds its work
# done writes nothing, so a change that leaves no trace makes WAIT cover the first try too.
_FENCE = """#!lua flags=allow-oom
redis.set_repl(redis.REPL_REPLICA)
redis.call('SET', KEYS[1], '')
redis.call('DEL', KEYS[1])"""
_GOODBYE_SECONDS = 1.0


class _Call(NamedTuple):
    packed: list[bytes]
    replies: int
    written_key: bytes | str | None
    deadline: float
    outcome: asyncio.Future[Any]

    def settle(self, reply: Any) -> None:
        if self.outcome.done():  # its caller was cancelled
            return
        if isinstance(reply, Exception):
            self.outcome.set_exception(reply)
        else:
            self.outcome.set_result(reply)


class Node:
    """Sends all waiting calls as one pipeline, from a task that no caller can cancel."""

    def __init__(
        self,
        connection: AbstractConnection,
        *,
        replicas: int = 0,
        replica_patience: float = 1.0,
        on_trouble: Callable[[], None] = lambda: None,
    ) -> None:
        self._connection = connection
        self._replicas = replicas
        self._wait = connection.pack_command("WAIT", replicas, 1 + int(replica_patience * 1000))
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
        """The reply, a ResponseError, or StoreUnavailable by `deadline` on the loop's clock.

        With `written_key`, the reply is held until the replicas have the write.
        """
        loop = asyncio.get_running_loop()
        packed = self._connection.pack_command(*command)
        if asking:
            packed = [*self._connection.pack_command("ASKING"), *packed]
        to_confirm = written_key if self._replicas else None
        call = _Call(packed, 1 + asking, to_confirm, deadline, loop.create_future())
        self._waiting.append(call)
        if self._sender is None:
            self._sender = loop.create_task(self._send_waiting())
        return call.outcome

    async def close(self) -> None:
        """Let the calls already made finish, which their deadlines bound, then hang up."""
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
                    # Those who queued meanwhile would only meet the same failure, later.
                    self._fail(batch, failures.for_connection(error))
                    await self._hang_up()
        finally:
            self._sender = None
            self._fail(batch, failures.CLOSED)

    def _fail(self, batch: list[_Call], cause: str) -> None:
        calls, self._waiting = batch + self._waiting, []
        for call in calls:
            if not call.outcome.done():
                call.settle(StoreUnavailable(cause))

    async def _round_trip(self, batch: list[_Call]) -> None:
        await self._drop_if_closed()
        written = [call.written_key for call in batch if call.written_key is not None]
        packed = [piece for call in batch for piece in call.packed]
        if written:
            packed += self._connection.pack_command("EVAL", _FENCE, 1, _beside(written[0]))
            packed += self._wait
        await self._connection.send_packed_command(b"".join(packed), check_health=False)

        unconfirmed = []
        trouble = False
        for call in batch:
            for _ in range(call.replies):
                reply = await self._read()
            if isinstance(reply, ResponseError):
                trouble |= failures.code_of(reply) in _DEMOTED
                call.settle(reply)
            elif call.written_key is not None:
                unconfirmed.append((call, reply))
            else:
                call.settle(reply)
        if written:
            await self._read()  # the fence's
            copies = await self._read()
            confirmed = isinstance(copies, int) and copies >= self._replicas
            trouble |= not confirmed
            for call, reply in unconfirmed:
                call.settle(reply if confirmed else StoreUnavailable(failures.UNCONFIRMED))
        if trouble:
            await self._hang_up()

    async def _read(self) -> Any:
        try:
            return await self._connection.read_response()
        except ResponseError as error:
            return error.with_traceback(None)

    async def _drop_if_closed(self) -> None:
        """A server that hung up while we were idle costs no call: nothing has been sent yet."""
        if self._connection.is_connected:
            with contextlib.suppress(RedisError):
                if not await self._connection.can_read():
                    return
            await self._hang_up()

    async def _hang_up(self) -> None:
        self._on_trouble()
        await self._connection.disconnect(nowait=True)


def _beside(key: bytes | str) -> bytes:
    """An unused key in the same cluster slot."""
    name = key.encode() if isinstance(key, str) else key
    return name + b":fence" if b"{" in name else b"{%b}:fence" % name
