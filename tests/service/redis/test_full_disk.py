"""The built-in Redis on a disk that fills."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import Api, rounds
from tests.support.processes import wait_until
from tests.support.redis_servers import program
from tests.support.service import Service

pytestmark = pytest.mark.slow

NAMES = [f"s{i}" for i in range(20)]
SERVICE = [sys.executable, "-m", "service"]


@pytest.fixture
def on_small_disk(tmp_path):
    """A service whose data folder is a file system of 8 MiB, in a mount namespace of its own."""
    folder = tmp_path / "data"
    folder.mkdir()
    mount = [program("unshare"), "--map-root-user", "--mount", "sh", "-c"]
    mount += ['mount -t tmpfs -o size=8m small "$0" && exec "$@"', folder]
    if subprocess.run([*mount, "true"]).returncode:
        pytest.skip("this system lets no user mount a file system")
    with Service(tmp_path, program=[*mount, *SERVICE]) as service, service.client() as client:
        yield service, client, Path(f"/proc/{service.pid}/root{folder}")


def post_until_refused(api):
    steps = 0
    while (reply := api.post(rounds(NAMES, 100, first=steps))).status_code == 200:
        steps += 100
    return steps * len(NAMES), reply


def assert_names_the_disk(reply):
    assert reply.status_code == 503
    assert "disk is full" in reply.json()["detail"]


def assert_only_writes_are_refused(client, api, acknowledged):
    wait_until(lambda: "Redis's disk is full" in api.post(rounds(NAMES, 1, first=10**5)).text)
    assert client.get("/readyz").status_code == 200
    assert len(api.history(limit=10_000)) >= acknowledged
    assert api.request("GET", "/backup").raise_for_status().content


def test_readings_fill_the_disk_and_deleting_them_frees_it(on_small_disk):
    service, client, folder = on_small_disk
    (folder / "other").write_bytes(os.urandom(4 * 2**20))
    api = Api(client)
    acknowledged, refusal = post_until_refused(api)
    assert_names_the_disk(refusal)
    assert_only_writes_are_refused(client, api, acknowledged)
    (folder / "more").write_bytes(bytes(max(shutil.disk_usage(folder).free - 400_000, 0)))
    assert api.request("DELETE", "/locations", location=NAMES[0]).is_success
    wait_until(lambda: "a checkpoint was put off: Redis's disk is full" in service.output)
    assert NAMES[0] not in api.locations()
    assert client.delete(f"/networks/{api.name}").is_success
    wait_until(lambda: api.post(rounds(NAMES, 1)).is_success)
    assert "has room again" in service.output


def test_another_program_fills_the_disk_to_the_last_byte(on_small_disk):
    service, client, folder = on_small_disk
    kept, spare = Api(client), Api(client)
    for api in (kept, spare):
        api.report(rounds(NAMES, 10))
    with pytest.raises(OSError, match="No space"):
        (folder / "other").write_bytes(os.urandom(8 * 2**20))
    acknowledged, refusal = post_until_refused(kept)
    assert_names_the_disk(refusal)
    assert_only_writes_are_refused(client, kept, max(acknowledged, 200))
    assert client.delete(f"/networks/{spare.name}").is_success
    assert service.output.count("Redis stopped") <= 1
    (folder / "other").unlink()
    wait_until(lambda: spare.post(rounds(NAMES, 1)).is_success)


def test_a_limit_on_file_size_counts_as_a_full_disk_across_a_restart(tmp_path):
    limited = [program("prlimit"), f"--fsize={2**21}", *SERVICE]
    with Service(tmp_path, program=limited) as service, service.client() as client:
        api = Api(client)
        acknowledged, refusal = post_until_refused(api)
        assert_names_the_disk(refusal)
        service.stop()
        service.start()
        assert len(api.history(limit=10_000)) >= acknowledged > 0
        assert client.delete(f"/networks/{api.name}").is_success
