"""Which server holds a key: the only one, the one that Sentinel names, or its slot's owner."""

import asyncio
import bisect
import time

from redis.crc import key_slot
from redis.exceptions import ResponseError

from service.redis import failures
from service.redis.address import Address, Endpoint
from service.redis.failures import StoreUnavailable
from service.redis.node import Node

# A deposed primary may go on answering for a while, so a map is rechecked even without trouble.
_RECHECK_SECONDS = 1.0
# After a quiet spell the map may be far older, and a call waits this long for the recheck.
_RECHECK_PATIENCE_SECONDS = 0.1

# The last slot of each range, ascending, with the server that holds the range.
Owners = list[tuple[int, Endpoint]]
_LAST_SLOT = 16383


class Topology:
    """A standalone server, and the base of the kinds that must look their servers up."""

    def __init__(self, address: Address, replicas: int, timeout: float) -> None:
        self._address = address
        self._replicas = replicas
        self._timeout = timeout
        self._nodes: dict[Endpoint, Node] = {}
        self._owners: Owners = [(_LAST_SLOT, address.seeds[0])]

    async def prepare(self) -> None:
        """Make `owner` and `primaries` as current as they need to be."""

    def doubt(self) -> None:
        """Have the next call look the servers up again."""

    def owner(self, key: bytes | str) -> Endpoint:
        if len(self._owners) == 1:
            return self._owners[0][1]
        slot = key_slot(key.encode() if isinstance(key, str) else key)
        # For a slot that nobody holds, a neighbour gives the cluster's own answer.
        index = bisect.bisect_left(self._owners, (slot,))
        return self._owners[index % len(self._owners)][1]

    def primaries(self) -> set[Endpoint]:
        return {endpoint for _, endpoint in self._owners}

    def node(self, endpoint: Endpoint) -> Node:
        if endpoint not in self._nodes:
            self._nodes[endpoint] = Node(
                self._address.connection(endpoint),
                replicas=self._replicas,
                replica_patience=self._timeout / 4,
                on_trouble=self.doubt,
            )
        return self._nodes[endpoint]

    async def close(self) -> None:
        await asyncio.gather(*(node.close() for node in self._nodes.values()))


class _Discovered(Topology):
    """Asks guides, one after another, who the primaries are."""

    def __init__(self, address: Address, replicas: int, timeout: float) -> None:
        super().__init__(address, replicas, timeout)
        self._guides = list(address.seeds)
        self._guide_nodes: dict[Endpoint, Node] = {}
        self._trusted = False
        self._recheck_at = 0.0
        self._lookup: asyncio.Task[str | None] | None = None

    async def _ask(self, guide: Endpoint, deadline: float) -> Owners:
        raise NotImplementedError

    def _guide(self, endpoint: Endpoint) -> Node:
        """A connection apart from the traffic's, which a look-up's short deadline would cut."""
        if endpoint not in self._guide_nodes:
            sentinel = self._address.topology == "sentinel"
            self._guide_nodes[endpoint] = Node(
                self._address.connection(endpoint, sentinel=sentinel)
            )
        return self._guide_nodes[endpoint]

    def doubt(self) -> None:
        self._trusted = False

    async def prepare(self) -> None:
        overdue = time.monotonic() - self._recheck_at
        if self._trusted and overdue < 0:
            return
        if self._lookup is None or self._lookup.done():
            self._lookup = asyncio.create_task(self._look_up())
        if self._trusted and overdue > _RECHECK_SECONDS:
            await asyncio.wait([self._lookup], timeout=_RECHECK_PATIENCE_SECONDS)
        if not self._trusted and (cause := await asyncio.shield(self._lookup)):
            raise StoreUnavailable(cause)

    async def _look_up(self) -> str | None:
        """Update the map, or return why that failed."""
        loop = asyncio.get_running_loop()
        patience = self._timeout / 4
        give_up = loop.time() + 1.5 * patience  # leaves the waiting calls time of their own
        cause: str | None = failures.UNREACHABLE
        for guide in list(self._guides):
            try:
                self._owners = await self._ask(guide, loop.time() + patience)
            except (StoreUnavailable, ResponseError) as error:
                cause = self._explain(error)
                self._guides.remove(guide)
                self._guides.append(guide)
            else:
                cause = None
            if cause is None or loop.time() > give_up:
                break
        # With every guide away, the servers that we already know are still the best guess.
        if cause and not self._recheck_at:
            return cause
        self._trusted = True
        self._recheck_at = time.monotonic() + _RECHECK_SECONDS
        return None

    def _explain(self, error: StoreUnavailable | ResponseError) -> str:
        meaning = failures.for_reply(error) if isinstance(error, ResponseError) else error
        if isinstance(meaning, StoreUnavailable):
            return str(meaning)
        kind = self._address.topology.title()
        return f"the server named in the Redis URL is not part of a Redis {kind}; correct the URL"

    async def close(self) -> None:
        if self._lookup is not None:
            await asyncio.wait([self._lookup])
        await asyncio.gather(super().close(), *(n.close() for n in self._guide_nodes.values()))


class Sentinel(_Discovered):
    async def _ask(self, guide: Endpoint, deadline: float) -> Owners:
        question = ("SENTINEL", "GET-MASTER-ADDR-BY-NAME", self._address.primary_name)
        answer = await self._guide(guide).call(question, deadline)
        if answer is None:
            raise StoreUnavailable("Sentinel knows no primary of that name; correct the Redis URL")
        return [(_LAST_SLOT, (answer[0].decode(), int(answer[1])))]

    def _explain(self, error: StoreUnavailable | ResponseError) -> str:
        if str(error) == failures.BAD_LOGIN:
            return "Sentinel refused the login; give its own as sentinel_password in the Redis URL"
        return super()._explain(error)


class Cluster(_Discovered):
    async def _ask(self, guide: Endpoint, deadline: float) -> Owners:
        owners = []
        members = []
        for _, last, *servers in await self._guide(guide).call(("CLUSTER", "SLOTS"), deadline):
            # No host means "the one that you asked".
            endpoints = [(host.decode() if host else guide[0], port) for host, port, *_ in servers]
            owners.append((last, endpoints[0]))
            members += endpoints
        if not owners:
            raise StoreUnavailable("Redis Cluster has no slots assigned; finish creating it")
        current = dict.fromkeys([*members, *self._address.seeds])
        self._guides = list(dict.fromkeys([*(g for g in self._guides if g in current), *current]))
        return sorted(owners)


TOPOLOGIES: dict[str, type[Topology]] = {"": Topology, "sentinel": Sentinel, "cluster": Cluster}
