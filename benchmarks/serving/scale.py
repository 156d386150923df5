"""What grows with a network: cold starts, exports, memory, and the stalls that others feel."""

import json
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from benchmarks.serving import load
from benchmarks.serving.bench import Bench, gets, readings, table
from service import limits
from tests.support.service import Service

SMALL = 12


def run(bench: Bench, sizes: list[int], networks: int) -> None:
    _by_size(bench, sizes)
    _stalls(bench, sizes[-1])
    _many_networks(bench, networks)


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _resident_bytes(service: Service) -> int:
    return 1024 * int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(service.pid)]))


def _export(client, network: str) -> int:
    query = {"network": network, "format": "csv"}
    with client.stream("GET", "/observations", params=query) as reply:
        return sum(piece.count(b"\n") for piece in reply.raise_for_status().iter_bytes()) - 1


def _by_size(bench: Bench, sizes: list[int]) -> None:
    rows = []
    for size in sizes:
        steps = max(8, sizes[-1] // size)
        name = bench.network(f"cold{size}", size, steps=steps)
        with Service(bench.folder, redis_url=bench.redis_url) as cold, cold.client() as client:

            def preview(client=client, name=name):
                client.get(
                    "/schedule", params={"network": name, "preview": True}
                ).raise_for_status()

            client.get("/schedule", params={"network": "unknown"})
            before = _resident_bytes(cold)
            first = _seconds(preview)
            held = _resident_bytes(cold) - before
            exported = _seconds(lambda client=client, name=name: _export(client, name))
        memory = f"{held / size:,.0f}" if size >= 10_000 else "too small to tell"
        rows.append(
            [f"{size:,}", f"{1000 * first:,.0f}", f"{size * steps / exported:,.0f}", memory]
        )
    header = ["N", "first schedule on a cold worker, ms", "CSV export, readings/s"]
    table("By size", [*header, "worker's bytes a location"], rows)


def _stalls(bench: Bench, size: int) -> None:
    client, large = bench.client, f"cold{size}"
    field = bench.network("stall-field", min(size, 10_000), policy="evar-field")
    probe = gets(f"/schedule?network={bench.network('bystander', SMALL)}&preview=true")
    huge = json.dumps(readings(size, limits.READINGS_PER_REQUEST))

    def get(path: str, **query) -> None:
        client.get(path, params=query).raise_for_status()

    def poll_field() -> None:
        plan = client.get("/schedule", params={"network": field}).raise_for_status().json()
        answers = [{"location": pick["location"], "value": 20} for pick in plan["locations"]]
        client.post("/observations", params={"network": field}, json=answers).raise_for_status()
        get("/estimates", network=field)

    jobs: dict[str, Callable[[], object]] = {
        "nothing": lambda: time.sleep(0.1),
        "batches of 50,000, with their checkpoints": lambda: client.post(
            "/observations", params={"network": large}, content=huge
        ).raise_for_status(),
        "CSV exports": lambda: _export(client, large),
        "`GET /locations`": lambda: get("/locations", network=large),
        "`evar-field` rounds and estimates, N = 10,000": poll_field,
    }
    rows = []
    with ThreadPoolExecutor(1) as pool:
        for label, job in jobs.items():
            probing = pool.submit(load.send, bench.service.url, probe, 4 * bench.seconds, 1, 2)
            while not probing.done():
                job()
            felt = probing.result()
            rows.append([label, f"{1000 * felt.p99:.1f}", f"{1000 * felt.worst:.0f}"])
    header = [f"while a network of {size:,} does", "p99, ms", "worst, ms"]
    table("A small network's previews", header, rows)


def _many_networks(bench: Bench, count: int) -> None:
    def spread(names: list[str]) -> list[load.Request]:
        body = json.dumps(readings(SMALL, SMALL)).encode()
        return [("POST", f"/observations?network={name}", body) for name in names]

    names = [f"many{number}" for number in range(count)]
    with Service(bench.folder, redis_url=bench.redis_url) as service, service.client() as client:
        before = _resident_bytes(service)
        while len(client.get("/networks").json()["networks"]) < count:
            load.send(service.url, spread(names), 5 * bench.seconds, 32)
        held = (_resident_bytes(service) - before) / count
        many, few = (
            load.send(service.url, spread(each), 2 * bench.seconds, 32).rate
            for each in (names, names[:32])
        )
    header = [
        "networks of 12",
        "requests/s",
        "× the rate on 32 networks",
        "worker's bytes a location",
    ]
    row = [f"{count:,}", f"{many:,.0f}", f"{many / few:.2f}", f"{held / SMALL:,.0f}"]
    table("Many small networks, 12 readings a request", header, [row])
