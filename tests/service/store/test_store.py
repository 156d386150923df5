"""The store's promises, on every kind of Redis."""

import asyncio
import gc
import math
import weakref

import pytest

from service import limits
from service.errors import NotFound, TooLarge, Unavailable
from service.ingest import ingest
from service.redis import StoreUnavailable
from service.store import backlog, chunks, field_keeper, scripts, staging
from service.store.backup import back_up
from service.store.checkpoint import Snapshot
from service.store.events import Configure, PutLocations
from service.store.history import Cursor, History
from tests.support.api import START, reading, rounds
from tests.support.stores import checkpoint, fresh_name, state_of, workers

pytestmark = pytest.mark.anyio

NAMES = [f"n{number}" for number in range(8)]


async def history_times(store, name):
    history = await store.look(name, lambda mirror: History(mirror.fold, mirror.journal))
    stretches = history.stretches(Cursor(-math.inf), math.inf)
    return [time async for rows, _ in stretches for time in rows[:, 1].tolist()]


async def estimates(store, name):
    return (await store.estimates(name, START + 10**6)).sd.tolist()


async def dump(store, name):
    return [await store.link.command("DUMP", key) for key in store.mirror(name).journal.keys]


async def test_workers_agree_under_concurrent_traffic(any_redis_url):
    name = fresh_name()
    names = [f"n{number}" for number in range(40)]
    async with workers(any_redis_url, 4) as stores:
        await stores[0].submit(name, PutLocations([{"location": each} for each in names]))

        async def gateway(number, at):
            plan = await stores[number % 3].mirror(name).schedule(at, 3, f"g{number}", None, False)
            return plan.locations

        for step in range(15):
            at = START + 60 * step
            lists = await asyncio.gather(*(gateway(number, at) for number in range(9)))
            handed = [each for given in lists for each in given]
            assert len(set(handed)) == 27
            await asyncio.gather(
                *(ingest(stores[i % 3], name, [reading(n, i, at)]) for i, n in enumerate(handed))
            )
            if step % 4 == 3:
                await checkpoint(stores[step % 3], name, final=step % 8 == 3)
        states = [await state_of(store, name) for store in stores]
        assert all(state == states[0] for state in states)
        assert len(await history_times(stores[3], name)) == 15 * 27
        assert await estimates(stores[0], name) == await estimates(stores[3], name)


async def test_a_stale_mirror_reloads_after_delete_and_create(any_redis_url):
    name = fresh_name()
    async with workers(any_redis_url, 2) as (one, two):
        await ingest(one, name, rounds(NAMES, 3))
        await two.delete(name)
        assert name not in await one.registry.names()
        await ingest(two, name, [reading("other", 1, START)])
        assert (await ingest(one, name, rounds(NAMES, 1))).accepted == 8
        assert await state_of(one, name) == await state_of(two, name)
        assert name in await one.registry.names()


async def test_a_checkpoint_only_moves_forward_and_trims(any_redis_url):
    name = fresh_name()
    async with workers(any_redis_url, 2) as (one, two):
        await ingest(one, name, rounds(NAMES, 3))
        mirror = one.mirror(name)
        old = await mirror.look(lambda seen: Snapshot(seen.fold, 0))
        await ingest(two, name, rounds(NAMES, 3, first=3))
        assert await checkpoint(two, name) is not None
        assert await old.save(mirror.journal, 10**9, True) is None
        assert await one.link.command("XLEN", mirror.journal.keys.journal) == 1
        means = await one.link.command("HGET", mirror.journal.keys.checkpoint, "beliefs.mean")
        assert means.startswith((b"[19.", b"[20."))
        assert len(await history_times(one, name)) == 48


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr(staging, "PIECE_BYTES", 1000)
    monkeypatch.setattr(chunks, "MOST_ROWS", 5)


async def test_state_saved_in_pieces_loads_whole(any_redis_url, in_pieces):
    name = fresh_name()
    async with workers(any_redis_url, 2) as (one, two):
        await ingest(one, name, rounds(NAMES, 3))
        assert await checkpoint(one, name) is not None
        assert await one.mirror(name).field.work_towards(24)
        keys = one.mirror(name).journal.keys
        assert await one.link.command("LLEN", keys.history_index) == 5
        assert await one.link.command("HEXISTS", keys.field, "model.1")
        assert {await one.link.command("TTL", key) for key in keys} == {-1}
        assert await state_of(two, name) == await state_of(one, name)
        assert await estimates(two, name) == await estimates(one, name)
        assert len(await history_times(two, name)) == 24


