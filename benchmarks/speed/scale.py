"""Large networks and many networks: cold starts, memory, and the delays that they cause others."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.harness import Options, benchmark
from benchmarks.speed import wrk
from benchmarks.speed.clocks import seconds
from benchmarks.speed.servers import start_servers
from benchmarks.speed.traffic import previews, readings
from service import limits
from tests.support.api import Api
from tests.support.full_history import resident_mib
from tests.support.service import Service

SMALL, LARGE = 12, 100_000


@benchmark
def cold_start(options: Options):
    yield "locations", "first schedule, ms", "worker's bytes a location"
    sizes = (200,) if options.quick else (SMALL, 1000, LARGE)
    with start_servers(options) as servers:
        for size in sizes:
            name = servers.network(f"size-{size}", size, steps=max(8, sizes[-1] // size))
            with (
                Service(servers.folder, redis_url=servers.redis_url) as cold,
                cold.client() as client,
            ):
                Api(client).request("GET", "/schedule")  # A warm-up, on no network.
                before = resident_mib(cold)
                first = seconds(partial(Api(client, name).ask, preview=True))
                held = (resident_mib(cold) - before) * limits.MIB
            memory = f"{held / size:,.0f}" if size == LARGE else "too few to tell"
            yield f"{size:,}", f"{1000 * first:,.0f}", memory


@benchmark
def neighbours(options: Options):
    size = 200 if options.quick else LARGE
    yield "while a large network is busy with", "p99, ms", "worst, ms"
    with start_servers(options) as servers, ThreadPoolExecutor(1) as pool:
        large = Api(servers.client, servers.network("large", size))
        field = Api(servers.client, servers.network("field", size // 10, policy="evar-field"))
        probe = previews(servers.network("small", SMALL))
        batch = json.dumps(readings(size, min(size, limits.READINGS_PER_REQUEST)))

        def field_round() -> None:
            field.report([{"location": location, "value": 20} for location in field.ask()])
            servers.get("/estimates", network=field.name)

        for label, job in {
            "nothing": partial(time.sleep, 0.1),
            "batches of 50,000 readings": lambda: large.report(None, content=batch),
            "CSV exports": partial(servers.get, "/observations", network="large", format="csv"),
            "`GET /locations`": partial(servers.get, "/locations", network="large"),
            "`evar-field` rounds and estimates‡": field_round,
        }.items():
            duration = 1 if options.quick else 8
            probing = pool.submit(wrk.send, servers.service.url, probe, duration, 1, pause_ms=2)
            while not probing.done():
                job()
            delays = probing.result()
            yield label, f"{1000 * delays.p99:.1f}", f"{1000 * delays.worst:.0f}"


@benchmark
def many_networks(options: Options):
    yield "networks", "requests a second", "× the rate on 32 networks", "worker's bytes a location"
    count, duration = (100, 1) if options.quick else (10_000, 4)
    with start_servers(options) as servers:
        before = resident_mib(servers.service)
        writes = servers.small_networks(count)
        held = (resident_mib(servers.service) - before) * limits.MIB / count / SMALL
        url = servers.service.url
        many, few = (wrk.send(url, each, duration, 32).rate for each in (writes, writes[:32]))
    yield f"{count:,}", f"{many:,.0f}", f"{many / few:.2f}", f"{held:,.0f}"
