"""Gateways that behave as the docs ask, and write down all that they are told."""

import asyncio
import contextlib
import itertools
import random
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import httpx

from tests.support.processes import wait_until

# Gateways poll the first network on its own clock. Meters push untimed readings to the second.
# Nodes of the third report, and ask for their bands.
POLLED, PUSHED, WATCHED = "polled", "pushed", "watched"
# An item that has both quantities gives the second the negative of the first.
FIRST, SECOND = "level", "echo"
LOCATIONS = [f"s{i}" for i in range(30)]
GATEWAYS = [f"g{i}" for i in range(4)]
WATCHERS = [f"w{i}" for i in range(3)]
METERS = 3
K = 3
START, STEP_SECONDS = 1_000_000_000, 60
PATIENCE_SECONDS = 90


class Failure(NamedTuple):
    """A request that got no 200. Without a `status`, the connection failed."""

    began: float
    ended: float
    status: int | None
    retry_after: str | None
    text: str


@dataclass
class Record:
    sent: set = field(default_factory=set)
    """(network, location, value). No two readings have the same value."""
    paired: set = field(default_factory=set)
    """Those that were sent with a second quantity."""
    acknowledged: set = field(default_factory=set)
    lists: list = field(default_factory=list)
    """For each step, the list that each gateway was given."""
    wake_ups: list = field(default_factory=list)
    """For each step, the reply that each watching node got from /wake."""
    acknowledged_at: dict = field(default_factory=lambda: {POLLED: [], PUSHED: []})
    """For each network, when its writes got their 200s."""
    failures: list = field(default_factory=list)
    gave_up: list = field(default_factory=list)


class Traffic:
    """Runs on its own event loop, in a thread, until `stop` is set."""

    def __init__(self, urls, seed, *, retry_keys=True):
        self.record = Record()
        self.stop = False
        self._urls = urls
        self._seed = seed
        self._retry_keys = retry_keys
        self._serials = itertools.count()
        self._last_served = dict.fromkeys([*urls, PUSHED], 0.0)

    def wait_until_served(self):
        """Until each replica and each network has acknowledged a write, and a step was polled."""
        record = self.record
        now, steps = time.monotonic(), len(record.lists)
        try:
            wait_until(
                lambda: min(self._last_served.values()) > now and len(record.lists) > steps + 1,
                seconds=PATIENCE_SECONDS,
            )
        except TimeoutError:
            record.gave_up.append(f"not every replica serves: {record.failures[-1:]}")

    def run(self):
        with contextlib.suppress(TimeoutError):
            asyncio.run(self._run())

    async def _run(self):
        async with httpx.AsyncClient(timeout=30, trust_env=False) as self._client:
            chance = self._chance("set-up")
            quantities = {"quantities": {FIRST: {}, SECOND: {}}}
            settings = {"k": K, "step_seconds": STEP_SECONDS, **quantities}
            watchers = [{"location": name, "watches": True} for name in WATCHERS]
            for url in self._urls:
                for path, body in [
                    (f"/networks/{POLLED}", settings),
                    (f"/networks/{PUSHED}", quantities),
                    (f"/locations?network={POLLED}", LOCATIONS),
                    (f"/networks/{WATCHED}", {"step_seconds": STEP_SECONDS}),
                    (f"/locations?network={WATCHED}", watchers),
                ]:
                    await self._insist(chance, "PUT", path, urls=[url], json=body)
            await asyncio.gather(self._poll(), self._watch(), *map(self._push, range(METERS)))

    def _chance(self, who):
        return random.Random(f"{self._seed} {who}")

    async def _poll(self):
        chances = {name: self._chance(name) for name in GATEWAYS}
        while not self.stop:
            at = START + STEP_SECONDS * len(self.record.lists)
            lists = await asyncio.gather(*(self._ask(chances[g], g, at) for g in GATEWAYS))
            self.record.lists.append(lists)
            await asyncio.gather(
                *(
                    self._report(chance, POLLED, locations, time=at)
                    for chance, locations in zip(chances.values(), lists, strict=True)
                )
            )

    async def _ask(self, chance, gateway, at):
        path = f"/schedule?network={POLLED}&gateway={gateway}&at={at}"
        return [pick["location"] for pick in (await self._insist(chance, "GET", path))["locations"]]

    async def _watch(self):
        chances = {name: self._chance(name) for name in WATCHERS}
        while not self.stop:
            at = START + STEP_SECONDS * len(self.record.wake_ups)
            replies = await asyncio.gather(*(self._wake(chances[it], it, at) for it in WATCHERS))
            self.record.wake_ups.append(replies)
            await asyncio.sleep(0.05)

    async def _wake(self, chance, node, at):
        body = {"location": node, "value": chance.gauss(20, 1), "time": at}
        await self._insist(chance, "POST", f"/observations?network={WATCHED}", json=body)
        return await self._insist(chance, "GET", f"/wake?network={WATCHED}&location={node}&at={at}")

    async def _push(self, meter):
        chance = self._chance(meter)
        while not self.stop:
            await self._report(chance, PUSHED, chance.choices(LOCATIONS, k=chance.randint(1, 40)))
            await asyncio.sleep(chance.uniform(0, 0.03))

    async def _report(self, chance, network, locations, **stamp):
        readings, body = set(), []
        for location in locations:
            # Whole numbers vary as a sensor would; the fraction makes each value unique.
            value = chance.randint(15, 25) + next(self._serials) / 2**30
            readings.add((network, location, value))
            measured = {"value": value}
            if chance.random() < 0.5:
                measured = {"values": {FIRST: value, SECOND: -value}}
                self.record.paired.add((network, location, value))
            body.append({"location": location, **measured, **stamp})
        keyed = self._retry_keys and not stamp
        headers = {"Idempotency-Key": f"{chance.getrandbits(64):x}"} if keyed else {}
        self.record.sent |= readings
        path = f"/observations?network={network}"
        began = time.monotonic()
        await self._insist(chance, "POST", path, json=body, headers=headers)
        self._last_served[network] = began
        self.record.acknowledged |= readings
        self.record.acknowledged_at[network].append(time.monotonic())

    async def _insist(self, chance, method, path, urls=None, **request):
        """Send the request to one replica after another until one answers 200."""
        give_up = time.monotonic() + PATIENCE_SECONDS
        while (began := time.monotonic()) < give_up:
            url = chance.choice(urls or self._urls)
            try:
                reply = await self._client.request(method, url + path, **request)
            except httpx.TransportError as error:
                outcome = None, None, repr(error)
            else:
                if reply.status_code == 200:
                    if method == "POST":
                        self._last_served[url] = began
                    return reply.json()
                outcome = reply.status_code, reply.headers.get("Retry-After"), reply.text
            self.record.failures.append(Failure(began, time.monotonic(), *outcome))
            await asyncio.sleep(chance.uniform(0, 0.1))
        self.record.gave_up.append(f"{method} {path}")
        raise TimeoutError
