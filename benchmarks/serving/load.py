"""Load from wrk, on this machine's loopback only."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

SCRIPTS = Path(__file__).parent / "wrk"

Request = tuple[str, str, bytes]
"""Method, path and body."""


@dataclass(frozen=True)
class Result:
    requests: int
    seconds: float
    failed: int
    p99: float
    worst: float
    readings: int

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def send(
    url: str, requests: list[Request], seconds: int, connections: int, pause_ms: float = 0
) -> Result:
    """Cycles through the requests as fast as replies come, or with random pauses between."""
    with tempfile.NamedTemporaryFile() as file:
        for method, path, body in requests:
            file.write(f"{method}\n{path}\n{len(body)}\n".encode() + body)
        file.flush()
        address = url + requests[0][1]
        return _wrk(address, "requests", 1, connections, seconds, file.name, pause_ms)


def rounds(url: str, prefix: str, networks: int, gateways: int, k: int, seconds: int) -> Result:
    """Gateways that each ask, report and ask again, spread over networks `prefix`0 onwards."""
    return _wrk(url, "rounds", gateways, gateways, seconds, prefix, networks, k)


def _wrk(url: str, script: str, threads: int, connections: int, seconds: int, *args) -> Result:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as file:
        file.write("".join((SCRIPTS / f"{name}.lua").read_text() for name in ("common", script)))
        file.flush()
        command = ["wrk", "-t", threads, "-c", connections, "-d", seconds, "--timeout", 60]
        command += ["-s", file.name, url, "--", *args]
        output = subprocess.run([*map(str, command)], check=True, capture_output=True, text=True)
    result = Result(**json.loads(output.stdout.splitlines()[-1]))
    if result.failed:
        raise RuntimeError(f"{result.failed} of {result.requests} requests to {url} failed")
    return result
