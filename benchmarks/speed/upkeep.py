"""What exports, backups and Prometheus scrapes cost the service, in its own CPU time."""

from collections.abc import Callable
from functools import partial

import httpx
import numpy as np

from benchmarks.harness import Options, benchmark
from benchmarks.speed.clocks import cpu_clock
from benchmarks.speed.servers import Servers, start_servers
from tests.support.api import Api


def _row(servers: Servers, label: str, request: Callable[[], httpx.Response], repeats: int = 1):
    before = cpu_clock(servers.service.pid)
    sizes = [len(request().raise_for_status().content) for _ in range(repeats)]
    spent = (cpu_clock(servers.service.pid) - before) / repeats
    return label, f"{1000 * spent:,.0f}", f"{sizes[0] / 1000:,.0f}"


@benchmark
def exports(options: Options):
    yield "a million rows of CSV from", "CPU, ms", "reply, kB"
    steps = 100 if options.quick else 10_000
    with start_servers(options) as servers:
        _report_waves(Api(servers.client, "all"), steps, stride=1)
        _report_waves(Api(servers.client, "tenth"), steps, stride=10)
        servers.get("/estimates", network="tenth")  # The model learns before the clock starts.
        export = partial(servers.get, format="csv", until=60 * (steps - 1))
        yield _row(servers, "`/observations`", lambda: export("/observations", network="all"))
        yield _row(servers, "`/series`", lambda: export("/series", network="tenth", every=60))


def _report_waves(api: Api, steps: int, stride: int) -> None:
    """At each step, report one in `stride` of 100 locations, which all follow a noisy sine."""
    noise = np.random.default_rng(0).normal(20, 0.2, (steps, 100))
    values = (noise + np.sin(np.arange(steps) / 50)[:, None]).tolist()
    readings = [
        {"location": column, "value": values[step][column], "time": 60 * step}
        for step in range(steps)
        for column in range(step % stride, 100, stride)
    ]
    for first in range(0, len(readings), 50_000):
        api.report(readings[first : first + 50_000])


@benchmark
def upkeep(options: Options):
    yield "request", "CPU, ms", "reply, kB"
    locations, networks = (500, 20) if options.quick else (100_000, 10_000)
    reading = {"location": "n0", "value": 20}
    with start_servers(options) as servers:
        large = Api(servers.client, servers.network("large", locations, steps=4))

        def scrape(**query: str) -> httpx.Response:
            large.report(reading)  # A write keeps this scrape from reusing the last one's figures.
            return servers.get("/metrics", **query)

        back_up = partial(large.request, "GET", "/backup")
        restore = partial(large.request, "PUT", "/backup", content=back_up().content, replace=True)
        scrape_large = partial(scrape, network="large")
        scrape_large()  # A warm-up.
        yield _row(servers, f"scrape, {locations:,} locations", scrape_large, repeats=20)
        yield _row(servers, f"backup, {locations:,} locations", back_up, repeats=2)
        yield _row(servers, f"restore, {locations:,} locations", restore, repeats=2)
        servers.small_networks(networks)
        scrape()
        yield _row(servers, f"scrape, {networks:,} networks", scrape, repeats=20)
