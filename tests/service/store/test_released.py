"""What any release stored, in Redis, a data folder or a backup, opens whole in this one."""

import asyncio
import io
import json
import zipfile

import numpy as np
import pytest

from service.errors import Unusable
from service.redis import StoreUnavailable
from service.store import backup, backup_file, checkpoint, migrations, scripts
from tests.service.store.released.record import (
    FOLDER,
    OPERATOR,
    POLICIES,
    WATCHED,
    WATCHED_STEPS,
    WATCHERS,
    shown,
    shown_of_watchers,
)
from tests.support.api import START, Api, counts, reading
from tests.support.service import Service
from tests.support.stores import state_of, workers
from tests.support.watchers import STEP

FORMATS = range(1, scripts.FORMAT + 1)
NAME = POLICIES[0]


def within(found, then):
    """What `then` has, since later releases add keys."""
    if not isinstance(then, dict):
        return found
    return {name: within(found[name], each) for name, each in then.items()}


def check(api, then):
    now = shown(api)
    assert within(now["facts"], then["facts"]) == then["facts"]
    assert now["means"] == then["means"]
    assert now["estimates"] == pytest.approx(then["estimates"], abs=3)  # the model may change
    assert counts(api.report(reading("b", 20.0))) == (1, 0, 0, 0)


def member(stored_format, name):
    with zipfile.ZipFile(FOLDER / f"format-{stored_format}.zip") as archive:
        return archive.read(name)


def rebuild(server, stored_format):
    for name, *arguments in json.loads(member(stored_format, "redis.json")):
        server.ask(name, *(part.encode("latin-1") for part in arguments))
    return json.loads(member(stored_format, "expected.json"))


def parts(server):
    return {key.decode().rpartition(":")[2] for key in server.ask("KEYS", f"raptor:{{{NAME}}}:*")}


@pytest.mark.parametrize("stored_format", [*FORMATS, "2-bands"])
def test_a_live_redis_and_a_backup_open_whole(server, tmp_path, stored_format):
    expected = rebuild(server, stored_format)
    with (
        Service(tmp_path, redis_url=server.url, api_key="operator") as service,
        service.client(headers=OPERATOR) as client,
    ):
        names = expected["networks"].keys() | (expected.keys() & {WATCHED})
        assert client.get("/networks").json()["networks"] == sorted(names)
        for name, then in expected["networks"].items():
            check(Api(client, name), then)
        viewer = {"Authorization": f"Bearer {expected['key']}"}
        assert client.get("/networks", headers=viewer).json()["networks"] == POLICIES[:1]

        restored = Api(client, "restored")
        file = member(stored_format, "backup.zip")
        restored.request("PUT", "/backup", content=file).raise_for_status()
        check(restored, expected["networks"][NAME])


def test_watching_nodes_open_with_their_settings_wake_ups_and_series(server, tmp_path):
    then = rebuild(server, "2-bands")[WATCHED]
    with Service(tmp_path, redis_url=server.url) as service, service.client() as client:
        restored, file = Api(client, "restored"), member("2-bands", "watched.zip")
        restored.request("PUT", "/backup", content=file).raise_for_status()
        for api in Api(client, WATCHED), restored:
            now = shown_of_watchers(api)
            assert within(now["facts"], then["facts"]) == then["facts"]
            assert now["series"] == pytest.approx(then["series"], abs=0.5)  # the model may change


@pytest.mark.anyio
async def test_every_band_that_a_release_sent_is_kept(server):
    sent = rebuild(server, "2-bands")[WATCHED]["sent"]
    async with workers(server.url) as (store,):
        live = await store.look(WATCHED, lambda fold: fold.network.snapshot())
    saved = backup_file.read(io.BytesIO(member("2-bands", "watched.zip")), 10**9).fold.network
    times = START + 1 + STEP * np.arange(WATCHED_STEPS, dtype=float)
    for snapshot in live, saved.snapshot():
        low, high = snapshot.bands(times)
        for name, _, at, given in sent:
            cell = (at - START) // STEP, WATCHERS.index(name)
            assert {"low": low[cell], "high": high[cell]} == given["bands"]["value"]


