"""Estimates without a long wait.

After a bulk load the field model may take many seconds to catch up. The page then shows the last
estimates it had, or none, while one task for the network carries on.
"""

import asyncio
import time
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from scheduler import Estimates
from scheduler.estimates import Subjects
from service import work
from service.store.field_keeper import FieldKeeper

WAIT_SECONDS = 0.75
FRESH_SECONDS = 1.0
"""Estimates this young serve again, if nothing was read since or the network is large."""


@dataclass
class _Latest:
    task: asyncio.Task[Estimates] | None = None
    found: Estimates | None = None
    position: int = -1


_latest: WeakKeyDictionary[FieldKeeper, _Latest] = WeakKeyDictionary()


async def estimates(
    field: FieldKeeper, position: int, subjects: Subjects, at: float
) -> tuple[Estimates, bool]:
    """Estimates of `subjects`, and whether they are up to date with the log at `position`."""
    latest = _latest.setdefault(field, _Latest())

    async def compute() -> Estimates:
        async with field.at(position) as reader:
            found = await work.run(field.heavy, reader.estimates, subjects, at)
        latest.found, latest.position = found, position
        return found

    def finish(task: asyncio.Task[Estimates]) -> None:
        latest.task = None
        if not task.cancelled():
            task.exception()  # those who still wait raise it; the next request tries again

    deadline = time.monotonic() + WAIT_SECONDS
    while True:
        found = latest.found if latest.found and latest.found.locations == subjects.names else None
        reusable = latest.position >= position or field.heavy
        if found and reusable and 0 <= at - found.at < FRESH_SECONDS:
            return found, True
        own = latest.task is None
        task = latest.task = latest.task or asyncio.create_task(compute())
        if own:
            task.add_done_callback(finish)
        await asyncio.wait([task], timeout=deadline - time.monotonic())
        if not task.done():
            unknown = np.full(len(subjects.names), np.nan)
            return found or Estimates(at, subjects.names, *[unknown] * 5), False
        if own:
            return task.result(), True
