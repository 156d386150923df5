"""What one refresh of the dashboard costs as a network grows."""

import time

import numpy as np

from benchmarks.harness import Options, benchmark
from benchmarks.speed.servers import Servers, start_servers
from tests.support.api import Api, reading

REFRESH = [
    "/networks/{}",
    "/dashboard/summary?network={}",
]
CYCLES, CYCLE_SECONDS = 25, 600


@benchmark
def dashboard(options: Options):
    yield "locations", "a refresh, ms", "kB"
    with start_servers(options) as servers:
        for size in (25,) if options.quick else (25, 1000, 10_000):
            network = _network(servers, size)
            spent, received = min(_refresh(network) for _ in range(9))
            yield f"{size:,}", f"{1000 * spent:.0f}", f"{received / 1000:.0f}"


def _network(servers: Servers, size: int) -> Api:
    """Locations with positions, which have each been read once a cycle until now."""
    draw, network = np.random.default_rng(0), Api(servers.client)
    network.put([{"location": n, "lat": draw.random(), "lon": draw.random()} for n in range(size)])
    now = time.time()
    for cycle, values in enumerate(draw.normal(size=(CYCLES, size)).cumsum(axis=0).tolist()):
        at = now - (CYCLES - cycle) * CYCLE_SECONDS
        network.report([reading(n, value, at) for n, value in enumerate(values)])
    network.estimates()
    return network


def _refresh(network: Api) -> tuple[float, int]:
    """Seconds and bytes. A reading comes first, so that no earlier estimates can be reused."""
    network.report(reading(0, 0.0, time.time()))
    start = time.perf_counter()
    replies = [network.client.get(url.format(network.name)).raise_for_status() for url in REFRESH]
    return time.perf_counter() - start, sum(len(reply.content) for reply in replies)