@pytest.mark.parametrize("cut_at", [scripts.ARCHIVE, scripts.STAGE_EVEN_IF_FULL])
async def test_a_checkpoint_cut_short_loses_nothing(server, in_pieces, monkeypatch, cut_at):
    async with workers(server.url, 3) as (one, two, three):
        await ingest(one, "n", rounds(NAMES, 3))
        run, passed = one.link.run, []

        async def run_two_pieces(script, *args, **options):
            passed.append(script)
            if script is cut_at and passed.count(script) == 3:
                raise StoreUnavailable("cut")
            return await run(script, *args, **options)

        monkeypatch.setattr(one.link, "run", run_two_pieces)
        with pytest.raises(StoreUnavailable):
            await checkpoint(one, "n")
        assert server.ask("KEYS", "*staging*") == []
        assert len(await history_times(two, "n")) == 24
        await ingest(two, "n", rounds(NAMES, 1, first=3))
        assert await checkpoint(two, "n") is not None
        assert len(await history_times(three, "n")) == 32
        assert await state_of(three, "n") == await state_of(one, "n")


async def test_a_checkpoint_that_lost_a_piece_is_not_stored(server, in_pieces, monkeypatch):
    async with workers(server.url, 2) as (one, two):
        await ingest(one, "n", rounds(NAMES, 3))
        run = one.link.run

        async def lose_a_piece(script, keys, *args, **options):
            if script is scripts.SAVE_CHECKPOINT:
                server.ask("HDEL", keys[-1], "beliefs.mean")
            return await run(script, keys, *args, **options)

        monkeypatch.setattr(one.link, "run", lose_a_piece)
        assert await checkpoint(one, "n") is None
        assert await state_of(two, "n") == await state_of(one, "n")


async def test_a_failover_that_takes_back_a_checkpoint_loses_no_history(server):
    async with workers(server.url, 2) as (one, two):
        await ingest(one, "n", rounds(NAMES, 3))
        replica = await dump(one, "n")
        await checkpoint(one, "n")
        assert len(await history_times(one, "n")) == 24
        for key, value in zip(one.mirror("n").journal.keys, replica, strict=True):
            server.ask(*(("RESTORE", key, 0, value, "REPLACE") if value else ("DEL", key)))
        await ingest(one, "n", rounds(NAMES, 1, first=3))
        await checkpoint(one, "n")
        assert len(await history_times(two, "n")) == 32


@pytest.mark.parametrize(
    ("field", "value", "says"),
    [("format", scripts.FORMAT + 1, "left untouched"), ("maths", scripts.MATHS + 1, "upgrade")],
)
async def test_state_from_another_release_is_refused_untouched(any_redis_url, field, value, says):
    name = fresh_name()
    async with workers(any_redis_url) as (store,):
        await ingest(store, name, rounds(NAMES, 3))
        keys = store.mirror(name).journal.keys
        await store.link.command("HSET", keys.meta, field, value)
        await store.link.command("HSET", keys.field, "another", "layout")
        before = await dump(store, name)
        for attempt in (
            lambda: ingest(store, name, rounds(NAMES, 1, first=9)),
            lambda: store.estimates(name, None),
            lambda: back_up(store, name),
            lambda: store.delete(name),
        ):
            with pytest.raises(Unavailable, match=says):
                await attempt()
        assert await dump(store, name) == before


async def test_an_entry_that_cannot_be_folded_is_skipped(server):
    async with workers(server.url, 2) as (one, two):
        await ingest(one, "n", rounds(NAMES, 3))
        journal = two.mirror("n").journal
        for junk in (b"not JSON", b'[{"type": "configure", "changes": {"k": 2, "accuracy": -1}}]'):
            await journal.sync((b"", b""), events=junk)
        assert (await ingest(one, "n", rounds(NAMES, 1, first=3))).accepted == 8
        assert await state_of(one, "n") == await state_of(two, "n")
        assert await one.look("n", lambda mirror: mirror.fold.network.settings.k) == 1


async def test_a_mirror_ahead_of_a_restored_redis_reloads(server):
    async with workers(server.url, 2) as (one, two):
        await ingest(one, "n", rounds(NAMES, 3))
        saved = await dump(one, "n")
        await ingest(one, "n", [reading("lost", 1, START)])
        for key, value in zip(one.mirror("n").journal.keys, saved, strict=True):
            if value:
                server.ask("RESTORE", key, 0, value, "REPLACE")
        await ingest(two, "n", [reading("kept", 1, START)])
        assert (await one.estimates("n", START)).locations == [*NAMES, "kept"]


@pytest.mark.parametrize("pieces", [False, True])
async def test_a_full_redis_still_answers_reads_checkpoints_and_deletes(server, request, pieces):
    if pieces:
        request.getfixturevalue("in_pieces")
    async with workers(server.url) as (store,):
        await ingest(store, "n", rounds(NAMES, 3))
        server.ask("CONFIG", "SET", "maxmemory", 1)
        with pytest.raises(StoreUnavailable, match="out of memory"):
            await ingest(store, "n", rounds(NAMES, 1, first=3))
        assert len((await store.mirror("n").schedule(None, 2, "", None, True)).picks) == 2
        assert await checkpoint(store, "n") is not None
        assert len(await history_times(store, "n")) == 24
        await store.delete("n")
        assert await store.registry.names() == []


