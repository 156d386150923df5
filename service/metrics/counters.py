"""Counts that every worker of a service adds to, and any one of them can report.

Each worker writes an array of its own, mapped from a file in a folder that they share. A count is
then a few additions with no lock; prometheus-client's multi-process mode takes several times as
long. A dead worker's file stays, so that no counter falls.
"""

import mmap
import os
import tempfile
from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from scheduler import Array
from service.redis import Link, Script, StoreUnavailable

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
SECONDS = len(BUCKETS) + 1
"""A row holds a count for each bucket, then the sum of seconds, then a count at each status."""
REDIS = "redis"
_GAUGES = "gauges"
_WIDTH = 600


class Gauges(NamedTuple):
    """A worker's present state."""

    pid: float
    connections: float
    requests: float
    body_bytes: float
    networks: float


class Counters:
    """A row for each route, one for calls to Redis, and one of gauges."""

    def __init__(self, routes: Sequence[str], folder: Path | None) -> None:
        self.routes = routes
        self._names = [*routes, REDIS, _GAUGES]
        self._folder = folder
        size = len(self._names) * _WIDTH * 8
        self._memory: bytearray | mmap.mmap = bytearray(size)
        if folder is not None:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(self._memory)
                file.flush()
                self._memory = mmap.mmap(file.fileno(), size)
        cells = memoryview(self._memory).cast("d")
        self._rows = {
            name: cells[place * _WIDTH : (place + 1) * _WIDTH]
            for place, name in enumerate(self._names)
        }

    def count(self, name: str, status: int, seconds: float) -> None:
        """Notes one request, or one call to Redis."""
        row = self._rows[name]
        row[bisect_left(BUCKETS, seconds)] += 1
        row[SECONDS] += seconds
        row[status] += 1

    def set_gauges(self, connections: int, requests: int, body_bytes: int, networks: int) -> None:
        """Notes this worker's present state."""
        for place, value in enumerate((os.getpid(), connections, requests, body_bytes, networks)):
            self._rows[_GAUGES][place] = value

    def read(self) -> tuple[dict[str, Array], list[Gauges]]:
        """Each row summed over all workers there have been, and each one's last gauges."""
        files = [bytes(self._memory)]
        if self._folder is not None:
            files = [path.read_bytes() for path in self._folder.iterdir()]
        whole = b"".join(file for file in files if len(file) == len(self._memory))
        tables = np.frombuffer(whole).reshape(-1, len(self._names), _WIDTH)
        gauges = [Gauges(*row) for row in tables[:, -1, : len(Gauges._fields)].tolist() if row[0]]
        return dict(zip(self._names, tables.sum(axis=0), strict=True)), gauges


class TimedLink(Link):
    """Counts and times the scripts that it runs, which carry every write and catch-up."""

    def __init__(self, url: str, counters: Counters, **options: Any) -> None:
        super().__init__(url, **options)
        self._counters = counters

    async def run(
        self, script: Script, keys: Sequence[bytes | str], args: Sequence[Any], *, write: bool
    ) -> Any:
        started, status = perf_counter(), 200
        try:
            return await super().run(script, keys, args, write=write)
        except StoreUnavailable:
            status = 503
            raise
        finally:
            self._counters.count(REDIS, status, perf_counter() - started)
