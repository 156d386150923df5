"""A temporary service, which the replay starts for itself and removes when it ends."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from replay.errors import ReplayError
from replay.interrupts import uninterrupted
from replay.networks.remote import ReplayClient, as_replay_errors

# This is long because the first start on a machine without Redis has to install it.
START_SECONDS = 180.0
STOP_SECONDS = 30.0


@contextmanager
def temporary_service() -> Iterator[ReplayClient]:
    """Start a service with its own Redis in a temporary folder, and yield a client of it."""
    port, key = _free_port(), secrets.token_urlsafe(32)
    # Drop the user's settings: RAPTOR_REDIS_URL would send the replay's data to their live Redis.
    environment = {
        name: value for name, value in os.environ.items() if not name.upper().startswith("RAPTOR_")
    }
    # Without -P, Python would import a folder named `service` from the user's directory.
    command = [sys.executable, "-P", "-m", "service", "--port", str(port), "--data-dir"]
    cleanup = ExitStack()
    try:
        with uninterrupted:
            folder = Path(tempfile.mkdtemp(prefix="raptor-replay-"))
            cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
            log = folder / "service.log"
            with log.open("wb") as output:
                process = subprocess.Popen(
                    [*command, str(folder / "data")],
                    env={**environment, "RAPTOR_API_KEY": key},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                )
            cleanup.callback(_stop, process)
        client = ReplayClient(f"http://127.0.0.1:{port}", key=key)
        client.is_temporary = True
        with client, as_replay_errors():
            _wait_until_ready(client, process, log)
            yield client
    finally:
        with uninterrupted:
            cleanup.close()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _wait_until_ready(client: ReplayClient, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if client.http.get("/readyz", timeout=2).is_success:
                return
        time.sleep(0.05)
    log_end = "\n".join(log.read_text(errors="replace").splitlines()[-10:])
    raise ReplayError(
        f"the temporary service did not start (--in-process avoids it). Its log ends:\n{log_end}"
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
