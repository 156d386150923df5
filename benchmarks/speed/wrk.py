"""Sends bursts of load with wrk, to servers that the benchmarks started on this machine."""

import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import BenchmarkError

SCRIPTS = Path(__file__).parent / "lua"

Request = tuple[str, str, bytes]
"""Method, path and body."""


@dataclass(frozen=True)
class Result:
    requests: int
    seconds: float
    failed: int
    p99: float
    worst: float
    """The longest that a reply took. Like `p99`, it is in seconds."""
    readings: int
    """How many were acknowledged. Only `rounds` counts them."""
    tries: int
    """How many bursts it took to get a reply. The other figures are of the last."""

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def send(
    url: str, requests: list[Request], seconds: int, connections: int, pause_ms: float = 0
) -> Result:
    """Cycle through the requests, as fast as replies come or with random pauses of this mean."""
    with tempfile.NamedTemporaryFile() as file:
        for method, path, body in requests:
            file.write(f"{method}\n{path}\n{len(body)}\n".encode() + body)
        file.flush()
        address = url + requests[0][1]
        return _wrk(address, "requests", 1, connections, seconds, file.name, pause_ms)


def rounds(url: str, prefix: str, networks: int, gateways: int, k: int, seconds: int) -> Result:
    """Each gateway asks and reports in turn. With prefix `a`, the networks are a0, a1 and so on."""
    return _wrk(url, "rounds", gateways, gateways, seconds, prefix, networks, k)


def _wrk(url: str, script: str, threads: int, connections: int, seconds: int, *args) -> Result:
    if shutil.which("wrk") is None:
        raise BenchmarkError("install the load generator wrk: apt install wrk, or brew install wrk")
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write("".join((SCRIPTS / f"{name}.lua").read_text() for name in ("common", script)))
        file.flush()
        command = ["wrk", "-t", threads, "-c", connections, "--timeout", 60, "-s", file.name]
        # On a slow route or a busy machine, nothing may finish in time. The burst is then longer.
        for tries, duration in enumerate((seconds, 4 * seconds, 30 * seconds), 1):
            words = map(str, [*command, "-d", duration, url, "--", *args])
            output = subprocess.check_output([*words], text=True)
            result = Result(**json.loads(output.splitlines()[-1]), tries=tries)
            if result.failed:
                raise BenchmarkError(
                    f"{result.failed} of {result.requests} requests to {url} failed"
                )
            acknowledged = result.readings if script == "rounds" else result.requests
            if acknowledged:
                return result
    raise BenchmarkError(f"nothing was acknowledged by {url} in {duration} s")
