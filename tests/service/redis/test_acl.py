"""A Redis that withholds a command gets it named."""

import pytest

from service.redis import Script, StoreUnavailable
from tests.support.links import linked
from tests.support.redis_servers import RedisServer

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
