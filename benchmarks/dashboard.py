"""Times one refresh of the dashboard against fetching every location and estimate.

python -m benchmarks.dashboard [--quick]
"""

import argparse
import time

import httpx
import numpy as np

from replay.networks.temporary import temporary_service

REFRESH = [
    "/networks/{}",
    "/dashboard/summary?network={}",
    "/dashboard/location?network={}&location=0",
]
WHOLE_TABLES = ["/locations?network={}", "/estimates?network={}"]
CYCLE_SECONDS = 600


def report(client: httpx.Client, network: str, values: list[float], at: float) -> None:
    readings = [{"location": n, "value": value, "time": at} for n, value in enumerate(values)]
    client.post(f"/observations?network={network}", json=readings).raise_for_status()


def fill(client: httpx.Client, network: str, size: int, cycles: int) -> None:
    """Locations with positions, each read once a cycle until now."""
    draw = np.random.default_rng(0)
    places = [{"location": n, "lat": draw.random(), "lon": draw.random()} for n in range(size)]
    client.put(f"/locations?network={network}", json=places).raise_for_status()
    now = time.time()
    for cycle, values in enumerate(draw.normal(size=(cycles, size)).cumsum(axis=0).tolist()):
        report(client, network, values, now - (cycles - cycle) * CYCLE_SECONDS)
    client.get(f"/estimates?network={network}").raise_for_status()


def cost(client: httpx.Client, network: str, urls: list[str], repeats: int) -> tuple[float, int]:
    """The least seconds and the bytes. No try can reuse the estimates of the one before."""
    seconds = []
    for _ in range(repeats):
        report(client, network, [0.0], time.time())
        start = time.perf_counter()
        replies = [client.get(url.format(network)).raise_for_status() for url in urls]
        seconds.append(time.perf_counter() - start)
    return min(seconds), sum(len(reply.content) for reply in replies)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="smaller networks, for CI")
    quick = parser.parse_args().quick
    repeats = 1 if quick else 9
    print("| locations | refresh, ms | kB | whole tables, ms | kB | time ratio |")
    print("|---|---|---|---|---|---|")
    with temporary_service() as service:
        client = service.http
        client.timeout = httpx.Timeout(600)
        for size in (25, 1000) if quick else (25, 1000, 10_000):
            network = f"size-{size}"
            fill(client, network, size, cycles=3 if quick else 25)
            ours, our_bytes = cost(client, network, REFRESH, repeats)
            whole, whole_bytes = cost(client, network, WHOLE_TABLES, repeats)
            print(
                f"| {size:,} | {1000 * ours:.0f} | {our_bytes / 1000:.0f} "
                f"| {1000 * whole:.0f} | {whole_bytes / 1000:,.0f} | {ours / whole:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
