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

# A replaced primary may go on answering for a while, so the servers are looked up this often.
_RECHECK_SECONDS = 1.0
# After an idle period the last look-up may be much older than that. A call then waits up to this
# long for a new look-up.
_RECHECK_PATIENCE_SECONDS = 0.1

# The last slot of each range, ascending, with the server that holds the range.
Owners = list[tuple[int, Endpoint]]
_LAST_SLOT = 16383


class Topology:
    """A standalone server, and the base of the kinds that must look their servers up."""

    def __init__(self, address: Address, wait_for_replicas: int | None, timeout: float) -> None:
        self._address = address
        self._wait_for_replicas = wait_for_replicas
        self._timeout = timeout
        self._nodes: dict[Endpoint, Node] = {}
        self._owners: Owners = [(_LAST_SLOT, address.seeds[0])]

    async def prepare(self) -> None:
        """Look the servers up again if that is due. Call it before `owner` or `primaries`."""

    def distrust(self) -> None:
        """Have the next call look the servers up again."""

    def owner(self, key: bytes | str) -> Endpoint:
        if len(self._owners) == 1:
            return self._owners[0][1]
        slot = key_slot(key.encode() if isinstance(key, str) else key)
        # If no server holds the slot, ask the next one. It replies with the cluster's error.
        index = bisect.bisect_left(self._owners, (slot,))
        return self._owners[index % len(self._owners)][1]

    def primaries(self) -> list[Node]:
        return [self.node(endpoint) for endpoint in sorted({owner for _, owner in self._owners})]

    def node(self, endpoint: Endpoint) -> Node:
        if endpoint not in self._nodes:
            self._nodes[endpoint] = Node(
                self._address.connection(endpoint),
                wait_for_replicas=self._wait_for_replicas,
                wait_seconds=self._timeout / 4,
                on_trouble=self.distrust,
            )
        return self._nodes[endpoint]

    async def close(self) -> None:
        await asyncio.gather(*(node.close() for node in self._nodes.values()))


class _Discovered(Topology):
    """Finds the primaries by asking *guides* in turn: the Sentinels, or the cluster's servers."""

    def __init__(self, address: Address, wait_for_replicas: int | None, timeout: float) -> None:
        super().__init__(address, wait_for_replicas, timeout)
        self._guides = list(address.seeds)
        self._guide_nodes: dict[Endpoint, Node] = {}
        self._trusted = False
        self._recheck_at = 0.0
        self._lookup: asyncio.Task[str | None] | None = None

    async def _ask(self, guide: Endpoint, deadline: float) -> Owners:
        raise NotImplementedError

    def _guide(self, endpoint: Endpoint) -> Node:
        """The connection for look-ups. It is separate so that their timeouts fail no other call."""
        if endpoint not in self._guide_nodes:
            sentinel = self._address.topology == "sentinel"
            self._guide_nodes[endpoint] = Node(
                self._address.connection(endpoint, sentinel=sentinel)
            )
        return self._guide_nodes[endpoint]

    def distrust(self) -> None:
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
        """Update which server holds which slots, or return why that failed."""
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
        # If no guide answers, go on with the servers of an earlier look-up, if there was one.
        if cause and not self._recheck_at:
            return cause
        if cause:
            for node in self.primaries():
                node.replicas.failover_would_show = False
        self._trusted = True
        self._recheck_at = time.monotonic() + _RECHECK_SECONDS
        return None

    def _explain(self, error: StoreUnavailable | ResponseError) -> str:
        if isinstance(error, StoreUnavailable):
            return str(error)
        meaning = failures.for_reply(error)
        if isinstance(meaning, StoreUnavailable) and "unknown command" not in str(error):
            return str(meaning)
        kind = self._address.topology.title()
        return f"the server named in the Redis URL is not part of a Redis {kind}; correct the URL"

    async def close(self) -> None:
        if self._lookup is not None:
            await asyncio.wait([self._lookup])
        await asyncio.gather(super().close(), *(n.close() for n in self._guide_nodes.values()))


class Sentinel(_Discovered):
    async def _ask(self, guide: Endpoint, deadline: float) -> Owners:
        questions = ("MASTER", "REPLICAS", "CKQUORUM", "GET-MASTER-ADDR-BY-NAME")
        settings, listed, quorum, address = await self._guide(guide).ask(
            [("SENTINEL", question, self._address.primary_name) for question in questions], deadline
        )
        if isinstance(address, ResponseError):
            raise address
        if address is None:
            raise StoreUnavailable("Sentinel knows no primary of that name; correct the Redis URL")
        primary = (address[0].decode(), int(address[1]))

        replicas = self.node(primary).replicas
        # A Sentinel that is cut off with the primary would not hear of a failover.
        replicas.failover_would_show = not str(quorum).startswith("NOQUORUM")
        if milliseconds := _fields(settings).get(b"down-after-milliseconds"):
            replicas.down_after_seconds = int(milliseconds) / 1000
        replicas.listed = sum(
            replica.get(b"master-link-status") == b"ok"
            and b"s_down" not in replica[b"flags"]
            and [replica[b"ip"], replica[b"port"]] != address
            for replica in map(_fields, listed if isinstance(listed, list) else [])
        )
        return [(_LAST_SLOT, primary)]

    def _explain(self, error: StoreUnavailable | ResponseError) -> str:
        if str(error) == failures.BAD_LOGIN:
            return "Sentinel refused the login; set sentinel_password in the Redis URL"
        return super()._explain(error)


class Cluster(_Discovered):
    async def _ask(self, guide: Endpoint, deadline: float) -> Owners:
        slots, settings = await self._guide(guide).ask(
            [("CLUSTER", "SLOTS"), ("CONFIG", "GET", "cluster-node-timeout")], deadline
        )
        if isinstance(slots, ResponseError):
            raise slots
        milliseconds = _fields(settings).get(b"cluster-node-timeout")
        owners = []
        members = []
        for _, last, *servers in slots:
            # No host means "the one that you asked".
            endpoints = [(host.decode() if host else guide[0], port) for host, port, *_ in servers]
            owners.append((last, endpoints[0]))
            members += endpoints
            replicas = self.node(endpoints[0]).replicas
            replicas.listed = len(endpoints) - 1
            replicas.failover_would_show = True  # a primary that is cut off refuses writes
            if milliseconds:
                replicas.down_after_seconds = int(milliseconds) / 1000
        if not owners:
            raise StoreUnavailable("Redis Cluster has no slots assigned; finish creating it")
        current = dict.fromkeys([*members, *self._address.seeds])
        self._guides = list(dict.fromkeys([*(g for g in self._guides if g in current), *current]))
        return sorted(owners)


def _fields(reply: list[bytes] | ResponseError) -> dict[bytes, bytes]:
    """Convert a flat reply of names and values to a dict. An error reply gives an empty dict."""
    return dict(zip(reply[::2], reply[1::2], strict=True)) if isinstance(reply, list) else {}


TOPOLOGIES: dict[str, type[Topology]] = {"": Topology, "sentinel": Sentinel, "cluster": Cluster}
