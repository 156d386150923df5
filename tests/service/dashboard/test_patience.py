import asyncio
from contextlib import asynccontextmanager

import numpy as np

from scheduler import Network
from scheduler.estimates import FieldReader
from service.dashboard import patience


class HeldField:
    """A real model that catches up only when the test lets it."""

    heavy = False

    def __init__(self, network):
        self.network, self.reader = network, FieldReader()
        self.free = asyncio.Event()
        self.turns = 0

    @asynccontextmanager
    async def at(self, position):
        self.turns += 1
        await self.free.wait()
        self.reader.read(self.network.log.since(self.reader.position))
        yield self.reader


def test_a_slow_model_holds_no_request_and_gets_one_task(monkeypatch):
    network = Network(["dock"])
    network.observe("dock", 4.5, 0)

    async def story():
        field = HeldField(network)

        async def ask(at, wait):
            monkeypatch.setattr(patience, "WAIT_SECONDS", wait)
            found, current = await patience.estimates(
                field, network.log.end, network.subjects(), at
            )
            return found.estimate[0], current

        for value, current in await asyncio.gather(*(ask(0, 0.01) for _ in range(5))):
            assert np.isnan(value)
            assert not current
        assert field.turns == 1

        field.free.set()
        first, current = await ask(0, 60)
        assert current
        assert abs(first - 4.5) < 0.1

        field.free.clear()
        network.observe("dock", 4.6, 60)
        assert await ask(60, 0.01) == (first, False)

    asyncio.run(story())
