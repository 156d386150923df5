"""Keeps heavy work off the event loop, and spares light work the hop to a thread.

Work is sized in items: readings or locations that Python must touch one by one.
"""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

LIGHT_ITEMS = 1_000
"""A few milliseconds' worth."""
BYTES_PER_ITEM = 50
ITEMS_PER_ESTIMATE = 3


async def offload(items: float, work: Callable[[*Arguments], Result], *args: *Arguments) -> Result:
    """`work(*args)`, in a thread unless the items are few."""
    return await asyncio.to_thread(work, *args) if items > LIGHT_ITEMS else work(*args)


def items_in(data: bytes) -> float:
    """About how many items a body or a journal entry holds."""
    return len(data) / BYTES_PER_ITEM
