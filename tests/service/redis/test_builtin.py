"""The built-in server: private, durable, and never in the way of the next start."""

import contextlib
import os
import signal
import stat
import sys
from urllib.parse import unquote

import pytest
import redis

from service.redis.builtin import LocalRedisError, local_redis
from tests.support.processes import ROOT, Process, children_of, wait_until
from tests.support.redis_servers import program

# Stands in for the service: after Ctrl-C it still has a write to make.
OWNER = """
import pathlib, signal, sys, redis
from service.redis.builtin import local_redis
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
with local_redis(pathlib.Path(sys.argv[1])) as url, redis.from_url(url) as client:
    client.incr("n")
    print(url, flush=True)
    signal.sigwait([signal.SIGINT])
    client.incr("n")
"""


@contextlib.contextmanager
def opened(folder):
    with local_redis(folder) as url, redis.from_url(url, protocol=2) as client:
        yield client


def answers(url):
    with contextlib.suppress(redis.ConnectionError), redis.from_url(url) as client:
        return client.ping()


@pytest.fixture
def owner(tmp_path):
    command = [sys.executable, "-c", OWNER, tmp_path / "data"]
    with Process(command, tmp_path / "owner.log", cwd=ROOT) as process:
        process.url = wait_until(lambda: process.output.strip())
        yield process


def newest_log(folder):
    return max(folder.glob("redis/appendonlydir/*.incr.aof"))


@pytest.mark.parametrize("name", ["data", "a b?c#d%41 '$(e)' \"ü\"", "long" * 50])
def test_any_folder_is_private_and_keeps_its_data(tmp_path, name):
    for expected in (1, 2):
        with local_redis(tmp_path / name) as url, redis.from_url(url) as client:
            assert client.incr("n") == expected
            assert client.config_get("port", "appendfsync", "maxmemory-policy") == {
                "port": "0",
                "appendfsync": "always",
                "maxmemory-policy": "noeviction",
            }
            for path in (tmp_path / name / "redis", unquote(url.removeprefix("unix://"))):
                assert stat.S_IMODE(os.stat(path).st_mode) & 0o077 == 0
        assert not answers(url)


def test_a_folder_serves_one_service(tmp_path):
    with opened(tmp_path) as client:
        with pytest.raises(LocalRedisError, match="another service"), local_redis(tmp_path):
            pass
        assert client.ping()


def test_a_file_is_no_data_folder(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(LocalRedisError, match="--data-dir"), local_redis(tmp_path / "file"):
        pass


def test_a_killed_server_comes_back_with_its_data(tmp_path):
    with opened(tmp_path) as client:
        for expected in (1, 2):
            client.incr("n")
            pid = client.info()["process_id"]
            os.kill(pid, signal.SIGKILL)
            wait_until(
                lambda old=pid: client.info()["process_id"] != old and client.ping(),
                ignoring=redis.ConnectionError,
            )
            assert int(client.get("n")) == expected


def test_ctrl_c_leaves_the_server_up_until_its_owner_is_done(owner, tmp_path):
    with redis.from_url(owner.url) as client:
        assert os.getpgid(client.info()["process_id"]) != owner.pid
    owner.signal_group(signal.SIGINT)
    assert owner.popen.wait(60) == 0
    with opened(tmp_path / "data") as client:
        assert client.get("n") == b"2"


def test_the_server_does_not_outlive_a_killed_owner(owner):
    owner.kill()
    wait_until(lambda: not answers(owner.url))


def test_an_orphan_is_stopped_and_replaced(owner, tmp_path):
    with redis.from_url(owner.url) as client:
        orphan = client.info()["process_id"]
    (shell_that_would_stop_it,) = children_of(orphan)
    os.kill(shell_that_would_stop_it, signal.SIGKILL)
    owner.kill()
    assert answers(owner.url)
    with opened(tmp_path / "data") as client:
        assert client.info()["process_id"] != orphan
        assert client.get("n") == b"1"


@pytest.mark.parametrize(
    "tail",
    [b"*2\r\n$4\r\nIN", b"*1\r\n$5\r\nMULTI\r\n*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n", bytes(4096)]
    + [b"*2\r\n$4\r\nINCR\r\n$1\r\n"[:cut] + bytes(99) for cut in (1, 4, 10, 18)],
    ids=lambda tail: repr(tail[:20]),
)
def test_a_write_torn_by_a_power_cut_is_dropped(tmp_path, tail):
    with opened(tmp_path) as client:
        client.incr("n")
    with newest_log(tmp_path).open("ab") as log:
        log.write(tail)
    for expected in (2, 3):
        with opened(tmp_path) as client:
            assert client.incr("n") == expected


def test_damage_in_the_middle_is_refused_and_left_alone(tmp_path):
    with opened(tmp_path) as client:
        client.incr("n")
    log = newest_log(tmp_path)
    damaged = log.read_bytes() + b"junk\r\n" + log.read_bytes()
    log.write_bytes(damaged)
    with pytest.raises(LocalRedisError, match="check-aof"), local_redis(tmp_path):
        pass
    assert log.read_bytes() == damaged


def test_a_folder_passes_between_redis_and_valkey(tmp_path, monkeypatch):
    programs = {name: program(name) for name in ("valkey-server", "redis-server")}
    for name, path in programs.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / name).symlink_to(path)
    for turn, name in enumerate([*programs, *programs], 1):
        monkeypatch.setenv("PATH", str(tmp_path / name))
        with opened(tmp_path / "data") as client:
            assert client.info()["executable"].endswith(name)
            client.xadd("journal", {"event": b"\x00\xff"})
            client.xtrim("journal", maxlen=3, approximate=False)
            assert (client.hincrby("state", "n"), client.xlen("journal")) == (turn, min(turn, 3))
            client.bgrewriteaof()
            wait_until(lambda c=client: not c.info()["aof_rewrite_in_progress"])


def test_a_server_too_old_for_the_folder_is_passed_over(tmp_path, monkeypatch):
    old = tmp_path / "redis-server"
    old.write_text("#!/bin/sh\necho Redis server v=6.0.16\n")
    old.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(old))  # no install can succeed under a file
    with pytest.raises(LocalRedisError, match="7 or later"), local_redis(tmp_path / "data"):
        pass
