"""Helpers for tests that talk to Redis through the service's own link."""

import asyncio
import contextlib

from service.redis import Link, StoreUnavailable


@contextlib.asynccontextmanager
async def linked(url, **options):
    link = Link(url, **options)
    try:
        yield link
    finally:
        await link.close()


async def once_available(call, seconds=60):
    """Repeat `call`, as a gateway repeats a request after a 503."""
    async with asyncio.timeout(seconds):
        while True:
            try:
                return await call()
            except StoreUnavailable:
                await asyncio.sleep(0.05)
