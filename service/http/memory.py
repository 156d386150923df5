"""Bounds the memory that a worker's requests take, however many come at once.

Bodies count as they arrive, and past the limit a large one is refused. Parsed bodies and large
replies take far more, so they wait for room instead.
"""

import asyncio
from collections import deque

from service import limits
from service.errors import Unavailable

_BUSY = "the service is busy with other large requests; try again shortly"


class Room:
    """Bytes that requests take in turn. One that wants more than there are goes alone."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.taken = 0
        self.waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    def try_take(self, size: int) -> bool:
        """Takes the bytes if that needs no wait."""
        if self.waiting or not self._fits(size):
            return False
        self.taken += size
        return True

    async def take(self, size: int) -> None:
        """Waits for the bytes, but not for long."""
        turn = asyncio.get_running_loop().create_future()
        self.waiting.append((size, turn))
        try:
            async with asyncio.timeout(limits.WAIT_SECONDS):
                await turn
        except BaseException as error:
            self.give_back(0 if turn.cancelled() else size)
            if isinstance(error, TimeoutError):
                raise Unavailable(_BUSY) from None
            raise

    def give_back(self, size: int) -> None:
        """Frees bytes, and lets in those whose turn it is."""
        self.taken -= size
        while self.waiting:
            wanted, turn = self.waiting[0]
            if not turn.cancelled():
                if not self._fits(wanted):
                    return
                self.taken += wanted
                turn.set_result(None)
            self.waiting.popleft()

    def _fits(self, size: int) -> bool:
        return not self.taken or self.taken + size <= self.size


class Allowance:
    """One worker's. Bodies queue by size, so that none waits behind far larger ones."""

    def __init__(self) -> None:
        self.body_bytes = 0
        self.tiny_bodies = Room(limits.SMALL_PARSED_BYTES_IN_FLIGHT)
        self.small_bodies = Room(limits.SMALL_PARSED_BYTES_IN_FLIGHT)
        self.large_bodies = Room(limits.PARSED_BYTES_IN_FLIGHT)
        self.files = Room(limits.PARSED_BYTES_IN_FLIGHT)
        self.replies = Room(limits.REPLY_BYTES_IN_FLIGHT)
        self.refused = False

    def ran_short(self) -> bool:
        """Whether memory that clients hold has kept others out since this was last asked."""
        refused, self.refused = self.refused, False
        return refused or bool(self.replies.waiting or self.files.waiting)


class Claim:
    """What one request holds of the allowance."""

    __slots__ = ("_body_bytes", "_rooms", "allowance")

    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance
        self._body_bytes = 0
        self._rooms: dict[Room, int] = {}

    def add_body_bytes(self, size: int) -> None:
        """Counts bytes that have arrived. Small bodies go on for as much again as large ones."""
        allowance = self.allowance
        self._body_bytes += size
        allowance.body_bytes += size
        if allowance.body_bytes > limits.BODY_BYTES_IN_FLIGHT and (
            self._body_bytes > limits.SMALL_BODY_BYTES
            or allowance.body_bytes > 2 * limits.BODY_BYTES_IN_FLIGHT
        ):
            allowance.refused = True
            raise Unavailable(_BUSY)

    async def take(self, room: Room, size: int) -> None:
        """Holds bytes of a room until the release. A request takes from each room once."""
        if not room.try_take(size):
            await room.take(size)
        self._rooms[room] = size

    def holds(self, room: Room) -> bool:
        """Whether it has taken from the room."""
        return room in self._rooms

    def release(self) -> None:
        """Gives everything back."""
        self.allowance.body_bytes -= self._body_bytes
        self._body_bytes = 0
        while self._rooms:
            room, size = self._rooms.popitem()
            room.give_back(size)
