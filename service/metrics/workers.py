"""Metrics that each worker process keeps: requests, calls to Redis, and load.

With several workers, `service/cli.py` turns on prometheus-client's multiprocess mode. Each worker
then writes to files in a shared folder, and the worker that answers a scrape adds them up.
"""

import contextlib
import os
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any

import psutil
from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    disable_created_metrics,
    multiprocess,
)

from service.redis import Link, Script, StoreUnavailable

# Multiprocess mode has no `_created` series. Drop them always, so that the same metrics appear with
# any number of workers.
disable_created_metrics()  # type: ignore[no-untyped-call]

_REGISTRY = CollectorRegistry()
_COUNTER: dict[str, Any] = {"namespace": "raptor", "registry": _REGISTRY}
_GAUGE: dict[str, Any] = _COUNTER | {"multiprocess_mode": "livesum"}
_HISTOGRAM: dict[str, Any] = _COUNTER | {
    "buckets": (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0)
}

_REQUESTS = Counter("requests", "Requests answered.", ["route", "status"], **_COUNTER)
_REQUEST_SECONDS = Histogram(
    "request_seconds",
    "Time from receiving a request to starting its reply.",
    ["route"],
    **_HISTOGRAM,
)
_REDIS_SECONDS = Histogram(
    "redis_call_seconds", "Duration of round trips to Redis, fsync included.", **_HISTOGRAM
)
_REDIS_FAILURES = Counter("redis_failures", "Round trips to Redis that failed.", **_COUNTER)
_STARTS = Counter("worker_starts", "Worker processes started, restarts included.", **_COUNTER)
_RUNNING = Gauge("workers", "Worker processes running.", **_GAUGE)
_MEMORY = Gauge("memory_bytes", "Resident memory of the worker processes.", **_GAUGE)
_CONNECTIONS = Gauge("connections", "Open client connections.", **_GAUGE)
_IN_FLIGHT = Gauge("requests_in_flight", "Requests received and not yet answered.", **_GAUGE)
_BODY_BYTES = Gauge("body_bytes", "Size of the request bodies held in memory.", **_GAUGE)
_NETWORKS = Gauge("networks_in_memory", "Networks loaded, summed over the workers.", **_GAUGE)


def count_request(route: str, status: int, seconds: float) -> None:
    """Records one answered request."""
    requests, durations = _series_of(route, status)
    requests.inc()
    durations.observe(seconds)


@cache
def _series_of(route: str, status: int) -> tuple[Counter, Histogram]:
    """The counter and histogram for a route and status. Cached, because `labels` is slow."""
    return _REQUESTS.labels(route, status), _REQUEST_SECONDS.labels(route)


def record_start() -> None:
    """Counts this worker as running and as started."""
    _RUNNING.set(1)
    _STARTS.inc()


def record_load(connections: int, requests: int, body_bytes: int, networks: int) -> None:
    """Sets this worker's gauges. Each worker calls it once a second."""
    _MEMORY.set(psutil.Process().memory_info().rss)
    _CONNECTIONS.set(connections)
    _IN_FLIGHT.set(requests)
    _BODY_BYTES.set(body_bytes)
    _NETWORKS.set(networks)


def collect() -> Iterable[Metric]:
    """The metrics summed over all workers. A dead worker still adds to counters, but not gauges."""
    if (folder := os.environ.get("PROMETHEUS_MULTIPROC_DIR")) is None:
        return _REGISTRY.collect()
    # uvicorn has no hook for a worker's exit, so remove dead workers' gauge files here.
    for file in Path(folder).glob("gauge_livesum_*.db"):
        if not psutil.pid_exists(pid := int(file.stem.rpartition("_")[2])):
            with contextlib.suppress(FileNotFoundError):  # another worker removed it first
                multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]
    return list(multiprocess.MultiProcessCollector(None).collect())  # type: ignore[no-untyped-call]


class TimedLink(Link):
    """A link to Redis that times its Lua calls. Every write and journal read is such a call."""

    async def run(
        self, script: Script, keys: Sequence[bytes | str], args: Sequence[Any], *, write: bool
    ) -> Any:
        started = perf_counter()
        try:
            return await super().run(script, keys, args, write=write)
        except StoreUnavailable:
            _REDIS_FAILURES.inc()
            raise
        finally:
            _REDIS_SECONDS.observe(perf_counter() - started)
