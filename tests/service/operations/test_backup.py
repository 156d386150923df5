import asyncio
import io
import json
import random
import threading
import zipfile

import pytest
import redis

from service.store import backup, backup_file
from service.store.checkpoint import Checkpoint
from service.store.events import Observations
from service.store.fold import Fold
from tests.support.api import START, Api, reading, rounds
from tests.support.redis_servers import ClusterGroup, RedisServer
from tests.support.service import Service
from tests.support.stores import checkpoint, state_of, workers

NAMES = [f"s{number}" for number in range(6)]
STEPS = 900
LATER = START + (STEPS + 20) * 60


def download(api):
    return api.request("GET", "/backup").raise_for_status().content


def upload(api, file, **query):
    return api.request("PUT", "/backup", content=file, **query)


def picture(api):
    """All that a user can see of a network."""
    return (
        api.inspect() | {"network": None},
        api.locations(at=LATER),
        api.estimates(at=LATER),
        api.history(),
        api.get("/schedule", at=LATER, preview=True)["locations"],
    )


def changed(file, member, change):
    """A sound zip file with one member changed, or left out where `change` gives None."""
    result = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(file)) as old, zipfile.ZipFile(result, "w") as new:
        target = [name for name in old.namelist() if name.startswith(member)][-1]
        for name in old.namelist():
            content = change(old.read(name)) if name == target else old.read(name)
            if content is not None:
                new.writestr(name, content)
    return result.getvalue()


def manifest_with(**changes):
    return lambda text: json.dumps(json.loads(text) | changes)


@pytest.fixture(scope="module")
def original(operators):
    """A network with a bit of everything, part checkpointed and part still in the journal."""
    api = Api(operators[0])
    api.configure(k=2, policy="evar-field", missing_values=[-999])
    api.put([{"location": "s0", "lat": 1.5, "lon": 2.5, "weight": 2.0}, "gone"])
    api.report([reading("gone", 1.0, START), *rounds(NAMES, STEPS)])
    api.request("DELETE", "/locations", location="gone").raise_for_status()
    api.report([reading("s1", 19.0, START - 60), reading("s2", "wrong")])
    api.poll(5, first=STEPS)
    api.ask(at=START + (STEPS + 5) * 60)
    return api


@pytest.fixture(scope="module")
def file(original):
    return download(original)


def test_a_restored_network_looks_the_same_and_goes_on_the_same(original, api, elsewhere):
    file = download(original)
    reply = upload(api, file).raise_for_status().json()
    assert (reply["locations"], reply["from_network"]) == (len(NAMES), original.name)
    assert api.name in api.client.get("/networks").json()["networks"]
    assert picture(elsewhere) == picture(original)
    assert elsewhere.poll(10, first=STEPS + 5) == original.poll(10, first=STEPS + 5)
    assert picture(api) == picture(original)


def test_other_workers_notice_a_restore(api, elsewhere):
    api.report(rounds(NAMES, 5))
    file, before = download(api), picture(api)
    elsewhere.report(rounds([*NAMES, "newer"], 300, first=5))
    assert picture(elsewhere) != before
    upload(api, file, replace=True).raise_for_status()
    assert picture(elsewhere) == before
    assert elsewhere.report(rounds(NAMES, 300, first=5))["accepted"] == 300 * len(NAMES)
    assert len(api.history()) == 305 * len(NAMES)


def test_a_network_is_replaced_only_when_asked(api, file):
    api.report(reading("precious", 1.0))
    reply = upload(api, file)
    assert reply.status_code == 409
    assert "replace=true" in reply.json()["detail"]
    assert list(api.locations()) == ["precious"]


def test_a_network_with_only_settings_is_backed_up(api, operator):
    assert api.request("GET", "/backup").status_code == 404
    api.configure(k=7)
    copy = Api(operator)
    upload(copy, download(api)).raise_for_status()
    assert copy.inspect()["settings"]["k"] == 7


