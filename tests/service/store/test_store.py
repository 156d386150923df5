"""The store's promises, on every kind of Redis."""

import asyncio
import gc
import threading
import weakref

import pytest

from scheduler import Training, record
from service import limits, queries
from service.errors import NotFound, TooLarge, Unavailable
from service.ingest.readings import ingest
from service.redis import StoreUnavailable
from service.store import checkpoint as checkpoints
from service.store import scripts
from service.store.backup import back_up
from service.store.checkpoint import Checkpoint
from service.store.events import Configure, PutLocations, RemoveLocation
from service.store.waiting import Wanted
from tests.support.api import START, reading, rounds
from tests.support.stores import checkpoint, fresh_name, state_of, workers

pytestmark = pytest.mark.anyio

NAMES = [f"n{number}" for number in range(8)]


async def history_times(store, name):
    snapshot = await queries.snapshot(store, queries.Subject(name))
    return [time for table in snapshot.readings() for time in table["time"].tolist()]


async def estimates(store, name):
    return (await queries.estimates(store, queries.Subject(name), START + 10**6)).sd.tolist()


async def dump(store, name):
    return [await store.link.command("DUMP", key) for key in store.mirror(name).journal.keys]


async def test_workers_agree_under_concurrent_traffic(any_redis_url):
    name = fresh_name()
    names = [f"n{number}" for number in range(40)]
    async with workers(any_redis_url, 4) as stores:
        await stores[0].submit(name, PutLocations([{"location": each} for each in names]))

        async def gateway(number, at):
            plan = await stores[number % 3].schedule(name, Wanted(at, 3, f"g{number}"))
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
        old = await mirror.look(Checkpoint)
        await ingest(two, name, rounds(NAMES, 3, first=3))
        assert await checkpoint(two, name)
        assert not await old.save(mirror.journal, True)
        assert await one.link.command("XLEN", mirror.journal.keys.journal) == 1
        assert len(await history_times(one, name)) == 48


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr(checkpoints, "PIECE_BYTES", 1000)
    monkeypatch.setattr(record, "BLOCK_BITS", 2)


async def test_state_saved_in_pieces_loads_whole(any_redis_url, in_pieces):
    name = fresh_name()
    async with workers(any_redis_url, 2) as (one, two):
        await ingest(one, name, rounds(NAMES, 3))
        assert await checkpoint(one, name)
        await estimates(one, name)
        keys = one.mirror(name).journal.keys
        assert await one.link.command("HLEN", keys.pieces) > 8
        assert {await one.link.command("TTL", key) for key in keys} == {-1}
        assert await state_of(two, name) == await state_of(one, name)
        assert await estimates(two, name) == await estimates(one, name)
        assert len(await history_times(two, name)) == 24


async def test_a_checkpoint_cut_short_loses_nothing(server, in_pieces, monkeypatch):
    async with workers(server.url, 3) as (one, two, three):
        await ingest(one, "n", rounds(NAMES, 3))
        run, passed = one.link.run, []

        async def run_two_pieces(script, *args, **options):
            passed.append(script)
            if script is scripts.ADD_PIECES and passed.count(script) == 3:
                raise StoreUnavailable("cut")
            return await run(script, *args, **options)

        monkeypatch.setattr(one.link, "run", run_two_pieces)
        with pytest.raises(StoreUnavailable):
            await checkpoint(one, "n")
        assert len(await history_times(two, "n")) == 24
        await ingest(two, "n", rounds(NAMES, 1, first=3))
        assert await checkpoint(two, "n")
        assert len(await history_times(three, "n")) == 32
        manifest = await state_of(three, "n")
        assert manifest == await state_of(one, "n")
        assert server.ask("HLEN", "raptor:{n}:pieces") == len(manifest.pieces)


