"""Starts the service and the apps that it is compared with, all on one durable Redis."""

import json
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from benchmarks.harness import BenchmarkError, Options
from benchmarks.speed import wrk
from benchmarks.speed.traffic import K, readings, warm_up
from service.redis.builtin import local_redis
from tests.support.api import Api
from tests.support.processes import ROOT, Process, free_port
from tests.support.service import Service, answers


class App(Process):
    """One of this package's FastAPI apps under uvicorn, with one worker and no access log."""

    def __init__(self, module: str, servers: "Servers") -> None:
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "uvicorn", f"benchmarks.speed.{module}:app"]
        command += ["--port", port, "--no-access-log", "--no-proxy-headers", "--no-server-header"]
        env = {"RAPTOR_REDIS_URL": servers.redis_url, "OPENBLAS_NUM_THREADS": "1"}
        super().__init__(command, servers.folder / f"{module}.log", env=env, cwd=ROOT)

    def is_ready(self) -> bool:
        return answers(f"{self.url}/readyz")


@dataclass
class Servers:
    folder: Path
    redis_url: str
    service: Service
    client: httpx.Client
    seconds: int
    """How long each burst of load lasts."""
    _last_in_flight: int = 0

    def get(self, path: str, **query: object) -> httpx.Response:
        return self.client.get(path, params=query).raise_for_status()

    def network(self, name: str, size: int, *, steps: int = 8, **settings: object) -> str:
        """Make a network that is past its warm-up, and return its name."""
        Api(self.client, name).configure(k=K, **settings)
        warm_up(self.client, name, size, steps)
        return name

    def small_networks(self, count: int) -> list[wrk.Request]:
        """Make so many networks of 12 locations, and return a request that writes to each."""
        body = json.dumps(readings(12, 12)).encode()
        writes = {
            f"small{n}": ("POST", f"/observations?network=small{n}", body) for n in range(count)
        }
        missing = [*writes.values()]
        while missing:
            self.send(missing, 32)
            made = set(self.get("/networks").json()["networks"])
            missing = [request for name, request in writes.items() if name not in made]
        return [*writes.values()]

    def send(self, requests: list[wrk.Request], connections: int) -> wrk.Result:
        return wrk.send(self.service.url, requests, self.seconds, connections)

    def write(
        self, network: str, requests: list[wrk.Request], batch_size: int, connections: int
    ) -> wrk.Result:
        """Send batches of readings, and check that the network counted each acknowledged one."""
        before = self._accepted([network])
        result = self.send(requests, connections)
        counted = self._accepted([network]) - before
        self._check(result.requests * batch_size, counted, result.tries * connections * batch_size)
        return result

    def rounds(self, prefix: str, networks: int, gateways: int) -> wrk.Result:
        """Run `wrk.rounds` on the service, with the same check as `write`."""
        names = [f"{prefix}{number}" for number in range(networks)]
        before = self._accepted(names)
        result = wrk.rounds(self.service.url, prefix, networks, gateways, K, self.seconds)
        self._check(result.readings, self._accepted(names) - before, result.tries * gateways * K)
        return result

    def _check(self, acknowledged: int, counted: int, in_flight: int) -> None:
        """Readings in flight when wrk stops are never acknowledged, but may still be counted.

        That can happen so late that they fall into the next burst's count.
        """
        if not acknowledged <= counted <= acknowledged + in_flight + self._last_in_flight:
            raise BenchmarkError(
                f"{acknowledged} readings were acknowledged, and {counted} counted"
            )
        self._last_in_flight = in_flight

    def _accepted(self, networks: list[str]) -> int:
        return sum(Api(self.client, name).inspect()["readings"]["accepted"] for name in networks)


@contextmanager
def start_servers(options: Options, **service_options: object) -> Iterator[Servers]:
    with (
        tempfile.TemporaryDirectory() as folder,
        local_redis(Path(folder) / "redis") as url,
        Service(Path(folder), redis_url=url, **service_options) as service,
        service.client(timeout=600) as client,
    ):
        try:
            yield Servers(Path(folder), url, service, client, seconds=1 if options.quick else 2)
        except BenchmarkError as error:
            code = service.popen.poll()
            state = "is running" if code is None else f"exited with {code}"
            raise BenchmarkError(
                f"{error}. The service at {service.url} {state}; its log ends:\n"
                f"{service.output[-2000:]}"
            ) from error
