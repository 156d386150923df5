"""The ACL in the manual is enough, and a command that Redis withholds is named."""

import pytest

from service.redis import Script, StoreUnavailable
from tests.support.api import START, Api, rounds
from tests.support.links import linked
from tests.support.redis_servers import ClusterGroup, RedisServer, SentinelGroup, restricted
from tests.support.scrape import Scrape
from tests.support.service import Service

pytestmark = pytest.mark.anyio

STAMP = Script("""#!lua
redis.call('GET', KEYS[1])
local now = unpack(redis.call(
  'TIME'))
return redis.call('SET', KEYS[1], now)""")


@pytest.mark.parametrize("name", ["redis-server", "valkey-server"])
async def test_a_denied_command_is_named(tmp_path, name):
    with RedisServer(tmp_path, name=name) as server:
        for command in ("EVAL", "EVALSHA", "SELECT", "GET", "TIME", "SET", "WAIT"):
            server.ask("ACL", "SETUSER", "default", "+@all", f"-{command}")
            async with linked(server.url.replace("?", "/1?"), wait_for_replicas=1) as link:
                with pytest.raises(StoreUnavailable, match=f"the command {command};"):
                    await link.run(STAMP, ["n"], [], write=True)


@pytest.mark.parametrize("name", ["redis-server", "valkey-server"])
@pytest.mark.parametrize("command", ["TIME", "WAIT"])
async def test_a_removed_command_is_named(tmp_path, name, command):
    with RedisServer(tmp_path, name=name, rename_command=f'{command} ""') as server:
        async with linked(server.url, wait_for_replicas=1) as link:
            with pytest.raises(StoreUnavailable, match=f"the command {command};"):
                await link.run(STAMP, ["n"], [], write=True)


async def test_without_wait_writes_go_on_as_a_named_risk(server):
    server.ask("ACL", "SETUSER", "default", "-wait")
    async with linked(server.url) as link:
        await link.check()
        assert link.risks == []
        with server.followed():
            assert await link.command("INCR", "n", write=True) == 1
            await link.check()
    assert ["denies WAIT" in risk for risk in link.risks] == [True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("group", "name"), [(SentinelGroup, "redis-server"), (ClusterGroup, "valkey-server")]
)
def test_the_acl_in_the_manual_denies_the_service_nothing(tmp_path, group, name):
    with group(tmp_path, name=name) as redis:
        with (
            Service(tmp_path, redis_url=restricted(redis.url), api_key="k" * 32) as service,
            service.client(headers={"Authorization": f"Bearer {'k' * 32}"}) as client,
        ):
            api = Api(client)
            api.report(rounds([f"s{i}" for i in range(50)], 400))
            api.poll(2, first=400)
            api.estimates(at=START + 400 * 60)
            key = client.post("/keys", json={"network": api.name, "role": "viewer"}).json()
            api.get("/keys")
            backup = api.request("GET", "/backup").raise_for_status().content
            Api(client).request("PUT", "/backup", content=backup).raise_for_status()
            client.delete(f"/keys/{key['id']}").raise_for_status()
            client.delete(f"/networks/{api.name}").raise_for_status()
            assert Scrape(client).by("redis_risk", "risk") == {}
        for server in [*redis.servers, *getattr(redis, "sentinels", [])]:
            assert server.ask("ACL", "LOG") == []
