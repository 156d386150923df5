import asyncio
import uuid

import numpy as np

from service.config import Config
from service.dashboard import recent
from service.redis import Link
from service.store import Store
from service.store.events import Readings


def test_past_its_limit_it_keeps_the_newest_and_says_where_they_start(redis_url, monkeypatch):
    monkeypatch.setattr(recent, "MOST_ROWS", 20)

    async def newest_rows():
        store, name = Store(Link(redis_url), Config()), uuid.uuid4().hex
        for first in range(0, 50, 10):
            times = [float(time) for time in range(first, first + 10)]
            await store.submit(name, Readings(["dock"] * 10, [20.0] * 10, times))
            while store.mirrors:  # each checkpoint makes a chunk of history
                await asyncio.sleep(0)
                await store.drop_idle(0)
        view = await store.look(name, recent.Recent)
        found = await view.rows(np.array([0.0]), 0, 100)
        await store.delete(name)
        await store.close()
        return found

    rows, since = asyncio.run(newest_rows())
    assert rows[:, 1].tolist() == list(range(30, 50))
    assert since == 29
