"""Keeps the built-in Redis off the end of its disk, since a write that fails there ends it."""

import contextlib
import logging
import os
import resource
import shutil
import time
from pathlib import Path

import redis

from service.redis import data_folder, failures

log = logging.getLogger(__name__)

# Twice the largest request. A small disk keeps an eighth free instead.
_MARGIN_BYTES = 32 * 2**20
# Handed back when the disk fills, so that deletions can be logged even if others took the margin.
_RESERVE_BYTES = 2**20
_SECONDS_FULL_AFTER_A_FAILED_WRITE = 5.0


class DiskGuard:
    """While the disk is nearly full, Redis is told that its memory is: it then refuses what adds
    data, and still serves reads and deletions.
    """

    def __init__(self, folder: Path) -> None:
        self.full = False
        self._folder = folder
        self._reserve = folder / "reserve"
        self._full_until = 0.0
        self._size_at_last_rewrite = 0

    @property
    def maxmemory(self) -> int:
        return failures.MAXMEMORY_OF_A_FULL_DISK if self.full else 0

    def note_failed_write(self) -> None:
        """A quota, or one huge write, can fail on a disk that seems to have room."""
        self._full_until = time.monotonic() + _SECONDS_FULL_AFTER_A_FAILED_WRITE

    def measure(self) -> None:
        """Bring `full` up to date."""
        size, free = self._space()
        margin = min(_MARGIN_BYTES, size // 8)
        was_full = self.full
        self.full = free < margin * (2 if was_full else 1) or time.monotonic() < self._full_until
        if self.full and not was_full:
            log.error("the disk of %s is full; writes get a 503 until it has room", self._folder)
        elif was_full and not self.full:
            log.info("the disk of %s has room again", self._folder)

        if self.full:
            self._reserve.unlink(missing_ok=True)
        elif not self._reserve.exists():
            with contextlib.suppress(OSError):
                # Random, since a file system may compress it.
                self._reserve.write_bytes(os.urandom(min(_RESERVE_BYTES, margin // 2)))

    def shrink_log(self, client: redis.Redis) -> None:
        """Deletions free no space until the log is rewritten, which takes room for a copy."""
        info = client.info()
        size = info["aof_current_size"]
        fits = info["used_memory_dataset"] < min(self._space()[1], size / 2)
        if fits and size != self._size_at_last_rewrite and not info["aof_rewrite_in_progress"]:
            self._size_at_last_rewrite = size
            client.bgrewriteaof()

    def _space(self) -> tuple[int, int]:
        """How far the log could grow from nothing, and from here."""
        size, _, free = shutil.disk_usage(self._folder)
        limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if limit == resource.RLIM_INFINITY:
            return size, free
        longest = max(data_folder.log_sizes(self._folder).values(), default=0)
        return min(size, limit), min(free, limit - longest)
