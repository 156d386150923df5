"""The demo's gateway: it asks, polls and reports over HTTP, like any other."""

import asyncio
import itertools
import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import httpx

from service.client import Client, ServiceError
from service.config import Config
from service.demo import NAME, SEED, is_simulated
from service.demo.valley import POLLED, WATCHING, Valley
from service.errors import Refusal
from service.redis import Link, StoreUnavailable
from service.replies import WakeReply
from service.store import Store

log = logging.getLogger(__name__)

STEP_SECONDS = 1.0
SETTINGS = {
    "k": 6,
    "seed": SEED,
    "step_seconds": STEP_SECONDS,
    "answer_within_seconds": 1.0,
    "quantities": {
        "temperature": {"unit": "°C", "below": 0, "warn_within_seconds": 15},
        "humidity": {"unit": "%"},
    },
}
HISTORY_STEPS = 240
_THIS_MACHINE = {"0.0.0.0": "127.0.0.1", "::": "::1", "": "127.0.0.1"}


class DemoGateway:
    """Streams simulated readings into the demo's own network, and never into a user's network."""

    def __init__(self, service: Client) -> None:
        self.network: str | None = None
        self.stopping = threading.Event()
        self._service = service

    def run(self) -> None:
        """Streams until `stopping` is set. After any failure it starts again with a new network."""
        while not self.stopping.wait(STEP_SECONDS / 4):
            try:
                self._stream(self._create_network())
            except ServiceError as error:
                # No reply at all means that the service is still starting, or is stopping.
                if error.status is not None:
                    log.warning("restarting the demo, because %s", error)
                    self.stopping.wait(5 * STEP_SECONDS)

    def _create_network(self) -> Client:
        names = itertools.chain([NAME], (f"{NAME}-{number}" for number in itertools.count(2)))
        taken = self._service.networks()
        for name in names:
            client = self._service.for_network(name)
            if name not in taken:
                break
            if is_simulated(name, client.describe().settings["seed"]):
                client.remove_network()  # an earlier demo left it behind
                break
        self.network = name
        client.configure(**SETTINGS)
        return client

    def _stream(self, client: Client) -> None:
        valley = Valley()
        told: dict[str, WakeReply] = {}
        client.put_locations(valley.locations())
        log.info("the simulated network is at %s/?network=%s", client.address, client.network)
        # The steps before `start` are already due, so they run at once and become the history.
        start, second = time.time(), -HISTORY_STEPS * STEP_SECONDS
        while not self.stopping.wait(start + second - time.time()):
            play_step(client, valley, told, second, start + second)
            second += STEP_SECONDS
            if time.time() - start - second > 2 * HISTORY_STEPS * STEP_SECONDS:
                return  # the machine has slept, and starting again is quicker than catching up


def play_step(
    client: Client, valley: Valley, told: dict[str, WakeReply], second: float, at: float
) -> None:
    """Polls the stations on the schedule, and lets the watching nodes report if they must.

    `told` holds what each of those nodes was last told, and is updated.
    """
    polled = [poll.location for poll in client.schedule(at=at, among=POLLED).locations]
    measured = {name: valley.read(name, second) for name in (*polled, *WATCHING)}
    woken = [name for name in WATCHING if _must_report(told.get(name), measured[name], at)]
    names = polled + woken
    client.observe_many(names, [measured[name] for name in names], [at] * len(names))
    told |= {name: client.wake(name, at=at) for name in woken}


def _must_report(told: WakeReply | None, values: Mapping[str, float | None], at: float) -> bool:
    """Whether a watching node's wake-up has come, or it has left one of its bands."""
    if told is None or at >= told.wake_at.timestamp():
        return True
    bands = (told.bands or {}).items()
    return any(
        (value := values[name]) is not None and not band.low <= value <= band.high
        for name, band in bands
    )


@contextmanager
def streaming(config: Config) -> Iterator[None]:
    """Runs the demo beside the service that `config` describes, then removes its network."""
    logging.getLogger("httpx").setLevel(logging.WARNING)
    host = _THIS_MACHINE.get(config.host, config.host)
    url = str(httpx.URL(scheme="http", host=host, port=config.port))
    key = config.api_key.get_secret_value() if config.api_key else ""
    with Client(url, key=key, retry_seconds=0, trust_env=False, timeout=30) as client:
        gateway = DemoGateway(client)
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
    """Deletes the network directly from the store, because the service has already stopped."""
    store = Store(Link(config.redis_url or "", timeout=config.redis_timeout), config)
    try:
        with suppress(Refusal, StoreUnavailable):  # on failure, the next demo removes it
            seed = await store.look(name, lambda fold: fold.network.settings.seed, empty_too=True)
            if is_simulated(name, seed):
                await store.delete(name)
    finally:
        await store.close()
