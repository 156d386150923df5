"""A write is acknowledged once the replicas have it, with no setting to say so."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.redis import Script, Unconfirmed, replicas
from service.store.registry import Registry
from tests.support.api import START, Api, reading
from tests.support.links import linked, once_available
from tests.support.processes import wait_until
from tests.support.redis_servers import RedisServer
from tests.support.service import Service

pytestmark = pytest.mark.anyio


def count(link):
    return link.command("INCR", "n", write=True)


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(replicas, "time", Clock())
    return replicas.time


def info(*lags, predecessor="0"):
    lines = [f"slave{i}:ip=h,port=1,state=online,offset=9,lag={lag}" for i, lag in enumerate(lags)]
    return "\r\n".join([*lines, f"master_replid2:{predecessor * 40}"]).encode()


@pytest.mark.parametrize("followers", [1, 2])
async def test_a_replica_is_waited_for_from_the_moment_it_joins(server, followers):
    async with linked(server.url, timeout=2) as link:
        assert await count(link) == 1
        with server.followed(followers) as (*_, last), last.stalled():
            with pytest.raises(Unconfirmed, match="replicas confirmed"):
                await count(link)
            assert await link.command("GET", "n") == b"2"


async def test_a_replica_that_is_gone_stops_acknowledgements_only_for_a_while(server, clock):
    async with linked(server.url) as link:
        with server.followed():
            await once_available(lambda: count(link))
        wait_until(lambda: not server.replicas_online())
        for clock.now in (0, 39):
            with pytest.raises(Unconfirmed):
                await count(link)
        clock.now = 41
        await count(link)
        await link.check()
        assert ["without a Redis replica" in risk for risk in link.risks] == [True]
        clock.now = 401
        await link.check()
        assert link.risks == []


async def test_a_new_network_is_listed_again_if_a_failover_loses_its_listing(server, clock):
    async with linked(server.url) as link:
        with server.followed():
            await link.check()
        wait_until(lambda: not server.replicas_online())
        registry = Registry(link, 0)
        await registry.add("orchard")
        server.ask("FLUSHALL")
        clock.now = 41
        async with asyncio.timeout(30):
            while not await registry.has("orchard"):
                await asyncio.sleep(0.05)


@pytest.mark.slow
def test_while_a_replica_is_stalled_every_reading_is_stored_and_reads_go_on(server, tmp_path):
    def post_and_read(step):
        return api.post(reading("dock", 4.0, START + step)).status_code, len(api.history())

    with (
        server.followed() as (replica,),
        Service(tmp_path, redis_url=server.url, redis_timeout=2) as service,
        service.client() as client,
        replica.stalled(),
        ThreadPoolExecutor(4) as pool,
    ):
        api = Api(client)
        statuses, rows = zip(*pool.map(post_and_read, range(8)), strict=True)
    assert (set(statuses), max(rows)) == ({503}, 8)


async def test_an_explicit_zero_never_waits(server):
    with server.followed() as (replica,), replica.stalled():
        async with linked(server.url, wait_for_replicas=0) as link:
            assert await count(link) == 1


async def test_only_writes_wait_for_an_explicit_number(server):
    async with linked(server.url, wait_for_replicas=1, timeout=2) as link:
        write, read = await asyncio.gather(
            count(link), link.command("GET", "n"), return_exceptions=True
        )
    assert "replicas confirmed" in str(write)
    assert read == b"1"


@pytest.mark.parametrize("name", ["redis-server", "valkey-server"])
async def test_a_retry_that_writes_nothing_still_waits_for_the_first_try(tmp_path, name):
    store_once = Script("return redis.call('SETNX', KEYS[1], 1)")
    with RedisServer(tmp_path, name=name) as primary, primary.followed() as (replica,):
        async with linked(primary.url, timeout=2) as link:
            await once_available(lambda: count(link))
            with replica.stalled():
                for _ in range(2):
                    with pytest.raises(Unconfirmed):
                        await link.run(store_once, ["once"], [], write=True)
            assert await once_available(lambda: link.run(store_once, ["once"], [], write=True)) == 0


@pytest.mark.parametrize(
    "story",
    [
        pytest.param(
            [
                (0, info(0, 0), 2),
                (1, info(0), 2),
                (30, info(), 2),
                (45, info(), 1),
                (71, info(), 0),
            ],
            id="each has its own time",
        ),
        pytest.param(
            [(0, info(0), 1), (3, info(3), 1), (44, info(44), 0), (45, info(0), 1)],
            id="stalled, then back",
        ),
        pytest.param([(0, info(0), 1), (900, info(900), 1)], id="the primary was stalled"),
        pytest.param([(0, info(0), 1), (900, info(), 1)], id="the primary was away"),
        pytest.param([(0, info(0), 1), (1, info(predecessor="a"), 0)], id="a new primary"),
        pytest.param([(0, info(0, predecessor="a"), 1), (1, info(), 1)], id="a restart"),
    ],
)
def test_how_many_confirmations_are_required(clock, story):
    seen = replicas.Replicas(None)
    for clock.now, reply, required in story:
        seen.observe(reply)
        assert seen.required == required


def test_a_replica_whose_lag_is_negative_is_online():
    seen = replicas.Replicas(None)
    seen.observe(info(0))
    seen.observe(info(-1))
    assert seen.required == 1
    assert not seen.too_few_online
