"""The demo's gateway: it asks, polls and reports over HTTP, like any other."""

import asyncio
import itertools
import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from service.config import Config
from service.demo import NAME, SEED, is_simulated
from service.demo.valley import Valley
from service.errors import Refusal
from service.redis import Link, StoreUnavailable
from service.store import Store

log = logging.getLogger(__name__)

STEP_SECONDS = 1.0
SETTINGS = {
    "k": 4,
    "seed": SEED,
    "step_seconds": STEP_SECONDS,
    "answer_within_seconds": 1.0,
    "quantities": {"temperature": {"unit": "°C", "below": 12}, "humidity": {"unit": "%"}},
}
HISTORY_STEPS = 240
_THIS_MACHINE = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}


class Gateway:
    """Writes only to a network that it created, under a name that nobody else's has."""

    def __init__(self, client: httpx.Client) -> None:
        self.network: str | None = None
        self.stopping = threading.Event()
        self._client = client

    def run(self) -> None:
        """Streams until it is stopped. After any failure, the story starts again."""
        while not self.stopping.wait(STEP_SECONDS / 4):
            try:
                self._stream(self._create())
            except httpx.TransportError:
                pass  # the service has not started listening, or has stopped
            except httpx.HTTPStatusError as error:
                log.warning("the demo starts again after this reply: %s", error.response.text)
                self.stopping.wait(5 * STEP_SECONDS)

    def _create(self) -> str:
        names = itertools.chain([NAME], (f"{NAME}-{number}" for number in itertools.count(2)))
        taken = self._send("GET", "/networks")["networks"]
        for name in names:
            if name not in taken:
                break
            if is_simulated(name, self._send("GET", f"/networks/{name}")["settings"]["seed"]):
                self._send("DELETE", f"/networks/{name}")  # left by a demo that was killed
                break
        self.network = name
        self._send("PUT", f"/networks/{name}", json=SETTINGS)
        return name

    def _stream(self, name: str) -> None:
        valley, network = Valley(), {"network": name}
        self._send("PUT", "/locations", params=network, json=valley.locations())
        start = time.time()

        def step(second: float) -> None:
            at = start + second
            picks = self._send("GET", "/schedule", params=network | {"at": at})["locations"]
            readings = [
                {"location": place, "values": valley.read(place, second), "time": at}
                for place in (pick["location"] for pick in picks)
            ]
            self._send("POST", "/observations", params=network, json=readings)

        log.info("the simulated network is at %s", self._client.base_url.join(f"/?network={name}"))
        second = -HISTORY_STEPS * STEP_SECONDS
        while not self.stopping.wait(start + second - time.time()):
            step(second)
            second += STEP_SECONDS
            if time.time() - start - second > 2 * HISTORY_STEPS * STEP_SECONDS:
                return  # the machine slept: starting afresh beats catching up

    def _send(self, method: str, path: str, **request: Any) -> Any:
        return self._client.request(method, path, **request).raise_for_status().json()


@contextmanager
def streaming(config: Config) -> Iterator[None]:
    """Runs the demo beside the service that `config` describes, then removes its network."""
    logging.getLogger("httpx").setLevel(logging.WARNING)
    url = httpx.URL(
        scheme="http", host=_THIS_MACHINE.get(config.host, config.host), port=config.port
    )
    key = config.api_key
    headers = {b"Authorization": f"Bearer {key.get_secret_value()}".encode()} if key else {}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=30) as client:
        gateway = Gateway(client)
        thread = threading.Thread(target=gateway.run, name="demo", daemon=True)
        thread.start()
        try:
            yield
        finally:
            gateway.stopping.set()
            thread.join()
            if gateway.network is not None:
                asyncio.run(_remove(config, gateway.network))


async def _remove(config: Config, name: str) -> None:
    """Straight from the store, since the service no longer listens."""
    store = Store(Link(config.redis_url or "", timeout=config.redis_timeout), config)
    try:
        with suppress(Refusal, StoreUnavailable):  # the next demo removes what is left
            seed = await store.look(name, lambda fold: fold.network.settings.seed, empty_too=True)
            if is_simulated(name, seed):
                await store.delete(name)
    finally:
        await store.close()
