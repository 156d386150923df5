"""Stores on a real Redis, each standing for one worker."""

import contextlib
import uuid

from service.config import Config
from service.redis import Link
from service.store import Store
from service.store.checkpoint import Checkpoint


@contextlib.asynccontextmanager
async def workers(url, count=1, **config):
    async with contextlib.AsyncExitStack() as stack:
        stores = [Store(Link(url), Config(**config)) for _ in range(count)]
        for store in stores:
            stack.push_async_callback(store.close)
        yield stores


def fresh_name():
    return f"test-{uuid.uuid4().hex}"


async def state_of(store, name):
    """Everything that the worker's mirror holds, in a form that compares."""
    return await store.look(name, lambda fold: Checkpoint(fold).pack())


async def checkpoint(store, name, *, final=True):
    mirror = store.mirror(name)
    taken = await mirror.look(Checkpoint)
    return await taken.save(mirror.journal, final)
