"""Finds a Redis or Valkey program to run, and installs Valkey, without root, if there is none."""

import asyncio
import fcntl
import logging
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from platformdirs import user_cache_path

log = logging.getLogger(__name__)

# Older servers cannot read a multi-part AOF, and would open our data folder as if it were empty.
_OLDEST_MAJOR_VERSION = 7
_INSTALL_SECONDS = 600


class LocalRedisError(Exception):
    """The built-in Redis cannot start. The message says why, and how to fix it."""


def find_server() -> Path:
    """A recent enough server on PATH, or else our own copy of Valkey."""
    for name in ("valkey-server", "redis-server"):
        found = shutil.which(name)
        if found and _is_usable(Path(found)):
            return Path(found).absolute()

    try:
        return _own_copy(user_cache_path("evar-raptor").absolute())
    except (OSError, subprocess.SubprocessError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()
        raise LocalRedisError(
            f"no Redis or Valkey {_OLDEST_MAJOR_VERSION} or later is on PATH, and Valkey could not "
            f"be installed from conda-forge ({said or error}); install valkey-server or "
            "redis-server with your package manager, or pass --redis-url"
        ) from None


def _is_usable(program: Path) -> bool:
    try:
        banner = subprocess.run([program, "--version"], capture_output=True, timeout=30).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    version = re.search(rb"v=(\d+)\.", banner)
    return version is not None and int(version[1]) >= _OLDEST_MAJOR_VERSION


def _own_copy(cache: Path) -> Path:
    prefix = cache / "valkey"
    program = prefix / "bin" / "valkey-server"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _is_usable(program):
            log.warning("No Redis on PATH; installing Valkey from conda-forge, once, in %s", prefix)
            shutil.rmtree(prefix, ignore_errors=True)
            # The installer runs in a separate process, so that its threads and memory are freed
            # afterwards.
            subprocess.run(
                [sys.executable, "-P", __file__, prefix],
                check=True,
                capture_output=True,
                timeout=_INSTALL_SECONDS,
            )
    return program


async def _install(prefix: str) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"], ["valkey-server >=8"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, prefix, show_progress=False)
    # Rattler's threads now and then crash Python's shutdown, which would pass for a failed install.
    os._exit(0)


if __name__ == "__main__":
    try:
        asyncio.run(_install(sys.argv[1]))
    except Exception as failure:
        sys.exit(str(failure).partition("\n")[0])