@pytest.mark.parametrize("stored_format", FORMATS)
def test_a_data_folder_opens_whole(tmp_path, stored_format):
    with zipfile.ZipFile(FOLDER / f"folder-{stored_format}.zip") as archive:
        archive.extractall(tmp_path)
    with Service(tmp_path) as service, service.client() as client:
        expected = json.loads((tmp_path / "expected.json").read_text())
        check(Api(client, "orchard"), expected["networks"]["orchard"])


@pytest.mark.anyio
@pytest.mark.parametrize("calls", [0, 1, 2])
async def test_a_migration_that_was_cut_short_resumes_on_two_workers_at_once(
    server, monkeypatch, calls
):
    expected = rebuild(server, 1)["networks"][NAME]
    monkeypatch.setattr(checkpoint, "PIECE_BYTES", 2000)
    async with workers(server.url, 3) as (killed, one, two):
        run, passed = killed.link.run, []

        async def run_a_few(script, *args, **options):
            passed.append(script)
            if passed.count(scripts.ADD_PIECES) > calls:
                raise StoreUnavailable("killed")
            return await run(script, *args, **options)

        monkeypatch.setattr(killed.link, "run", run_a_few)
        with pytest.raises(StoreUnavailable):
            await state_of(killed, NAME)
        assert parts(server) >= set(migrations.OLD_KEYS)

        first, second = await asyncio.gather(state_of(one, NAME), state_of(two, NAME))
        assert first == second
        assert await one.look(NAME, lambda fold: fold.network.kept) == len(
            expected["facts"]["history"]
        )
        assert parts(server).isdisjoint(migrations.OLD_KEYS)


@pytest.mark.anyio
async def test_a_network_of_format_1_that_has_only_a_journal_opens(server):
    events = '[{"type": "readings", "locations": ["a"], "values": [4.5], "times": [60.0]}]'
    server.ask("XADD", "raptor:{n}:journal", "*", "token", "t", "time", 61, "events", events)
    server.ask("HSET", "raptor:{n}:meta", "format", 1, "maths", 1, "tail", "t")
    async with workers(server.url) as (store,):
        assert await store.look("n", lambda fold: fold.network.reading("a", 60)) == 4.5
    assert server.ask("HGET", "raptor:{n}:meta", "format") == b"%d" % scripts.FORMAT


@pytest.mark.anyio
@pytest.mark.parametrize("replace", [False, True])
async def test_a_damaged_network_of_format_1_can_be_deleted_or_replaced(server, replace):
    rebuild(server, 1)
    server.ask("HSET", f"raptor:{{{NAME}}}:checkpoint", "ledger.value", "[")
    async with workers(server.url) as (store,):
        if replace:
            await backup.restore(store, NAME, io.BytesIO(member(1, "backup.zip")), 10**9, True)
        else:
            await store.delete(NAME)
    assert parts(server) == ({"meta", "journal", "pieces"} if replace else set())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("checkpoint/roster.names", b'["a"]'),
        ("checkpoint/ledger.value", b"[1]"),
        ("history/0", None),
        ("history/0", bytes(29)),
        ("history/0", np.full(4, np.nan).tobytes()),
    ],
    ids=["names missing", "short column", "history missing", "history torn", "history of NaN"],
)
def test_a_damaged_backup_of_format_1_is_refused(name, content):
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(member(1, "backup.zip"))) as old,
        zipfile.ZipFile(file, "w") as new,
    ):
        assert name in old.namelist()
        for each in old.namelist():
            if (kept := content if each == name else old.read(each)) is not None:
                new.writestr(each, kept)
    with pytest.raises(Unusable, match="damaged"):
        backup_file.read(file, 10**9)