async def test_a_checkpoint_that_lost_a_piece_is_not_stored(server, in_pieces, monkeypatch):
    async with workers(server.url, 2) as (one, two):
        await ingest(one, "n", rounds(NAMES, 3))
        run = one.link.run

        async def lose_a_piece(script, keys, *args, **options):
            if script is scripts.SAVE_CHECKPOINT:
                server.ask("HDEL", keys[2], server.ask("HKEYS", keys[2])[0])
            return await run(script, keys, *args, **options)

        monkeypatch.setattr(one.link, "run", lose_a_piece)
        assert not await checkpoint(one, "n")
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
        await store.link.command("HSET", keys.models, "another", "layout")
        before = await dump(store, name)
        for attempt in (
            lambda: ingest(store, name, rounds(NAMES, 1, first=9)),
            lambda: estimates(store, name),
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
        assert await one.look("n", lambda fold: fold.network.settings.k) == 1


async def test_a_mirror_ahead_of_a_restored_redis_reloads(server):
    async with workers(server.url, 2) as (one, two):
        await ingest(one, "n", rounds(NAMES, 3))
        saved = await dump(one, "n")
        await ingest(one, "n", [reading("lost", 1, START)])
        for key, value in zip(one.mirror("n").journal.keys, saved, strict=True):
            if value:
                server.ask("RESTORE", key, 0, value, "REPLACE")
        await ingest(two, "n", [reading("kept", 1, START)])
        assert (await queries.snapshot(one, queries.Subject("n"))).locations == [*NAMES, "kept"]


@pytest.mark.parametrize("pieces", [False, True])
async def test_a_full_redis_still_answers_reads_checkpoints_and_deletes(server, request, pieces):
    if pieces:
        request.getfixturevalue("in_pieces")
    async with workers(server.url) as (store,):
        await ingest(store, "n", rounds(NAMES, 3))
        server.ask("CONFIG", "SET", "maxmemory", 1)
        refusal, preview, times = await asyncio.gather(
            ingest(store, "n", rounds(NAMES, 1, first=3)),
            store.schedule("n", Wanted(k=2, preview=True)),
            history_times(store, "n"),
            return_exceptions=True,
        )
        assert isinstance(refusal, StoreUnavailable)
        assert "out of memory" in str(refusal)
        assert (len(preview.picks), len(times)) == (2, 24)
        assert await checkpoint(store, "n")
        assert len(await history_times(store, "n")) == 24
        await store.change("n", RemoveLocation("n0"))
        assert len(await history_times(store, "n")) == 21
        assert len(await estimates(store, "n")) == 7
        await store.delete("n")
        assert await store.registry.names() == []


async def test_history_is_bounded_for_a_network_and_for_the_service(server):
    async with workers(server.url, history_mib=0.1, total_history_mib=0.15) as (store,):
        for name in ("a", "b", "c"):
            for first in range(0, 1000, 100):
                await ingest(store, name, rounds(NAMES, 100, first=first))
                await store.drop_idle(0)
        await store._checkpointer.finish()
        kept = [await history_times(store, name) for name in ("a", "b", "c")]
        assert all(times[-1] == START + 999 * 60 for times in kept)
        assert 0.1 * limits.MIB < 21 * sum(map(len, kept)) <= 0.15 * limits.MIB
        readings = await store.look(
            "a", lambda fold: fold.network.overview(START)["readings"].sum()
        )
        assert readings == 8000


async def test_estimates_depend_on_the_readings_and_not_on_who_was_asked_when(server):
    async with workers(server.url, 3) as (close, behind, cold):
        for first in range(0, 100, 10):
            await ingest(close, "n", rounds(NAMES, 10, first=first))
            await checkpoint(close, "n")
            asked_often = await estimates(close, "n")
        server.ask("DEL", "raptor:{n}:models")
        assert await estimates(behind, "n") == asked_often
        assert await estimates(close, "n") == await estimates(cold, "n") == asked_often


async def test_history_loaded_location_by_location_gives_each_an_estimate(server):
    sent = rounds(NAMES, 300)
    async with workers(server.url) as (store,):
        for name in NAMES:
            await ingest(store, "n", [each for each in sent if each["location"] == name])
            await checkpoint(store, "n")
        found = await queries.estimates(store, queries.Subject("n"), START + 299 * 60)
    assert found.estimate == pytest.approx([each["value"] for each in sent[-8:]], abs=0.1)


async def test_no_write_waits_for_the_field_model(server, monkeypatch):
    may_learn, learn = threading.Event(), Training.learn
    monkeypatch.setattr(Training, "learn", lambda job: may_learn.wait(60) and learn(job))
    names = [f"n{number}" for number in range(8)]
    async with workers(server.url) as (store,), asyncio.timeout(60):
        for name in names:
            await store.submit(name, Configure({"policy": "evar-field"}))
            await ingest(store, name, rounds(NAMES, 8))
        waiting = [asyncio.create_task(estimates(store, name)) for name in names]
        asking = asyncio.create_task(store.schedule("n0", Wanted(k=2)))
        try:
            await ingest(store, "other", rounds(NAMES, 1000))
            for first in range(8, 40, 4):
                await ingest(store, "n0", rounds(NAMES, 4, first=first))
            assert not any(task.done() for task in [*waiting, asking])
        finally:
            may_learn.set()
        assert len((await asking).picks) == 2
        await asyncio.gather(*waiting)


async def test_a_deleted_network_leaves_no_mirror_behind(server):
    async with workers(server.url) as (store,):
        await ingest(store, "n", rounds(NAMES, 3))
        mirror = weakref.ref(store.mirror("n"))
        await store.delete("n")
        await asyncio.sleep(0)
        gc.collect()
        assert mirror() is None


async def test_the_field_model_is_stored_only_when_asked_for_and_then_shared(server, monkeypatch):
    async with workers(server.url, 2) as (one, two):
        await ingest(one, "n", rounds(NAMES, 120))
        await one.drop_idle(0)
        assert not server.ask("EXISTS", "raptor:{n}:models")
        first = await estimates(one, "n")
        assert 0 < server.ask("HSTRLEN", "raptor:{n}:models", "value") < 1000 * len(NAMES)
        monkeypatch.delattr(Training, "learn")  # so two can only have loaded it
        assert await estimates(two, "n") == first


async def test_unknown_and_idle_networks_hold_no_memory(server):
    async with workers(server.url) as (store,):
        with pytest.raises(NotFound):
            await estimates(store, "unknown")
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
        mirror, snapshot = store.mirror("n"), await queries.snapshot(store, queries.Subject("n"))
        taken = await mirror.look(Checkpoint)
        await store.delete("n")
        await store.models.learned(mirror.journal, "value", snapshot.training)
        assert not await taken.save(mirror.journal, True)
        assert server.ask("KEYS", "raptor:{n}:*") == []