BAD_FILES = {
    "empty": (400, lambda file: b""),
    "JSON": (400, lambda file: b'{"a": 1}'),
    "cut short": (400, lambda file: file[:-30]),
    "no manifest": (422, lambda file: changed(file, "manifest", lambda _: None)),
    "later file": (422, lambda f: changed(f, "manifest", manifest_with(evar_raptor_backup=2))),
    "later format": (422, lambda file: changed(file, "manifest", manifest_with(format=999))),
    "later maths": (422, lambda file: changed(file, "manifest", manifest_with(maths=999))),
    "no checkpoint": (422, lambda file: changed(file, "manifest", manifest_with(checkpoint=[]))),
    "piece missing": (422, lambda file: changed(file, "pieces", lambda _: None)),
    "piece torn": (422, lambda file: changed(file, "pieces", lambda old: old[:-21])),
    "piece altered": (422, lambda file: changed(file, "pieces", lambda old: old[::-1])),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_refused_and_changes_nothing(api, file, own_redis_url, fault):
    status, spoil = BAD_FILES[fault]
    api.report(rounds(NAMES, 3))
    before, absent = picture(api), Api(api.client)
    assert upload(api, spoil(file), replace=True).status_code == status
    assert upload(absent, spoil(file)).status_code == status
    assert picture(api) == before
    assert absent.name not in api.client.get("/networks").json()["networks"]
    with redis.from_url(own_redis_url) as server:
        assert not server.keys("*staging*")


def test_a_flipped_bit_is_refused_or_does_no_harm(api, operator):
    api.report(rounds(NAMES, 3))
    file, before, chance = download(api), picture(api), random.Random(0)
    refused = 0
    for _ in range(100):
        damaged = bytearray(file)
        damaged[chance.randrange(len(file))] ^= 1 << chance.randrange(8)
        status = upload(api, bytes(damaged), replace=True).status_code
        assert status in (200, 400, 413, 422)
        refused += status != 200
        assert status != 200 or api.locations(at=LATER) == before[1]
    assert refused > 20
    assert picture(api) == before


def test_a_backup_taken_under_writes_is_of_one_moment(api, elsewhere, operator):
    api.report(rounds(NAMES, 1))
    done = threading.Event()

    def write():
        step = 1
        while not done.is_set():
            elsewhere.report(rounds(NAMES, 100, first=step))
            step += 100

    writer = threading.Thread(target=write)
    writer.start()
    try:
        taken = [(api.inspect()["readings"]["accepted"], download(api)) for _ in range(4)]
    finally:
        done.set()
        writer.join()
    for acknowledged, file in taken:
        copy = Api(operator)
        upload(copy, file).raise_for_status()
        assert acknowledged <= copy.inspect()["readings"]["accepted"] == len(copy.history())


def test_a_state_whose_pieces_repeat_is_restored(monkeypatch):
    monkeypatch.setattr("service.store.checkpoint.PIECE_BYTES", 800)
    fold = Fold()
    fold.network.put_locations(map(str, range(1000)))
    fold.journal_bytes = 1
    file = b"".join(backup_file.write(Checkpoint(fold), "large", START))
    assert backup_file.read(io.BytesIO(file), 10**7).fold.network.size == 1000


def test_a_full_redis_refuses_a_restore_and_still_gives_a_backup(tmp_path, file):
    with (
        RedisServer(tmp_path) as server,
        Service(tmp_path, redis_url=server.url) as service,
        service.client() as client,
    ):
        api = Api(client)
        api.report(rounds(NAMES, 3))
        before = picture(api)
        server.ask("CONFIG", "SET", "maxmemory", 1)
        assert upload(api, file, replace=True).status_code == 503
        saved = download(api)
        assert picture(api) == before
        server.ask("CONFIG", "SET", "maxmemory", 0)
        copy = Api(client)
        upload(copy, saved).raise_for_status()
        assert picture(copy) == before


def test_backups_and_keys_work_on_a_cluster(tmp_path):
    async def scenario(url):
        async with workers(url) as (store,):
            await store.submit("a", Observations(["dock"], [1.0], [1.0]))
            await checkpoint(store, "a")
            file = io.BytesIO(b"".join(await backup.back_up(store, "a")))
            await backup.restore(store, "b{c}", file, 10**9, replace=False)
            states = [await state_of(store, name) for name in ("a", "b{c}")]
            assert states[0].pieces[1:] == states[1].pieces[1:] != []  # the first holds the cursor

            key, record = await store.keys.create("b{c}", "viewer", "", 0.0)
            assert await store.keys.find(key.encode()) == record
            assert await store.keys.records("b{c}") == [record]
            assert await store.keys.revoke(record.id)

    with ClusterGroup(tmp_path) as cluster:
        asyncio.run(scenario(cluster.url))
