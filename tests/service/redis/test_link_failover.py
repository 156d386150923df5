"""The link finds the new primary, or a slot's new owner, by itself."""

import asyncio

import pytest
from redis import ResponseError

from service.redis import Script, StoreUnavailable, Unconfirmed, replicas, topology
from tests.support.links import linked, once_available
from tests.support.processes import wait_until
from tests.support.redis_servers import ClusterGroup, SentinelGroup, url_of

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.mark.parametrize(
    ("group", "options", "death"),
    [
        (SentinelGroup, {"replicas": 2}, "stall"),
        (ClusterGroup, {"replicated": True}, "kill"),
    ],
)
async def test_confirmed_writes_outlive_their_primary(tmp_path, group, options, death):
    with group(tmp_path, **options) as servers:
        async with (
            linked(servers.url, timeout=2) as link,
            linked(servers.url, timeout=2) as reader,
        ):
            for i in range(20):
                await once_available(lambda i=i: link.command("SADD", "set", i, write=True))
            assert await reader.command("SCARD", "set") == 20
            old = servers.primary("set")
            with old.stalled():
                if death == "kill":
                    old.kill()
                assert await once_available(lambda: reader.command("SCARD", "set")) == 20
            if death == "kill":
                old.start()
            await once_available(lambda: link.command("SADD", "set", 20, write=True))
            new = servers.primary("set")
            assert new is not old
            assert new.ask("SCARD", "set") == 21


async def test_losing_sentinels_loses_no_call(tmp_path):
    with SentinelGroup(tmp_path) as servers:
        for url, cure in [
            (servers.url.replace("/raptor", "/other"), "no primary of that name"),
            (servers.url.partition("?")[0], "sentinel_password"),
        ]:
            async with linked(url) as link:
                with pytest.raises(StoreUnavailable, match=cure):
                    await link.ping()
        servers.sentinels[0].kill()
        async with linked(servers.url) as link:
            assert await link.command("INCR", "n") == 1
            for sentinel in servers.sentinels:
                sentinel.kill()
            servers.servers[0].ask("CLIENT", "KILL", "TYPE", "normal")
            await once_available(link.ping)
            assert await link.command("INCR", "n") == 2


async def test_a_write_after_a_quiet_spell_avoids_a_deposed_primary(tmp_path, monkeypatch):
    monkeypatch.setattr(topology, "_RECHECK_SECONDS", 0.0)
    monkeypatch.setattr(topology, "_RECHECK_PATIENCE_SECONDS", 30.0)
    with SentinelGroup(tmp_path) as servers:
        old, new = servers.servers
        async with linked(servers.url) as link:
            await link.ping()
            guide = servers.sentinels[0]
            wait_until(lambda: guide.ask("SENTINEL", "FAILOVER", "raptor"), ignoring=ResponseError)
            wait_until(lambda: servers.primary() is new)
            await link.command("SET", "n", 1, write=True)
        assert (old.is_primary(), new.ask("GET", "n")) == (True, b"1")


async def test_a_new_worker_waits_for_a_replica_that_has_only_just_left(tmp_path):
    with SentinelGroup(tmp_path, down_after=60_000) as servers:
        primary, replica = servers.servers
        with replica.stalled():
            primary.ask("CLIENT", "KILL", "TYPE", "replica")
            async with linked(servers.url) as link:
                with pytest.raises(Unconfirmed):
                    await link.command("INCR", "n", write=True)


async def test_a_primary_cut_off_from_the_quorum_never_gives_up_on_a_replica(tmp_path, monkeypatch):
    monkeypatch.setattr(replicas, "ELECTION_SECONDS", 4.0)
    with SentinelGroup(tmp_path) as servers:
        async with linked(servers.url) as link:

            def write():
                return link.command("INCR", "n", write=True)

            await once_available(write)
            for sentinel in servers.sentinels[1:]:
                sentinel.kill()
            servers.servers[1].kill()
            with pytest.raises(TimeoutError):
                await once_available(write, seconds=7)
            servers.sentinels[1].start()
            await once_available(write)


async def test_calls_follow_a_slot_through_resharding(tmp_path):
    count_both = Script("redis.call('INCR', KEYS[1]) return redis.call('INCR', KEYS[2])")
    keys = ["{n}a", "{n}b"]
    with ClusterGroup(tmp_path) as servers:
        async with linked(servers.url, timeout=20) as link:
            assert await link.run(count_both, keys, [], write=True) == 1
            with servers.moving_slot("n") as move:
                move("{n}a")
                assert await link.command("GET", "{n}a") == b"1"
                split = asyncio.create_task(link.run(count_both, keys, [], write=True))
                await asyncio.wait([split], timeout=0.1)
                assert not split.done()
                move("{n}b")
                assert await split == 2
            assert await link.run(count_both, keys, [], write=True) == 3

        bystander = next(s for s in servers.servers if s is not servers.primary("n"))
        async with linked(url_of("", [bystander])) as link:
            with pytest.raises(StoreUnavailable, match=r"redis\+cluster://"):
                await link.command("GET", "{n}a")
