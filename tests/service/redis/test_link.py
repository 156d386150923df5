"""What the link promises on every kind of Redis."""

import asyncio
import random
import uuid

import pytest
from redis import ResponseError

from service.redis import Script, StoreUnavailable
from tests.support.links import linked

pytestmark = pytest.mark.anyio


@pytest.fixture
async def link(any_redis_url):
    async with linked(any_redis_url) as link:
        yield link


@pytest.fixture
def key():
    return f"{{{uuid.uuid4()}}}"


async def test_replies_are_raw(link, key):
    assert await link.command("GET", key) is None
    assert await link.command("HSET", key, "a", 1.5, b"\xff", "ü", write=True) == 2
    assert await link.command("HGETALL", key) == [b"a", b"1.5", b"\xff", "ü".encode()]
    assert await link.ping() is None


async def test_a_new_script_is_loaded_and_runs_once_a_call(link, key):
    script = Script(
        f"-- {key}\nreturn {{redis.call('INCR', KEYS[1]), redis.call('INCR', KEYS[2])}}"
    )
    calls = [link.run(script, [key + "a", key + "b"], [], write=True) for _ in range(3)]
    assert sorted(await asyncio.gather(*calls)) == [[1, 1], [2, 2], [3, 3]]


async def test_concurrent_calls_get_their_own_replies(link, key):
    keys = [f"{{{i}}}{key}" for i in range(500)]
    await asyncio.gather(*(link.command("SET", k, i, write=True) for i, k in enumerate(keys)))
    replies = await asyncio.gather(*(link.command("GET", k) for k in keys))
    assert list(map(int, replies)) == list(range(500))


async def test_an_error_fails_only_its_own_call(link, key):
    first, wrong, last = await asyncio.gather(
        link.command("INCR", key),
        link.command("HGET", key, "field"),
        link.command("INCR", key),
        return_exceptions=True,
    )
    assert (first, type(wrong), last) == (1, ResponseError, 2)


async def test_a_cancelled_caller_disturbs_nobody(link, key):
    await link.ping()
    calls = [asyncio.create_task(link.command("INCRBY", f"{key}{i}", i)) for i in range(4)]
    await asyncio.sleep(0)
    calls.pop(1).cancel()
    assert await asyncio.gather(*calls) == [0, 2, 3]


async def test_megabytes_pass_both_ways(link, key):
    blob = random.Random(0).randbytes(12_000_000)
    echo = Script("return {ARGV[1], 7}")
    assert await link.run(echo, [key], [blob], write=False) == [blob, 7]


async def test_closing_finishes_calls_in_flight_and_refuses_more(link, key):
    await link.ping()
    in_flight = asyncio.create_task(link.command("INCR", key))
    await asyncio.sleep(0)
    await link.close()
    assert await in_flight == 1
    with pytest.raises(StoreUnavailable, match="shutting down"):
        await link.command("GET", key)


async def test_a_wrong_password_is_named_and_not_shown(link, any_redis_url):
    async with linked(any_redis_url.replace("s3cret", "gu3ss")) as mistyped:
        with pytest.raises(StoreUnavailable, match="login") as refusal:
            await mistyped.ping()
    await link.ping()
    assert "gu3ss" not in str(refusal.value)


async def test_a_failover_is_a_risk_only_when_waiting_is_turned_off(link, any_redis_url):
    await link.check()
    assert link.risks == []
    async with linked(any_redis_url, wait_for_replicas=0) as hasty:
        await hasty.check()
    replicated = "+sentinel" in any_redis_url.partition(":")[0]
    assert ["WAIT_FOR_REPLICAS" in risk for risk in hasty.risks] == [True] * replicated
