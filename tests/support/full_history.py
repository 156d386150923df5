"""A network with as many readings as it may keep, and a measure of what questions take."""

import contextlib
import itertools
import socket
from urllib.parse import urlencode

import msgspec
import numpy as np
import psutil

from tests.support.api import START, Api, reading

LOCATIONS = 100
FULL_STEPS = 30_000
"""With a reading from every location at each, that is three million."""
END = START + 60 * FULL_STEPS
_later_times = itertools.count(END, 60)


def load(api, steps=FULL_STEPS):
    """Sends a reading a minute from every location, and has the model learn from them."""
    noise = np.random.default_rng(0)
    for first in range(0, steps, 500):
        minutes = np.arange(first, min(first + 500, steps))
        values = (
            20 + np.sin(minutes / 50)[:, None] + noise.normal(0, 0.2, (len(minutes), LOCATIONS))
        )
        readings = [
            reading(f"s{number}", value, START + 60 * minute)
            for minute, row in zip(minutes.tolist(), values.round(2).tolist(), strict=True)
            for number, value in enumerate(row)
        ]
        body = msgspec.json.encode(readings)
        api.request("POST", "/observations", content=body).raise_for_status()
    api.estimates()


def copies_of(api, count):
    """Further networks with the same readings."""
    file = api.request("GET", "/backup").raise_for_status().content
    copies = [Api(api.client) for _ in range(count)]
    for copy in copies:
        copy.request("PUT", "/backup", content=file).raise_for_status()
        copy.estimates()
    return copies


@contextlib.contextmanager
def asking(service, api, path, **query):
    """Sends a request, and hangs up on leaving."""
    with socket.create_connection(("127.0.0.1", service.port), timeout=600) as connection:
        url = f"{path}?{urlencode({'network': api.name, **query})}"
        connection.sendall(f"GET {url} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        yield connection


@contextlib.contextmanager
def downloading(service, api):
    """A long series that has begun. A reading comes first, so that no two share a snapshot."""
    api.report(reading("s0", 20, next(_later_times)))
    with asking(service, api, "/series", until=END, every=7, format="csv") as connection:
        if not (start := connection.recv(100)).startswith(b"HTTP/1.1 200"):
            raise RuntimeError(start)
        yield


def resident_mib(service):
    return psutil.Process(service.pid).memory_info().rss / 2**20
