"""The bands that were sent are kept, saved, counted and erased as readings are."""

import copy
import io
import json
import zipfile

import pytest

from scheduler import READING_BYTES
from tests.support.api import START, Api, reading
from tests.support.service import Service
from tests.support.watchers import STEP, Watchers

pytestmark = pytest.mark.slow

NAMES = [f"n{number}" for number in range(5)]
STEPS = 60


def watch(api, steps=STEPS):
    api.configure(k=2, step_seconds=STEP)
    api.put([{"location": name, "watches": True} for name in NAMES])
    nodes = Watchers(NAMES)
    nodes.run([api], steps)
    return nodes


def picture(api):
    """The series, and each node's standing wake-up. Asking again records nothing."""
    at = START + (STEPS - 1) * STEP
    series = api.get("/series", since=START, until=at)["series"]
    return series, [api.get("/wake", location=name, at=at) for name in NAMES]


def backup(api):
    return api.request("GET", "/backup").raise_for_status().content


def history_bytes(api):
    """The size of a backup's histories, unpacked."""
    file = zipfile.ZipFile(io.BytesIO(backup(api)))
    manifest = json.loads(file.read("manifest.json"))["checkpoint"]
    blocks = manifest["pieces"][manifest["state_pieces"] :]
    return sum(file.getinfo(f"pieces/{name}").file_size for name in blocks)


@pytest.mark.parametrize("ending", ["stop", "kill"], ids=["from a checkpoint", "from the journal"])
def test_bands_outlive_a_restart(tmp_path, own_redis_url, ending):
    with Service(tmp_path, redis_url=own_redis_url) as service, service.client() as client:
        api = Api(client)
        nodes = watch(api)
        before = picture(api)
        last = {name: given["bands"] for name, _, _, given in nodes.log}
        assert [given["bands"] for given in before[1]] == [last[name] for name in NAMES]
        getattr(service, ending)()
        service.start()
        assert picture(api) == before


def test_a_restored_network_has_its_bands_and_goes_on_the_same(api, operators):
    nodes, restored = watch(api), Api(operators[1])
    restored.request("PUT", "/backup", content=backup(api)).raise_for_status()
    assert picture(restored) == picture(api)
    twins = copy.deepcopy(nodes)
    nodes.run([api], 20)
    twins.run([restored], 20)
    assert twins.log == nodes.log


def test_removing_a_location_erases_its_bands(api):
    watch(api)
    assert history_bytes(api) > 2 * READING_BYTES * len(api.history())
    for name in NAMES:
        api.request("DELETE", "/locations", location=name).raise_for_status()
    assert history_bytes(api) == 0
    api.report(reading("n0", 20.0, START + STEPS * STEP))
    assert "bands" not in api.get("/wake", location="n0", at=START + STEPS * STEP)


def test_bands_count_towards_the_limit_on_history(tmp_path, own_redis_url):
    limit = 2**13
    with (
        Service(tmp_path, redis_url=own_redis_url, history_mib=limit / 2**20) as service,
        service.client() as client,
    ):
        api = Api(client)
        nodes = watch(api, 120)
        assert len(api.history()) < len(nodes.log) < limit / READING_BYTES
        assert limit / 2 < history_bytes(api) <= 1.1 * limit
        assert api.get("/series", until=START + 119 * STEP)["series"][-1]["sd"] is not None
