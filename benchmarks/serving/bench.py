"""The servers under test, on one durable Redis, and the traffic that they are sent."""

import json
import random
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.serving import load
from service.redis.builtin import local_redis
from tests.support.processes import ROOT, Process, free_port
from tests.support.service import Service

K = 6
_draw = random.Random(0)


class Yardstick(Process):
    """A FastAPI app of this package under uvicorn, with one worker and no access log."""

    def __init__(self, module: str, folder: Path, redis_url: str) -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "uvicorn", f"benchmarks.serving.{module}:app"]
        command += ["--port", port, "--no-access-log", "--no-proxy-headers", "--no-server-header"]
        env = {"RAPTOR_REDIS_URL": redis_url, "OPENBLAS_NUM_THREADS": "1"}
        super().__init__(command, folder / f"{module}.log", env=env, cwd=ROOT)

    def is_ready(self) -> bool:
        try:
            return httpx.get(f"{self.url}/readyz", trust_env=False).is_success
        except httpx.TransportError:
            return False


@dataclass
class Bench:
    folder: Path
    redis_url: str
    service: Service
    client: httpx.Client
    seconds: int
    """How long each measurement lasts."""

    def yardstick(self, module: str) -> Yardstick:
        return Yardstick(module, self.folder, self.redis_url)

    def network(self, name: str, size: int, *, steps: int = 8, **settings: object) -> str:
        """Makes a network that is past its warm-up."""
        self.client.put(f"/networks/{name}", json={"k": K, **settings}).raise_for_status()
        warm_up(self.client, name, size, steps)
        return name

    def accepted(self, networks: list[str]) -> int:
        replies = (self.client.get(f"/networks/{name}").raise_for_status() for name in networks)
        return sum(reply.json()["readings"]["accepted"] for reply in replies)

    def send_counted(
        self, network: str, requests: list[load.Request], each: int, connections: int, **options
    ) -> load.Result:
        """Sends requests of `each` readings, and checks that all acknowledged were counted."""
        before = self.accepted([network])
        result = load.send(self.service.url, requests, self.seconds, connections, **options)
        _check(result.requests * each, self.accepted([network]) - before, connections * each)
        return result

    def rounds_counted(self, prefix: str, networks: int, gateways: int) -> load.Result:
        names = [f"{prefix}{number}" for number in range(networks)]
        before = self.accepted(names)
        result = load.rounds(self.service.url, prefix, networks, gateways, K, self.seconds)
        _check(result.readings, self.accepted(names) - before, gateways * K)
        return result


@contextmanager
def bench(seconds: int) -> Iterator[Bench]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = stack.enter_context(local_redis(folder / "redis"))
        service = stack.enter_context(Service(folder, redis_url=url))
        yield Bench(folder, url, service, stack.enter_context(service.client(timeout=600)), seconds)


def readings(size: int, count: int, first: int = 0) -> list[dict[str, object]]:
    """Untimed readings, going round the locations."""
    return [
        {"location": f"n{number % size}", "value": round(_draw.gauss(20, 1), 3)}
        for number in range(first, first + count)
    ]


def posts(network: str, size: int, each: int) -> list[load.Request]:
    """Requests of `each` readings that between them reach every location."""
    batches = [readings(size, each, each * n) for n in range(max(size // each, 997 // each, 20))]
    path = f"/observations?network={network}"
    return [("POST", path, json.dumps(b if each > 1 else b[0]).encode()) for b in batches]


def gets(*paths: str) -> list[load.Request]:
    return [("GET", path, b"") for path in paths]


def warm_up(client: httpx.Client, network: str, size: int, steps: int = 8) -> None:
    start = time.time() - steps
    history = [
        each | {"time": start + n // size} for n, each in enumerate(readings(size, steps * size))
    ]
    for first in range(0, len(history), 10_000):
        batch = history[first : first + 10_000]
        client.post("/observations", params={"network": network}, json=batch).raise_for_status()


def table(title: str, header: list[str], rows: list[list[str]]) -> None:
    """Prints Markdown, ready for the docs."""
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def _check(acknowledged: int, counted: int, in_flight: int) -> None:
    if not 0 < acknowledged <= counted <= acknowledged + in_flight:
        raise RuntimeError(f"{acknowledged} readings were acknowledged, but {counted} were counted")
