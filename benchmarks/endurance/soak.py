"""Sends ten million readings through one service, and fails if any is lost or memory keeps rising.

Gateways ask and report in turn, each time with a new idempotency key. A few readings are late,
empty or unusable. Now and then an operator reads the network's tables and metrics.
"""

from collections.abc import Iterator

import msgspec
import numpy as np
import redis

from benchmarks.harness import BenchmarkError, Options, benchmark
from benchmarks.speed.servers import Servers, start_servers
from service.limits import MIB
from tests.support.api import Api
from tests.support.full_history import resident_mib

LOCATIONS, K, GATEWAYS = 1_000, 250, 4
SAMPLES = 100
START = 1_600_000_000
MOST_GROWTH = 1.10


def _report_round(api: Api, step: int, chance: np.random.Generator) -> int:
    """Play one gateway's round, and return how many readings it sent."""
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


def _inspect(api: Api, step: int, with_estimates: bool) -> None:
    at = START + 15 * step
    api.get("/locations", at=at)
    api.get("/observations", since=at - 600)
    api.client.get("/metrics").raise_for_status()
    if with_estimates:
        api.get("/estimates", at=at)


def _samples(servers: Servers, readings: int) -> Iterator[list[float]]:
    """The readings sent so far, then MiB of the service, of Redis's data and of its process."""
    api, chance = Api(servers.client), np.random.default_rng(0)
    api.put(list(range(LOCATIONS)))
    sent = step = 0
    with redis.from_url(servers.redis_url) as store:
        for sample in range(1, SAMPLES + 1):
            while sent < readings * sample / SAMPLES:
                sent += _report_round(api, step := step + 1, chance)
            _inspect(api, step, with_estimates=sample % 10 == 1)
            info = store.info("memory")
            in_redis = info["used_memory"] / MIB, info["used_memory_rss"] / MIB
            yield [sent, resident_mib(servers.service), *in_redis]
    if (counted := sum(api.inspect()["readings"].values())) != sent:
        raise BenchmarkError(f"{sent:,} readings were sent, but the service counts {counted:,}")


@benchmark
def soak(options: Options):
    readings, settings = (300_000, {"history_mib": 1.0}) if options.quick else (10_000_000, {})
    with start_servers(options, **settings) as servers:
        samples = np.array(list(_samples(servers, readings)))
    # The history reaches its bound a third of the way in, so memory should be level after that.
    _, _, middle, _, last = (np.median(fifth, axis=0) for fifth in np.split(samples[:, 1:], 5))
    # A short run is noisier: it has few checkpoints, and its idempotency keys are still piling up.
    if max(last / middle) > (1.5 if options.quick else MOST_GROWTH):
        raise BenchmarkError(f"memory kept rising, from {middle} to {last} MiB")
    yield "readings", "service, MiB", "Redis's data, MiB", "Redis's process, MiB"
    for sent, *sizes in samples[SAMPLES // 5 - 1 :: SAMPLES // 5]:
        yield f"{sent:,.0f}", *(f"{size:.0f}" for size in sizes)
