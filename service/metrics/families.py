"""The metrics' names, labels and meanings. docs/operations.md lists them for users."""

import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import psutil
from prometheus_client import generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)

from scheduler import Array
from service.metrics.counters import BUCKETS, REDIS, SECONDS, Counters
from service.metrics.estimates import FIGURES, EstimateMetrics
from service.metrics.networks import NetworkMetrics

Samples = Iterable[tuple[list[str], float]]

_REDIS_GAUGES = {
    "used_memory": ("redis_memory_bytes", "Memory that Redis uses."),
    "maxmemory": ("redis_memory_limit_bytes", "Redis's maxmemory; 0 means none."),
    "connected_slaves": ("redis_replicas", "Replicas that follow the primary."),
}


@dataclass
class _Collected:
    families: Iterable[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.families


def render(families: Iterable[Metric]) -> bytes:
    """Prometheus's text format."""
    return generate_latest(_Collected(families))


def of_networks(networks: Mapping[str, NetworkMetrics], now: float) -> Iterator[Metric]:
    """Which sensors are silent, and how stale the field is. Every replica gives the same."""
    each = networks.items()
    yield _gauge(
        "locations",
        "Locations, by their worst status in any quantity.",
        ["network", "status"],
        (([name, status], n) for name, found in each for status, n in found.statuses.items()),
    )
    yield _gauge(
        "location_unwell",
        "1 for each of a network's first silent, stuck, suspect or stale locations.",
        ["network", "location", "status", "quantity"],
        (([name, *which], 1) for name, found in each for which in found.unwell),
    )
    yield _gauge(
        "quantity_unwell",
        "At how many locations a quantity is unwell, where a network has several.",
        ["network", "quantity"],
        (([name, it], n) for name, found in each for it, n in found.unwell_by_quantity.items()),
    )
    yield _gauge(
        "mixed_series",
        "Locations that the network's page lists as perhaps holding more than one series.",
        ["network"],
        (([name], found.mixed_series) for name, found in each),
    )
    yield _gauge(
        "thresholds",
        "Quantities that have a threshold at any location.",
        ["network"],
        (([name], found.thresholds) for name, found in each),
    )
    yield _gauge(
        "reading_age_seconds",
        "Age of the enabled locations' last readings: the newest, the median and the oldest.",
        ["network", "of"],
        (
            ([name, which], max(now - time, 0.0))
            for name, found in each
            for which, time in found.reading_times.items()
        ),
    )
    yield _counter(
        "readings",
        "Readings sent, by what became of them.",
        ["network", "outcome"],
        (([name, outcome], n) for name, found in each for outcome, n in found.readings.items()),
    )
    yield _counter(
        "hand_outs",
        "Locations handed to gateways.",
        ["network"],
        (([name], found.hand_outs) for name, found in each),
    )
    yield _gauge(
        "history_bytes",
        "History kept in Redis.",
        ["network"],
        (([name], found.history_bytes) for name, found in each),
    )


def of_estimates(network: str, found: EstimateMetrics) -> Iterator[Metric]:
    """What one network's locations would read, and their chances of being beyond a threshold."""
    for column, (name, meaning) in FIGURES.items():
        samples = (([network, where, what], value) for where, what, value in found.samples[column])
        yield _gauge(name, meaning, ["network", "location", "quantity"], samples)
    yield _gauge(
        "estimates_unreported",
        "Estimates left out of this scrape.",
        ["network"],
        [([network], found.unreported)],
    )


def of_listing(networks: int, reported: int) -> Iterator[Metric]:
    """How much of the service a scrape shows."""
    yield _single("networks", "Networks in the store.", networks)
    yield _single("networks_unreported", "Networks left out of this scrape.", networks - reported)


def of_redis(infos: list[bytes] | None, risks: list[str]) -> Iterator[Metric]:
    """From each primary's INFO; None if Redis is away."""
    yield _single("redis_up", "Whether every Redis primary answered.", infos is not None)
    yield _gauge(
        "redis_risk",
        "1 for each way in which Redis could lose an acknowledged write.",
        ["risk"],
        (([risk], 1) for risk in risks),
    )
    for field, (name, meaning) in _REDIS_GAUGES.items():
        found = (re.search(rb"\n%b:(\d+)" % field.encode(), info) for info in infos or ())
        samples = (([str(place)], int(match[1])) for place, match in enumerate(found) if match)
        yield _gauge(name, meaning, ["primary"], samples)


def of_workers(counters: Counters) -> Iterator[Metric]:
    """Summed over the workers of this replica."""
    rows, gauges = counters.read()
    used = {route: rows[route] for route in counters.routes if rows[route].any()}
    yield _counter(
        "requests",
        "Requests answered.",
        ["route", "status"],
        (
            ([route, str(status)], row[status])
            for route, row in used.items()
            for status in np.flatnonzero(row).tolist()
            if status > SECONDS
        ),
    )
    yield _histogram(
        "request_seconds",
        "From a request's headers to the start of its reply.",
        ["route"],
        (([route], row) for route, row in used.items()),
    )
    yield _histogram(
        "redis_call_seconds", "Round trips to Redis, fsync included.", [], [([], rows[REDIS])]
    )
    yield _counter("redis_failures", "Round trips that failed.", [], [([], rows[REDIS][503])])

    alive, memory = [], 0
    for worker in gauges:
        with contextlib.suppress(psutil.Error):
            memory += psutil.Process(int(worker.pid)).memory_info().rss
            alive.append(worker)
    yield _single("workers", "Workers running.", len(alive))
    yield _counter("worker_starts", "Workers started.", [], [([], len(gauges))])
    yield _single("memory_bytes", "Resident memory of the workers.", memory)
    yield _single("connections", "Open connections.", sum(w.connections for w in alive))
    yield _single("requests_in_flight", "Requests under way.", sum(w.requests for w in alive))
    yield _single("body_bytes", "Request bodies held.", sum(w.body_bytes for w in alive))
    yield _single("networks_in_memory", "Mirrors held.", sum(w.networks for w in alive))


def _single(name: str, meaning: str, value: float) -> Metric:
    return _gauge(name, meaning, [], [([], value)])


def _gauge(name: str, meaning: str, labels: list[str], samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"raptor_{name}", meaning, labels=labels), samples)


def _counter(name: str, meaning: str, labels: list[str], samples: Samples) -> Metric:
    return _filled(CounterMetricFamily(f"raptor_{name}", meaning, labels=labels), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: Samples) -> Metric:
    for labels, value in samples:
        family.add_metric(labels, value)
    return family


def _histogram(
    name: str,
    meaning: str,
    labels: list[str],
    rows: Iterable[tuple[list[str], Array]],
) -> Metric:
    family = HistogramMetricFamily(f"raptor_{name}", meaning, labels=labels)
    for values, row in rows:
        buckets = zip([*map(str, BUCKETS), "+Inf"], row[:SECONDS].cumsum(), strict=True)
        family.add_metric(values, list(buckets), row[SECONDS])
    return family
