"""The list of networks, and the bound on all their history together."""

from service import limits
from service.errors import TooLarge
from service.redis import Link
from service.store import scripts

# No network's tag holds a colon unescaped, so these keys are apart from every network's.
_KEYS = ("raptor:{:all}:networks", "raptor:{:all}:history_bytes")


class Registry:
    """A sorted set of names, scored by their bytes of history."""

    def __init__(self, link: Link, total_history_bytes: int) -> None:
        self._link = link
        self._most = total_history_bytes

    async def names(self) -> list[str]:
        """Every network, in alphabetical order."""
        return sorted(name.decode() for name in await self._link.command("ZRANGE", _KEYS[0], 0, -1))

    async def has(self, name: str) -> bool:
        """Whether a network is listed."""
        return await self._link.command("ZSCORE", _KEYS[0], name) is not None

    async def add(self, name: str) -> None:
        """Lists a network."""
        if not await self._link.run(
            scripts.REGISTER, _KEYS[:1], (name, limits.NETWORKS), write=True
        ):
            raise TooLarge(
                f"the service holds its limit of {limits.NETWORKS:,} networks; delete some first"
            )

    async def remove(self, name: str) -> None:
        """Unlists a network."""
        await self._link.run(scripts.ACCOUNT, _KEYS, (name, -1, self._most), write=True)

    async def account(self, name: str, history_bytes: int) -> tuple[str, int] | None:
        """Notes a network's size. Past the total, returns the largest and a size to shrink to."""
        args = (name, history_bytes, self._most)
        largest = await self._link.run(scripts.ACCOUNT, _KEYS, args, write=False)
        return (largest[0].decode(), largest[1]) if largest else None
