"""Ten million readings through one service: memory must level off, there and in Redis.

Gateways ask and report in turn, with fresh idempotency keys, some late, empty and unusable
readings, and an operator who looks on. The run fails if a reading is lost or memory keeps rising.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import msgspec
import numpy as np
import psutil
import redis

from service.limits import MIB
from service.redis.builtin import local_redis
from tests.support.api import Api
from tests.support.service import Service

LOCATIONS, K, GATEWAYS = 1_000, 250, 4
SAMPLES = 100
START = 1_600_000_000
MOST_GROWTH = 1.10


def report_round(api: Api, step: int, chance: np.random.Generator) -> int:
    """One gateway's round. Returns how many readings it sent."""
    at = START + 15 * step
    names = api.ask(at=at, k=K, gateway=f"gateway-{step % GATEWAYS}")
    places = np.array(names, float)
    values = 20 + 3 * np.sin(at / 9_000 + places / 200) + chance.normal(0, 0.2, len(names))
    readings = [
        {"location": name, "value": value, "time": at}
        for name, value in zip(names, values.round(2).tolist(), strict=True)
    ]
    if step % 10 == 0:
        readings[0]["value"], readings[1]["value"], readings[2]["time"] = None, "error", at - 9_001
    body, headers = msgspec.json.encode(readings), {"Idempotency-Key": str(step)}
    api.request("POST", "/observations", content=body, headers=headers).raise_for_status()
    return len(readings)


def look_on(api: Api, step: int, with_estimates: bool) -> None:
    at = START + 15 * step
    api.get("/locations", at=at)
    api.get("/observations", since=at - 600)
    api.client.get("/metrics").raise_for_status()
    if with_estimates:
        api.get("/estimates", at=at)


def soak(folder: Path, readings: int, settings: dict[str, float]) -> list[list[float]]:
    """Readings sent, and MiB of the service, of Redis's data and of its process, at each sample."""
    with (
        local_redis(folder) as url,
        Service(folder, redis_url=url, **settings) as service,
        service.client(timeout=600) as client,
        redis.from_url(url) as server,
    ):
        api, chance, worker = Api(client), np.random.default_rng(0), psutil.Process(service.pid)
        api.put(list(range(LOCATIONS)))
        samples: list[list[float]] = []
        sent = step = 0
        for sample in range(1, SAMPLES + 1):
            while sent < readings * sample / SAMPLES:
                sent += report_round(api, step := step + 1, chance)
            look_on(api, step, with_estimates=sample % 10 == 1)
            info = server.info("memory")
            sizes = worker.memory_info().rss, info["used_memory"], info["used_memory_rss"]
            samples.append([sent, *(size / MIB for size in sizes)])
            if sample % 10 == 0:
                cells = (f"{size:.1f}" for size in samples[-1][1:])
                print(f"| {sent:,} | {' | '.join(cells)} |", flush=True)
        if (counted := sum(api.inspect()["readings"].values())) != sent:
            sys.exit(f"{sent:,} readings were sent, but the service counts {counted:,}")
        disk = sum(file.stat().st_size for file in folder.rglob("*.aof")) / MIB
        print(f"\nAll {sent:,} readings are accounted for. Redis's files take {disk:.0f} MiB.")
        return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="300,000 readings, 1 MiB of history")
    quick = parser.parse_args().quick
    readings, settings = (300_000, {"history_mib": 1.0}) if quick else (10_000_000, {})

    print("| readings | service, MiB | Redis's data, MiB | Redis's process, MiB |")
    print("|--:|--:|--:|--:|")
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        samples = soak(Path(folder), readings, settings)
    # History reaches its bound a third of the way in.
    earlier, later = samples[SAMPLES * 4 // 10 : SAMPLES * 6 // 10], samples[SAMPLES * 8 // 10 :]
    growth = {
        name: median(row[place] for row in later) / median(row[place] for row in earlier)
        for place, name in enumerate(["service", "Redis's data", "Redis's process"], 1)
    }
    ratios = ", ".join(f"{name} {ratio:.2f}" for name, ratio in growth.items())
    print(f"Last fifth over middle fifth: {ratios}. It took {time.monotonic() - started:.0f} s.")
    # A short run has too few checkpoints to average over, and too few keys to fill their store.
    if max(growth.values()) > (1.5 if quick else MOST_GROWTH):
        sys.exit("memory kept rising")


if __name__ == "__main__":
    main()
