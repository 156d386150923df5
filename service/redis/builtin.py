"""The built-in Redis: a real, durable server on a private socket, which lives as long as we do."""

import contextlib
import fcntl
import logging
import mmap
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO
from urllib.parse import quote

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
    "loglevel": "warning",
    # Plain commands and no snapshots: Redis and Valkey cannot always read each other's.
    "aof-use-rdb-preamble": "no",
    "save": "",
}
# Standard input closes when the service ends, however it ends; the shell then stops the server.
_STOP_WHEN_INPUT_CLOSES = 'exec 3<&0; (read -r _ <&3; kill 0) & exec "$@"'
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
            # The server inherits this lock, so it is held for as long as any orphan lives.
            server_lock = stack.enter_context((folder / "server.lock").open("a"))
            _stop_orphan(folder, server_lock)
            socket_path = stack.enter_context(_socket_path(folder))
            server = _Server(find_server(), folder, socket_path, server_lock)
            stack.callback(server.stop)
            server.start()
        except OSError as error:
            raise LocalRedisError(
                f"cannot use the data folder {data_dir} ({error.strerror}); "
                "choose a folder that you can write to with --data-dir"
            ) from None
        yield f"unix://{quote(str(socket_path))}"


class _Server:
    def __init__(self, program: Path, folder: Path, socket_path: Path, lock: IO[str]) -> None:
        self._program = program
        self._folder = folder
        self._socket_path = socket_path
        self._lock = lock
        self._log_path = folder / "redis.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep_alive, name="redis-keeper", daemon=True)

    def start(self) -> None:
        process = self._spawn()
        give_up = time.monotonic() + _PATIENCE_SECONDS
        while (reply := _say(self._socket_path, b"PING")) != b"+PONG":
            if reply.startswith(b"-LOADING"):
                give_up = time.monotonic() + _PATIENCE_SECONDS
            if process.poll() is not None or time.monotonic() > give_up:
                raise LocalRedisError(
                    f"{self._program.name} did not start on {self._folder}. If a file there is "
                    "damaged, copy the folder before you repair it. The server said:\n"
                    + self._last_words()
                )
            time.sleep(_POLL_SECONDS)
        self._keeper.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._keeper.is_alive():
            self._keeper.join()
        self._end_process()

    def _spawn(self) -> subprocess.Popen[bytes]:
        _trim_unwritten_tail(self._folder)
        settings = {**_SETTINGS, "unixsocket": str(self._socket_path), "pidfile": "redis.pid"}
        options = [word for name, value in settings.items() for word in (f"--{name}", value)]
        with self._log_path.open("wb") as output:
            self._process = subprocess.Popen(
                ["/bin/sh", "-c", _STOP_WHEN_INPUT_CLOSES, "sh", self._program, *options],
                cwd=self._folder,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[self._lock.fileno()],
                # Out of Ctrl-C's reach: the service needs Redis until it has drained.
                start_new_session=True,
            )
        return self._process

    def _end_process(self) -> None:
        process, self._process = self._process, None
        if process is None:
            return
        process.terminate()
        try:
            process.communicate(timeout=_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)  # safe: every write is already on disk
            process.wait()

    def _keep_alive(self) -> None:
        pause = shortest = 0.1
        while not self._stopping.wait(pause):
            if self._process is not None and self._process.poll() is None:
                pause = shortest
                continue
            pause = min(2 * pause, 5.0)
            try:
                self._end_process()
                log.error("Redis stopped; starting it again. It said: %s", self._last_words())
                self._spawn()
            except OSError as error:
                log.error("Redis could not be started again: %s", error)

    def _last_words(self) -> str:
        return "\n".join(self._log_path.read_text(errors="replace").splitlines()[-4:])


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _say(socket_path: Path, command: bytes) -> bytes:
    """The first line of the server's reply; empty if there is no server."""
    with socket.socket(socket.AF_UNIX) as client, contextlib.suppress(OSError):
        client.settimeout(1.0)
        client.connect(str(socket_path))
        client.sendall(command + b"\r\n")
        return client.recv(256).strip()
    return b""


def _stop_orphan(folder: Path, server_lock: IO[str]) -> None:
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while not _try_lock(server_lock):
        if time.monotonic() > give_up:
            raise LocalRedisError(
                f"an earlier Redis still holds {folder} and will not stop; "
                f"end the process whose id is in {folder / 'redis.pid'}"
            )
        _say((folder / "redis.sock").resolve(), b"SHUTDOWN")
        time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def _socket_path(folder: Path) -> Iterator[Path]:
    """`redis.sock` in the folder; where that is too long for a socket, it links to a short path."""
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


def _trim_unwritten_tail(folder: Path) -> None:
    """Drop the zeros that a power cut can leave where the last, unacknowledged write was going.

    Redis mends a log that is cut short, but refuses one that ends in zeros.
    """
    for path in folder.glob("appendonlydir/*.incr.aof"):
        if size := path.stat().st_size:
            with path.open("r+b") as file:
                with mmap.mmap(file.fileno(), 0) as content:
                    if content[-1] != 0:
                        continue
                    size = content.rfind(b"\n") + 1
                file.truncate(size)
