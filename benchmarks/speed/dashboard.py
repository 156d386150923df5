"""What one refresh of the dashboard costs as a network grows."""

import time

import numpy as np

from benchmarks.harness import Options, benchmark
from benchmarks.speed.servers import Servers, start_servers
from tests.support.api import Api, reading

REFRESH = ["/networks/{}", "/dashboard/summary?network={}"]
EXTRAS = ["/dashboard/surface?network={}", "/dashboard/shifts?network={}"]
"""The page asks for these less often, and does not wait for them."""
CYCLES, CYCLE_SECONDS = 25, 600


@benchmark
def dashboard(options: Options):
    yield "locations", "a refresh, ms", "kB", "the map and the shifts, ms", "kB"
    with start_servers(options) as servers:
        for size in (25,) if options.quick else (25, 1000, 10_000):
            network = _network(servers, size)
            cells = []
            for urls in REFRESH, EXTRAS:
                spent, received = min(_refresh(network, urls) for _ in range(9))
                cells += f"{1000 * spent:.0f}", f"{received / 1000:.0f}"
            yield f"{size:,}", *cells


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


def _refresh(network: Api, urls: list[str]) -> tuple[float, int]:
    """Seconds and bytes. A reading comes first, so that no earlier estimates can be reused."""
    network.report(reading(0, 0.0, time.time()))
    start = time.perf_counter()
    replies = [network.client.get(url.format(network.name)).raise_for_status() for url in urls]
    return time.perf_counter() - start, sum(len(reply.content) for reply in replies)
