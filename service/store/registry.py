"""The list of networks, and the limit on all their history together."""

import asyncio
import contextlib
from typing import Any

from service import limits
from service.errors import TooLarge
from service.redis import Link, StoreUnavailable, Unconfirmed
from service.store import scripts

# A colon in a network's name is escaped, so no network's keys can clash with these.
_KEYS = ("raptor:{:all}:networks", "raptor:{:all}:history_bytes")
_RETRY_SECONDS = 1.0


class Registry:
    """The networks' names, in a Redis set that is sorted by their bytes of history."""

    def __init__(self, link: Link, total_history_bytes: int) -> None:
        self._link = link
        self._most = total_history_bytes
        self._unconfirmed: set[str] = set()
        self._confirming: asyncio.Task[None] | None = None

    async def names(self) -> list[str]:
        """Every network, in alphabetical order."""
        return sorted(name.decode() for name in await self._link.command("ZRANGE", _KEYS[0], 0, -1))

    async def has(self, name: str) -> bool:
        """Whether the network is in the registry."""
        return await self._link.command("ZSCORE", _KEYS[0], name) is not None

    async def add(self, name: str) -> None:
        """Adds a network to the registry.

        If Redis's replicas do not confirm the addition, the network's first write still goes ahead.
        The addition is then repeated in the background until they do, so that no failover loses it.
        """
        try:
            listed = await self._register(name)
        except Unconfirmed as error:
            if listed := error.reply:
                self._unconfirmed.add(name)
                if self._confirming is None or self._confirming.done():
                    self._confirming = asyncio.create_task(self._confirm())
        if not listed:
            raise TooLarge(
                f"the service holds its limit of {limits.NETWORKS:,} networks; delete some first"
            )

    async def remove(self, name: str) -> None:
        """Removes a network from the registry."""
        self._unconfirmed.discard(name)
        await self._link.run(scripts.ACCOUNT, _KEYS, (name, -1, self._most), write=True)

    async def account(self, name: str, history_bytes: int) -> tuple[str, int] | None:
        """Records the size of a network's history.

        If all networks together are over the limit, returns the name of the largest and the size in
        bytes that it should shrink to.
        """
        args = (name, history_bytes, self._most)
        largest = await self._link.run(scripts.ACCOUNT, _KEYS, args, write=False)
        return (largest[0].decode(), largest[1]) if largest else None

    async def _register(self, name: str) -> Any:
        return await self._link.run(
            scripts.REGISTER, _KEYS[:1], (name, limits.NETWORKS), write=True
        )

    async def _confirm(self) -> None:
        while self._unconfirmed:
            await asyncio.sleep(_RETRY_SECONDS)
            with contextlib.suppress(StoreUnavailable):
                while name := next(iter(self._unconfirmed), None):
                    await self._register(name)
                    self._unconfirmed.discard(name)
