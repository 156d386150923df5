"""Keeps heavy work off the event loop, and spares light work the hop to a thread."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")


async def run(heavy: bool, work: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
    """`work(*args)`, in a thread if it is `heavy`: more than a few milliseconds."""
    return await asyncio.to_thread(work, *args) if heavy else work(*args)
