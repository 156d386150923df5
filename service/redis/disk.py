"""Stops the built-in Redis from filling its disk, because Redis exits when a write fails."""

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

# The space to keep free: twice the largest request, or an eighth of a small disk.
_MARGIN_BYTES = 32 * 2**20
# A file that is deleted when the disk fills. Even if another program has used up the margin, Redis
# then has room to log deletions.
_RESERVE_BYTES = 2**20
_SECONDS_FULL_AFTER_A_FAILED_WRITE = 5.0


class DiskGuard:
    """Gives Redis a tiny `maxmemory` while its disk is nearly full.

    Redis then refuses writes that add data, but still serves reads and deletions.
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
        """Treat the disk as full for a while, since a quota can fail writes despite free space."""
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
                # The bytes are random so that a compressing file system cannot shrink the file.
                self._reserve.write_bytes(os.urandom(min(_RESERVE_BYTES, margin // 2)))

    def shrink_log(self, client: redis.Redis) -> None:
        """Rewrite the log if there is room for the copy. Deletions free no space until then."""
        info = client.info()
        size = info["aof_current_size"]
        fits = info["used_memory_dataset"] < min(self._space()[1], size / 2)
        if fits and size != self._size_at_last_rewrite and not info["aof_rewrite_in_progress"]:
            self._size_at_last_rewrite = size
            client.bgrewriteaof()

    def _space(self) -> tuple[int, int]:
        """The total and the free bytes of the disk, within any limit on the size of a file."""
        size, _, free = shutil.disk_usage(self._folder)
        limit, _ = resource.getrlimit(resource.RLIMIT_FSIZE)
        if limit == resource.RLIM_INFINITY:
            return size, free
        longest = max(data_folder.log_sizes(self._folder).values(), default=0)
        return min(size, limit), min(free, limit - longest)
