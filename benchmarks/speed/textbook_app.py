"""A scheduling service in the textbook Redis design, for comparison.

Each location is a hash. A write updates its hashes under WATCH/MULTI, and a schedule reads all of
them in one pipeline. It does less than the real service: it keeps no history, does not guard
against faulty sensors or repeated requests, and may hand one location to two gateways.
"""

import os
import time
from collections import defaultdict

import numpy as np
from fastapi import FastAPI
from redis.asyncio import BlockingConnectionPool, Redis
from redis.exceptions import WatchError

from benchmarks.speed.empty_app import Pick, Reading, Receipt, Schedule, readyz

app = FastAPI()
app.get("/readyz")(readyz)
redis = Redis(
    connection_pool=BlockingConnectionPool.from_url(
        os.environ.get("RAPTOR_REDIS_URL", "redis://"), max_connections=256, timeout=None
    )
)
FIELDS = ("mean", "time", "alpha", "beta", "handed_at")


async def read(keys: list[str]) -> list[list[float]]:
    async with redis.pipeline(transaction=False) as pipe:
        for key in keys:
            pipe.hmget(key, FIELDS)
        return [[float(cell or 0) for cell in row] for row in await pipe.execute()]


@app.post("/observations")
async def observations(body: list[Reading] | Reading, network: str = "default") -> Receipt:
    readings = body if isinstance(body, list) else [body]
    by_location: dict[str, list[Reading]] = defaultdict(list)
    for reading in readings:
        by_location[reading.location].append(reading)
    keys = [f"textbook:{network}:{location}" for location in by_location]
    async with redis.pipeline() as pipe:
        while True:
            await pipe.watch(*keys)
            states = await read(keys)
            pipe.multi()
            for key, state, own in zip(keys, states, by_location.values(), strict=True):
                pipe.hset(key, mapping=learn(state, own))
            pipe.sadd(f"textbook-names:{network}", *by_location)
            try:
                await pipe.execute()
            except WatchError:
                continue
            return Receipt(accepted=len(readings))


def learn(state: list[float], readings: list[Reading]) -> dict[str, float]:
    mean, last, alpha, beta, _ = state
    for reading in readings:
        now = reading.time.timestamp() if reading.time else time.time()
        if last:
            alpha = 0.9 * alpha + (reading.value - mean) ** 2 / 2
            beta = 0.9 * beta + max(now - last, 0)
        mean, last = reading.value, now
    return {"mean": mean, "time": last, "alpha": alpha, "beta": beta}


@app.get("/schedule")
async def schedule(
    network: str = "default", k: int = 1, gateway: str = "", preview: bool = False
) -> Schedule:
    names = [name.decode() for name in await redis.smembers(f"textbook-names:{network}")]
    keys = [f"textbook:{network}:{name}" for name in names]
    _, last, alpha, beta, handed_at = np.array(await read(keys)).T
    now = time.time()
    scores = (alpha + 1) / (beta + 1) * (now - np.maximum(last, handed_at)) ** 2
    best = np.argpartition(-scores, k - 1)[:k]
    if not preview:
        async with redis.pipeline() as pipe:
            for row in best:
                pipe.hset(keys[row], "handed_at", now)
            await pipe.execute()
    return Schedule(locations=[Pick(location=names[row]) for row in best])
