"""The built-in Redis: a real, durable server on a private socket, which stops with the service."""

import contextlib
import fcntl
import logging
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from urllib.parse import quote

import redis

from service.redis import data_folder
from service.redis.disk import DiskGuard
from service.redis.install import LocalRedisError, find_server

__all__ = ["LocalRedisError", "local_redis"]

log = logging.getLogger(__name__)

_SETTINGS = {
    "port": "0",
    "unixsocketperm": "600",
    "appendonly": "yes",
    "appendfsync": "always",
    "aof-load-truncated": "yes",
    "maxmemory-policy": "noeviction",
    # The latency histograms would inflate the size of the data that DiskGuard reads from INFO.
    "latency-tracking": "no",
    "pidfile": "redis.pid",
    "loglevel": "warning",
    # Log plain commands only: Redis and Valkey cannot always read each other's snapshots.
    "aof-use-rdb-preamble": "no",
    "save": "",
}
# Standard input closes when the service ends, however it ends; the shell then stops the server.
_STOP_WHEN_INPUT_CLOSES = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$@"'
_ENDED_BY_A_FAILED_WRITE = (1, -signal.SIGXFSZ)
_LONGEST_SOCKET_PATH = 100
_PATIENCE_SECONDS = 30.0
_POLL_SECONDS = 0.01


@contextlib.contextmanager
def local_redis(data_dir: Path) -> Iterator[str]:
    """Run Redis on `data_dir`, start it again if it dies, and yield its URL."""
    folder = data_dir.absolute() / "redis"
    with contextlib.ExitStack() as stack:
        try:
            data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
            folder.mkdir(exist_ok=True)
            folder.chmod(0o700)
            if not _try_lock(stack.enter_context((folder / "service.lock").open("a"))):
                raise LocalRedisError(
                    f"another service is using the data folder {data_dir}; "
                    "stop it, or choose another folder with --data-dir"
                )
            # The server inherits this lock. If the lock is taken, a server from an earlier run is
            # still alive.
            server_lock = stack.enter_context((folder / "server.lock").open("a"))
            _stop_orphan(folder, server_lock)
            _check_whole(folder)
            socket_path = stack.enter_context(_socket_path(folder))
            server = _Server(find_server(), folder, socket_path, server_lock)
            stack.callback(server.stop)
            server.start()
        except OSError as error:
            raise LocalRedisError(
                f"cannot use the data folder {data_dir} ({error.strerror}); "
                "choose one that has room, and that you can write to, with --data-dir"
            ) from None
        yield _url(socket_path)


def _check_whole(folder: Path) -> None:
    data_folder.clear_up(folder)
    if missing := "; ".join(data_folder.missing_parts(folder)):
        raise LocalRedisError(
            f"the data in {folder} is incomplete: {missing}. Copy the whole folder again while its "
            f"service is stopped. To accept a shortened log, delete {data_folder.LAST_STOP}"
        )


class _Server:
    """The server's process, and a thread that restarts it and watches its disk."""

    def __init__(self, program: Path, folder: Path, socket_path: Path, lock: IO[str]) -> None:
        self._program = program
        self._folder = folder
        self._socket_path = socket_path
        self._lock = lock
        self._log_path = folder / "redis.log"
        self._client = _client(socket_path)
        self._disk = DiskGuard(folder)
        self._maxmemory = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_alive, name="redis-keeper", daemon=True)

    def start(self) -> None:
        process = self._spawn()
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while process.poll() is None and time.monotonic() < give_up:
            try:
                self._client.ping()
            except redis.BusyLoadingError:
                give_up = time.monotonic() + _PATIENCE_SECONDS
            except redis.RedisError:
                pass
            else:
                self._keeper.start()
                return
            time.sleep(_POLL_SECONDS)
        raise LocalRedisError(
            f"{self._program.name} did not start on {self._folder}. If a file there is "
            f"damaged, copy the folder before you repair it. The server said:\n{self._end_of_log()}"
        )

    def stop(self) -> None:
        self._stopping.set()
        if opened := self._keeper.is_alive():
            self._keeper.join()
        self._client.close()
        if self._end_process() == 0 and opened:
            # If this cannot be written, the sizes recorded at an earlier stop are still valid
            # minimums.
            with contextlib.suppress(OSError):
                data_folder.record_clean_stop(self._folder)

    def _spawn(self) -> subprocess.Popen[bytes]:
        self._disk.measure()
        self._maxmemory = self._disk.maxmemory
        settings = _SETTINGS | {
            "unixsocket": str(self._socket_path),
            "maxmemory": str(self._maxmemory),
        }
        options = [word for name, value in settings.items() for word in (f"--{name}", value)]
        with self._log_path.open("wb") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _STOP_WHEN_INPUT_CLOSES, "sh", self._program, *options],
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[self._lock.fileno()],
                # Ctrl-C must not reach Redis, which the service needs to finish its requests.
                start_new_session=True,
            )
        return self._process

    def _end_process(self) -> int | None:
        """Stop the server, if there is one, and return its exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        process.terminate()
        try:
            process.communicate(timeout=_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # safe: every write is already on disk
        return process.wait()

    def _keep_alive(self) -> None:
        pause = shortest = 0.1
        while not self._stopping.wait(pause):
            if self._process is not None and self._process.poll() is None:
                pause = shortest
                with contextlib.suppress(OSError, redis.RedisError):
                    self._guard_disk()
                continue
            pause = min(2 * pause, 5.0)
            try:
                if self._end_process() in _ENDED_BY_A_FAILED_WRITE:
                    self._disk.note_failed_write()
                log.error("Redis stopped; starting it again. It said: %s", self._end_of_log())
                data_folder.clear_up(self._folder)
                self._spawn()
            except OSError as error:
                log.error("Redis could not be started again: %s", error)

    def _guard_disk(self) -> None:
        self._disk.measure()
        if self._maxmemory != self._disk.maxmemory:
            self._client.config_set("maxmemory", self._disk.maxmemory)
            self._maxmemory = self._disk.maxmemory
        if self._disk.full:
            self._disk.shrink_log(self._client)

    def _end_of_log(self) -> str:
        return "\n".join(self._log_path.read_text(errors="replace").splitlines()[-4:])


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _client(socket_path: Path) -> redis.Redis:
    return redis.Redis.from_url(_url(socket_path), socket_timeout=1.0, protocol=2)


def _url(socket_path: Path) -> str:
    return f"unix://{quote(str(socket_path))}"


def _stop_orphan(folder: Path, server_lock: IO[str]) -> None:
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while not _try_lock(server_lock):
        if time.monotonic() > give_up:
            raise LocalRedisError(
                f"an earlier Redis still holds {folder} and will not stop; "
                f"end the process whose id is in {folder / 'redis.pid'}"
            )
        socket_path = (folder / "redis.sock").resolve()
        with contextlib.suppress(redis.RedisError), _client(socket_path) as orphan:
            orphan.shutdown()
        time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def _socket_path(folder: Path) -> Iterator[Path]:
    """Yields the socket's path, which is normally `redis.sock` in the folder.

    If that path is too long for a Unix socket, the socket goes in a temporary folder, and
    `redis.sock` is a symbolic link to it.
    """
    usual = folder / "redis.sock"
    usual.unlink(missing_ok=True)
    if len(bytes(usual)) <= _LONGEST_SOCKET_PATH:
        yield usual
        return
    with tempfile.TemporaryDirectory(prefix="raptor-", dir="/tmp") as short:
        usual.symlink_to(Path(short, usual.name))
        try:
            yield usual.readlink()
        finally:
            usual.unlink(missing_ok=True)