async def test_history_is_bounded_for_a_network_and_for_the_service(server):
    async with workers(server.url, history_mib=0.1, total_history_mib=0.15) as (store,):
        for name in ("a", "b", "c"):
            for first in range(0, 1000, 100):
                await ingest(store, name, rounds(NAMES, 100, first=first))
                await store.drop_idle(0)
        kept = [await history_times(store, name) for name in ("a", "b", "c")]
        assert all(times[-1] == START + 999 * 60 for times in kept)
        assert 0.1 * limits.MIB < 21 * sum(map(len, kept)) <= 0.15 * limits.MIB
        readings = await store.look("a", lambda mirror: mirror.fold.network.ledger.readings.sum())
        assert readings == 8000


async def test_a_field_model_that_skips_ahead_is_adopted_by_all(server, monkeypatch):
    monkeypatch.setattr(backlog, "LEAST_BEHIND", 40)
    async with workers(server.url, 3) as (close, behind, cold):
        for first in range(0, 100, 10):
            await ingest(close, "n", rounds(NAMES, 10, first=first))
            await checkpoint(close, "n")
            unskipped = await estimates(close, "n")
        skipped = await estimates(behind, "n")
        assert skipped != unskipped
        assert await estimates(close, "n") == await estimates(cold, "n") == skipped


async def test_history_loaded_location_by_location_gives_each_an_estimate(server, monkeypatch):
    monkeypatch.setattr(backlog, "LEAST_BEHIND", 80)
    sent = rounds(NAMES, 300)
    async with workers(server.url) as (store,):
        for name in NAMES:
            await ingest(store, "n", [each for each in sent if each["location"] == name])
            await checkpoint(store, "n")
        found = await store.estimates("n", START + 299 * 60)
    assert found.estimate == pytest.approx([each["value"] for each in sent[-8:]], abs=0.1)


async def test_ingest_does_not_wait_for_the_field_model(server):
    async with workers(server.url) as (store,), asyncio.timeout(60):
        await store.submit("n", Configure({"policy": "evar-field"}))
        await ingest(store, "n", rounds(NAMES, 3))
        async with store.mirror("n").field.at(0):
            asking = asyncio.create_task(store.schedule("n", None, 2, "", None, False))
            for first in range(3, 8):
                await ingest(store, "n", rounds(NAMES, 1, first=first))
            assert not asking.done()
        assert len((await asking).picks) == 2


async def test_a_deleted_network_leaves_no_mirror_behind(server):
    async with workers(server.url) as (store,):
        await ingest(store, "n", rounds(NAMES, 3))
        mirror = weakref.ref(store.mirror("n"))
        await store.delete("n")
        await asyncio.sleep(0)
        gc.collect()
        assert mirror() is None


async def test_the_field_model_is_saved_in_the_background(server, monkeypatch):
    monkeypatch.setattr(field_keeper, "SAVE_EVERY", 100)
    async with workers(server.url, 2) as (one, two), asyncio.timeout(60):
        await ingest(one, "n", rounds(NAMES, 120))
        while not await one.look("n", lambda mirror: mirror.journal.head.field_position):
            await asyncio.sleep(0.2)
        server.ask("DEL", one.mirror("n").journal.keys.history)  # so two can only have loaded it
        assert await estimates(two, "n") == await estimates(one, "n")


async def test_unknown_and_idle_networks_hold_no_memory(server):
    async with workers(server.url) as (store,):
        with pytest.raises(NotFound):
            await store.estimates("unknown", None)
        await ingest(store, "n", rounds(NAMES, 3))
        before = await state_of(store, "n")
        assert list(store.mirrors) == ["n"]
        await store.drop_idle(0)
        assert not store.mirrors
        assert await state_of(store, "n") == before


async def test_the_number_of_networks_is_limited(server, monkeypatch):
    monkeypatch.setattr(limits, "NETWORKS", 2)
    async with workers(server.url) as (store,):
        for name in ("a", "b", "a"):
            await store.submit(name, Configure({}))
        with pytest.raises(TooLarge):
            await store.submit("c", Configure({}))
        assert await store.registry.names() == ["a", "b"]


async def test_background_work_on_a_deleted_network_stores_nothing(server):
    async with workers(server.url) as (store,):
        await ingest(store, "n", rounds(NAMES, 3))
        mirror = store.mirror("n")
        await store.delete("n")
        assert await mirror.field.work_towards(0)
        assert server.ask("KEYS", "raptor:{n}:*") == []
