"""One server that refuses, stalls, restarts or loses replies."""

import asyncio

import pytest

from service.redis import Script, StoreUnavailable
from tests.support.links import linked, once_available
from tests.support.processes import free_port, wait_until
from tests.support.redis_servers import RedisServer, make_certificate, url_of
from tests.support.relay import Relay

pytestmark = pytest.mark.anyio

COUNT = Script("return redis.call('INCR', KEYS[1])")


def count(link):
    return link.run(COUNT, ["n"], [], write=True)


async def test_concurrent_calls_share_a_round_trip(server):
    async with linked(server.url) as link:
        await count(link)
        before = server.ask("INFO", "stats")["total_reads_processed"]
        await asyncio.gather(*(count(link) for _ in range(200)))
        assert server.ask("INFO", "stats")["total_reads_processed"] - before < 15


async def test_a_write_whose_reply_is_lost_is_not_sent_again(server):
    with Relay(server.port) as relay:
        async with linked(
            url_of("", [server]).replace(f":{server.port}", f":{relay.port}")
        ) as link:
            await count(link)
            relay.lose_replies = True
            with pytest.raises(StoreUnavailable, match="cannot be reached"):
                await count(link)
            relay.lose_replies = False
            assert await count(link) == 3


async def test_a_stall_fails_sent_and_queued_calls_and_mixes_up_no_replies(server):
    async with linked(server.url, timeout=0.5) as link:
        await link.command("SET", "name", "dock")
        with server.stalled():
            sent = asyncio.create_task(link.command("INCR", "sent"))
            await asyncio.wait([sent], timeout=0.1)
            async with asyncio.timeout(10):
                errors = await asyncio.gather(sent, count(link), return_exceptions=True)
        assert ["in time" in str(error) for error in errors] == [True, True]
        assert await once_available(lambda: link.command("GET", "name")) == b"dock"
        assert server.ask("GET", "n") is None


async def test_a_restart_while_idle_fails_no_call(server):
    async with linked(server.url) as link:
        await count(link)
        server.kill()
        await asyncio.to_thread(server.start)
        assert await count(link) == 2


@pytest.mark.parametrize(
    ("harm", "cure", "cause"),
    [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "out of memory"),
        ("CONFIG SET min-replicas-to-write 1", "CONFIG SET min-replicas-to-write 0", "too few"),
        ("REPLICAOF 127.0.0.1 {own_port}", "REPLICAOF NO ONE", "is a replica"),
        ("ACL SETUSER default resetkeys", "ACL SETUSER default allkeys", r"~raptor:\*"),
    ],
)
async def test_a_refusal_names_its_cause_and_passes(server, harm, cure, cause):
    async with linked(server.url) as link:
        server.ask(*harm.format(own_port=server.port).split())
        for write in (count(link), link.command("INCR", "n", write=True)):
            with pytest.raises(StoreUnavailable, match=cause):
                await write
        server.ask(*cure.split())
        assert await count(link) == 1


async def test_a_disk_that_takes_no_snapshot_is_named(server):
    (server.folder / "dump.rdb").mkdir()
    server.ask("CONFIG", "SET", "save", "3600 1")
    server.ask("BGSAVE")
    wait_until(lambda: server.ask("INFO")["rdb_last_bgsave_status"] == "err")
    async with linked(server.url) as link:
        with pytest.raises(StoreUnavailable, match="disk"):
            await count(link)


async def test_a_server_busy_with_a_script_is_named(server):
    server.ask("CONFIG", "SET", "busy-reply-threshold", 10)
    async with linked(server.url) as link, linked(server.url) as hog:
        await link.ping()
        endless = asyncio.create_task(hog.run(Script("while true do end"), [], [], write=False))
        with pytest.raises(StoreUnavailable, match="busy"):  # noqa: PT012
            async with asyncio.timeout(30):
                while True:
                    await link.ping()
        server.kill()
        await asyncio.gather(endless, return_exceptions=True)


async def test_a_server_that_is_loading_is_named(tmp_path):
    slow = {"key_load_delay": 20_000, "loading_process_events_interval_bytes": 1024}
    with RedisServer(tmp_path, appendonly="no", rdbcompression="no", **slow) as server:
        server.ask("MSET", *(word for i in range(1000) for word in (i, "x" * 2000)))
        server.ask("SAVE")
        server.kill()
        server.spawn()
        wait_until(lambda: "Loading RDB" in server.output)
        async with linked(server.url) as link:
            with pytest.raises(StoreUnavailable, match="loading"):
                await count(link)


async def test_an_untrusted_certificate_is_refused(tmp_path):
    with RedisServer(tmp_path, tls=make_certificate(tmp_path)) as server:
        async with linked(server.url.partition("?")[0]) as link:
            with pytest.raises(StoreUnavailable, match="ssl_ca_certs"):
                await link.ping()


@pytest.mark.parametrize(
    ("topology", "path", "cause"),
    [
        ("+cluster", "", "not part of a Redis Cluster"),
        ("", "/99", "no database of that number"),
    ],
)
async def test_a_url_that_does_not_fit_the_server_is_named(server, topology, path, cause):
    async with linked(url_of(topology, [server], path)) as link:
        with pytest.raises(StoreUnavailable, match=cause):
            await link.ping()


@pytest.mark.parametrize("form", ["redis://{}", "redis+cluster://{}", "redis+sentinel://{}/raptor"])
async def test_an_absent_server_is_unavailable(form):
    async with linked(form.format(f"127.0.0.1:{free_port()}")) as link:
        with pytest.raises(StoreUnavailable, match="cannot be reached"):
            await count(link)
