"""A data folder opens with all that it held, or not at all."""

import os
import shutil
import signal

import pytest
import redis

from service.redis.builtin import LocalRedisError, local_redis
from tests.support.processes import wait_until

MANIFEST = "appendonlydir/appendonly.aof.manifest"
BASE = "appendonlydir/appendonly.aof.2.base.aof"
INCREMENT = "appendonlydir/appendonly.aof.2.incr.aof"
ONE_WRITE = len(b"*3\r\n$6\r\nINCRBY\r\n$1\r\nn\r\n$1\r\n1\r\n")


def rewrite(client):
    client.bgrewriteaof()
    wait_until(lambda: not client.info()["aof_rewrite_in_progress"])


def count(data_dir):
    with local_redis(data_dir) as url, redis.from_url(url) as client:
        return client.incr("n")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Stopped cleanly, with 1 counted in the base and 3 more in the increment."""
    data_dir = tmp_path_factory.mktemp("original")
    with local_redis(data_dir) as url, redis.from_url(url) as client:
        client.incr("n")
        rewrite(client)
        for _ in range(3):
            client.incr("n")
    return data_dir / "redis"


@pytest.fixture
def copy(original, tmp_path):
    return shutil.copytree(original, tmp_path / "redis")


def cut(path, by):
    os.truncate(path, path.stat().st_size - by)


def zero_the_end(path):
    path.write_bytes(path.read_bytes()[:-ONE_WRITE] + bytes(ONE_WRITE))


def keep_first_line(path):
    path.write_text(path.read_text().splitlines(keepends=True)[0])


def test_a_whole_copy_opens(copy):
    assert count(copy.parent) == 5


@pytest.mark.parametrize(
    ("name", "harm", "named"),
    [
        (INCREMENT, lambda path: cut(path, 5), "incr.aof lacks 5 of"),
        (INCREMENT, lambda path: cut(path, ONE_WRITE), f"incr.aof lacks {ONE_WRITE} of"),
        (INCREMENT, zero_the_end, f"incr.aof lacks {ONE_WRITE} of"),
        (INCREMENT, os.remove, "incr.aof is missing"),
        (BASE, lambda path: path.write_bytes(b""), "base.aof lacks"),
        (BASE, os.remove, "base.aof is missing"),
        (MANIFEST, os.remove, "manifest is missing"),
        (MANIFEST, keep_first_line, "manifest is cut short"),
        ("appendonlydir", shutil.rmtree, "manifest is missing"),
        ("last-stop.json", lambda path: cut(path, 5), "last-stop.json is damaged"),
    ],
)
def test_a_partial_copy_is_refused_every_time(copy, name, harm, named):
    harm(copy / name)
    for _ in range(2):
        with pytest.raises(LocalRedisError, match=named):
            count(copy.parent)


@pytest.mark.parametrize("harm", [os.remove, keep_first_line])
def test_the_manifest_is_checked_without_a_clean_stop_too(copy, harm):
    (copy / "last-stop.json").unlink()
    harm(copy / MANIFEST)
    with pytest.raises(LocalRedisError, match="manifest is"):
        count(copy.parent)


def test_the_operator_can_accept_a_shortened_log(copy):
    cut(copy / INCREMENT, 5)
    (copy / "last-stop.json").unlink()
    assert count(copy.parent) == 4


@pytest.mark.parametrize("rewritten", [False, True])
def test_a_crash_with_a_torn_write_after_a_clean_stop_opens(copy, tmp_path, rewritten):
    with local_redis(copy.parent) as url, redis.from_url(url) as client:
        if rewritten:
            rewrite(client)
        client.incr("n")
        client.incr("n")
        pid = client.info()["process_id"]
        os.kill(pid, signal.SIGSTOP)
        skip = shutil.ignore_patterns("*.sock")
        crashed = shutil.copytree(copy, tmp_path / "crashed" / "redis", ignore=skip)
        os.kill(pid, signal.SIGCONT)
    cut(max(crashed.glob("appendonlydir/*.incr.aof")), 5)
    assert count(crashed.parent) == 6
