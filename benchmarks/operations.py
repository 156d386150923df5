"""What running the service costs: a key on each request, scrapes, backups and exports.

Costs are the service's own CPU time, so other work on the machine moves them little.
"""

import argparse
import asyncio
import math
import random
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import httpx
import psutil

from benchmarks.serving.bench import table, warm_up
from service.redis.builtin import local_redis
from tests.support.service import Service

API_KEY = "the-benchmarks-own-key"
CONNECTIONS = 32
READING = b'{"location": "dock", "value": 1}'


def cpu_seconds(service: Service, work: Callable[[], object], times: int = 1) -> float:
    process = psutil.Process(service.pid)
    before = sum(process.cpu_times()[:2])
    for _ in range(times):
        work()
    return (sum(process.cpu_times()[:2]) - before) / times


def report(service: Service, key: str, networks: list[str]) -> None:
    """Posts a reading to each network, as fast as replies come."""
    left = iter(networks)

    async def gateway() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", service.port)
        for network in left:
            writer.write(
                f"POST /observations?network={network} HTTP/1.1\r\nHost: localhost\r\n"
                f"Authorization: Bearer {key}\r\nContent-Length: {len(READING)}\r\n\r\n".encode()
                + READING
            )
            if not (reply := await reader.readuntil(b"}")).startswith(b"HTTP/1.1 200"):
                raise RuntimeError(reply)
        writer.close()

    async def gateways() -> None:
        await asyncio.gather(*(gateway() for _ in range(CONNECTIONS)))

    asyncio.run(gateways())


def keys(keyless: Service, keyed: Service, client: httpx.Client, requests: int) -> None:
    own = client.post("/keys", json={"network": "b", "role": "gateway"}).json()["key"]
    cases = {
        "none": lambda: cpu_seconds(keyless, lambda: report(keyless, "", ["a"] * requests)),
        "the operator's": lambda: cpu_seconds(
            keyed, lambda: report(keyed, API_KEY, ["b"] * requests)
        ),
        "a network's": lambda: cpu_seconds(keyed, lambda: report(keyed, own, ["b"] * requests)),
    }
    runs = [[measure() for measure in cases.values()] for _ in range(5)]
    costs = [median(column) for column in zip(*runs, strict=True)]
    rows = [
        [name, f"{cost / requests * 1e6:.0f}", f"{cost / costs[0]:.2f}"]
        for name, cost in zip(cases, costs, strict=True)
    ]
    table("One reading a request", ["key", "CPU, µs", "against none"], rows)


def upkeep(service: Service, client: httpx.Client, locations: int, networks: int) -> None:
    def row(name: str, request: Callable[[], httpx.Response], times: int) -> list[str]:
        size = len(request().raise_for_status().content)
        return [name, f"{cpu_seconds(service, request, times) * 1e3:.0f}", f"{size / 1000:,.0f}"]

    def scrape_after_a_write(**query: str) -> httpx.Response:
        client.post("/observations?network=large", content=READING).raise_for_status()
        return client.get("/metrics", params=query)

    warm_up(client, "large", locations, steps=4)
    file = client.get("/backup?network=large").content
    large = f"{locations:,} locations"
    rows = [
        row(f"scrape, {large}", lambda: scrape_after_a_write(network="large"), 20),
        row(f"backup, {large}", lambda: client.get("/backup?network=large"), 2),
        row(f"restore, {large}", lambda: client.put("/backup?replace=true", content=file), 2),
    ]
    report(service, API_KEY, [f"n{number}" for number in range(networks)])
    rows.append(row(f"scrape, {networks:,} networks", scrape_after_a_write, 20))
    table("Scrapes and backups", ["request", "CPU, ms", "reply, kB"], rows)


def exports(service: Service, client: httpx.Client, steps: int) -> None:
    """The series is of a network in which a tenth of the locations were read at each step."""

    def fill(network: str, every: int) -> None:
        draw = random.Random(0)
        readings = [
            {"location": n, "value": math.sin(step / 50) + draw.gauss(20, 0.2), "time": 60 * step}
            for step in range(steps)
            for n in range(step % every, 100, every)
        ]
        for first in range(0, len(readings), 50_000):
            batch = readings[first : first + 50_000]
            client.post("/observations", params={"network": network}, json=batch).raise_for_status()

    def cost(path: str, **query: object) -> float:
        query |= {"format": "csv", "until": 60 * (steps - 1)}
        return cpu_seconds(service, lambda: client.get(path, params=query).raise_for_status())

    fill("all", 1)
    fill("tenth", 10)
    client.get("/estimates?network=tenth").raise_for_status()
    export = cost("/observations", network="all")
    series = cost("/series", network="tenth", every=60)
    rows = [["`/observations`", f"{export:.1f}"], ["`/series`", f"{series:.1f}"]]
    table("Exports of 100 locations", [f"CSV of {100 * steps:,} rows", "CPU, s"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a short run, to show that it works")
    quick = parser.parse_args().quick
    with (
        tempfile.TemporaryDirectory() as folder,
        local_redis(Path(folder)) as url,
        Service(Path(folder), redis_url=url) as keyless,
        Service(Path(folder), redis_url=url, api_key=API_KEY) as keyed,
        keyed.client(headers={"Authorization": f"Bearer {API_KEY}"}, timeout=600) as client,
    ):
        keys(keyless, keyed, client, 300 if quick else 10_000)
        exports(keyed, client, 200 if quick else 10_000)
        upkeep(keyed, client, *((2_000, 200) if quick else (100_000, 10_000)))


if __name__ == "__main__":
    main()
