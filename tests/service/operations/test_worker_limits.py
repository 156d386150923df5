"""Limits too large to reach in a test, lowered; and what a worker lets go of."""

import asyncio
import gc
import weakref

import pytest

from service import limits
from service.errors import TooLarge, Unavailable
from service.http.memory import Allowance, Claim, Room
from service.metrics.survey import Survey
from service.store import networks
from service.store.events import Readings
from tests.support.stores import fresh_name, state_of, workers


def one_reading():
    return Readings(["dock"], [1.0], [None])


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
            assert await store.submit(last, one_reading()) == (1, 0, 0)

    asyncio.run(scenario())


def test_requests_that_wait_for_one_network(own_redis_url):
    async def scenario():
        async with workers(own_redis_url) as (store,):
            name = fresh_name()
            waiting = [store.submit(name, one_reading()) for _ in range(limits.QUEUED_REQUESTS)]
            with pytest.raises(Unavailable, match="too many requests"):
                store.submit(name, one_reading())
            assert await store.submit(fresh_name(), one_reading()) == (1, 0, 0)
            assert set(await asyncio.gather(*waiting)) == {(1, 0, 0)}

    asyncio.run(scenario())


@pytest.mark.parametrize("lowered", ["IDLE_SECONDS", "NETWORKS_KEPT_IDLE"])
def test_an_idle_network_leaves_memory_even_while_scraped(own_redis_url, monkeypatch, lowered):
    monkeypatch.setattr(networks, "_SWEEP_SECONDS", 0.2)
    monkeypatch.setattr(limits, lowered, 0.2)

    async def scenario():
        async with workers(own_redis_url) as (store,), asyncio.timeout(20):
            name, survey = fresh_name(), Survey(store)
            await store.submit(name, one_reading())
            await store.estimates(name, None)
            before = await state_of(store, name)
            held = weakref.ref(store.mirror(name).fold.network)
            while held() is not None:
                assert (await survey.of([name]))[name].readings["accepted"] == 1
                await asyncio.sleep(0.01)
            assert await state_of(store, name) == before

    gc.disable()  # a worker seldom runs a full collection
    try:
        asyncio.run(scenario())
    finally:
        gc.enable()


def test_room_is_given_in_turn_and_none_is_lost_to_those_who_give_up(monkeypatch):
    async def scenario():
        room = Room(10)
        assert room.try_take(25)
        leaves, large, small = (asyncio.create_task(room.take(size)) for size in (5, 8, 3))
        await asyncio.sleep(0)
        room.give_back(25)
        assert not room.try_take(1)
        leaves.cancel()  # after its turn came, before it knew
        await large
        assert (room.taken, small.done()) == (8, False)
        room.give_back(8)
        await small
        monkeypatch.setattr(limits, "WAIT_SECONDS", 0.01)
        with pytest.raises(Unavailable):
            await room.take(8)
        assert (room.taken, len(room.waiting)) == (3, 0)

    asyncio.run(scenario())


def test_large_bodies_cannot_crowd_out_small_ones():
    allowance = Allowance()
    first, large, small = Claim(allowance), Claim(allowance), Claim(allowance)
    first.add_body_bytes(limits.BODY_BYTES_IN_FLIGHT)
    with pytest.raises(Unavailable):
        large.add_body_bytes(limits.SMALL_BODY_BYTES + 1)
    small.add_body_bytes(limits.SMALL_BODY_BYTES)
    for claim in (first, large, small):
        claim.release()
    assert allowance.body_bytes == 0
