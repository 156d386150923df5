"""Made-up readings, and the requests that carry them."""

import json
import random
import time

import httpx

from benchmarks.speed.wrk import Request

K = 6
_draw = random.Random(0)


def readings(size: int, count: int, first: int = 0) -> list[dict[str, object]]:
    """Readings with no time, from each of `size` locations in turn."""
    return [
        {"location": f"n{number % size}", "value": round(_draw.gauss(20, 1), 3)}
        for number in range(first, first + count)
    ]


def posts(network: str, size: int, batch_size: int) -> list[Request]:
    """Enough batches of readings to reach every location. A batch of one is sent without a list."""
    count = max(size // batch_size, 1000 // batch_size, 20)
    batches = [readings(size, batch_size, batch_size * number) for number in range(count)]
    bodies = batches if batch_size > 1 else [only for (only,) in batches]
    return [("POST", f"/observations?network={network}", json.dumps(it).encode()) for it in bodies]


def gets(path: str) -> list[Request]:
    return [("GET", path, b"")]


def previews(network: str) -> list[Request]:
    return gets(f"/schedule?network={network}&k={K}&preview=true")


def warm_up(client: httpx.Client, network: str, size: int, steps: int) -> None:
    """Give every location a reading for each of the last `steps` seconds."""
    start = time.time() - steps
    history = [
        each | {"time": start + n // size} for n, each in enumerate(readings(size, steps * size))
    ]
    for first in range(0, len(history), 10_000):
        batch = history[first : first + 10_000]
        client.post("/observations", params={"network": network}, json=batch).raise_for_status()
