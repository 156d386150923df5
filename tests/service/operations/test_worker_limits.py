"""Limits too large to reach in a test, lowered; and what a worker lets go of."""

import asyncio
import gc
import weakref

import pytest

from service import limits
from service.errors import TooLarge, Unavailable
from service.http.memory import Memory, Pool, Reservation
from service.metrics.networks import MetricsCache
from service.queries import Subject, estimates
from service.store import store as stores
from service.store.events import Observations
from tests.support.stores import fresh_name, state_of, workers


def one_reading():
    return Observations(["dock"], [1.0], [None])


def test_networks_and_keys_in_a_service(own_redis_url, monkeypatch):
    async def scenario():
        async with workers(own_redis_url) as (store,):
            last = fresh_name()
            monkeypatch.setattr(limits, "NETWORKS", len(await store.registry.names()) + 1)
            monkeypatch.setattr(limits, "KEYS", len(await store.keys.records(None)) + 1)
            await store.submit(last, one_reading())
            await store.keys.create(last, "viewer", "", 0.0)
            with pytest.raises(TooLarge, match="networks; delete some"):
                await store.submit(fresh_name(), one_reading())
            with pytest.raises(TooLarge, match="keys; revoke some"):
                await store.keys.create(last, "viewer", "", 0.0)
            assert await store.submit(last, one_reading()) == (1, 0, 0, ())

    asyncio.run(scenario())


def test_requests_that_wait_for_one_network(own_redis_url):
    async def scenario():
        async with workers(own_redis_url) as (store,):
            name = fresh_name()
            waiting = [store.submit(name, one_reading()) for _ in range(limits.QUEUED_REQUESTS)]
            with pytest.raises(Unavailable, match="too many requests"):
                store.submit(name, one_reading())
            assert await store.submit(fresh_name(), one_reading()) == (1, 0, 0, ())
            assert {counts[:3] for counts in await asyncio.gather(*waiting)} == {(1, 0, 0)}

    asyncio.run(scenario())


@pytest.mark.parametrize("lowered", ["IDLE_SECONDS", "NETWORKS_KEPT_IDLE"])
def test_an_idle_network_leaves_memory_even_while_scraped(own_redis_url, monkeypatch, lowered):
    monkeypatch.setattr(stores, "_SWEEP_SECONDS", 0.2)
    monkeypatch.setattr(limits, lowered, 0.2)

    async def scenario():
        async with workers(own_redis_url) as (store,), asyncio.timeout(20):
            name, cache = fresh_name(), MetricsCache(store)
            await store.submit(name, one_reading())
            await estimates(store, Subject(name), None)
            before = await state_of(store, name)
            held = weakref.ref(store.mirror(name).fold.network)
            while held() is not None:
                [samples] = await cache.of([name])
                assert ("readings_total", (name, "accepted"), 1) in samples
                await asyncio.sleep(0.01)
            assert await state_of(store, name) == before

    gc.disable()  # a worker seldom runs a full collection
    try:
        asyncio.run(scenario())
    finally:
        gc.enable()


def test_the_smallest_goes_first_and_nothing_is_lost_to_those_who_give_up(monkeypatch):
    async def scenario():
        pool = Pool(10)
        await pool.take(10)
        large, leaves, small = (asyncio.create_task(pool.take(size)) for size in (8, 5, 3))
        await asyncio.sleep(0)
        pool.give_back(10)
        leaves.cancel()  # after its turn came, before it knew
        await small
        assert (pool.free, large.done()) == (7, False)
        pool.give_back(3)
        await large
        monkeypatch.setattr(limits, "WAIT_SECONDS", 0.01)
        with pytest.raises(Unavailable):
            await pool.take(8)
        assert (pool.free, pool.waiting) == (2, [])

    asyncio.run(scenario())


def test_the_largest_requests_go_one_at_a_time_beside_small_ones():
    async def scenario():
        memory = Memory()
        first, second, small = (Reservation(memory) for _ in range(3))
        await first.for_parsing(10**10)
        waits = asyncio.create_task(second.for_parsing(10**10))
        await asyncio.sleep(0)
        await small.for_parsing(limits.BODY_BYTES)
        assert not waits.done()
        first.release()
        await waits

    asyncio.run(scenario())


def test_large_bodies_cannot_crowd_out_small_ones():
    memory = Memory()
    first, large, small = Reservation(memory), Reservation(memory), Reservation(memory)
    first.add_body_bytes(limits.BODY_BYTES_IN_FLIGHT)
    with pytest.raises(Unavailable):
        large.add_body_bytes(limits.SMALL_BYTES + 1)
    small.add_body_bytes(limits.SMALL_BYTES)
    for reservation in (first, large, small):
        reservation.release()
    assert memory.body_bytes == 0
