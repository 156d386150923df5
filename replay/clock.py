"""The data's clock against the wall's."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from replay.errors import ReplayError
from replay.loop import Watcher
from replay.tables import Table

WEEK = 7 * 86_400
# Much closer than this, and neighbouring steps would round to one time.
SHORTEST_PACED_STEP = 1e-3


def has_clock(table: Table) -> bool:
    """False for a file without times, whose rows are numbered as seconds from 0."""
    return not (table.times[0] == 0 and table.step_seconds == 1)


def shifted(table: Table, seconds: float) -> Table:
    return replace(table, times=table.times + seconds)


def in_the_past(table: Table, now: float) -> Table:
    """A service refuses the future, so move a forecast back by whole weeks."""
    return shifted(table, -WEEK * max(0, math.ceil((table.times[-1] - now) / WEEK)))


def paced(table: Table, speed: float, sleep: Callable[[float], None]) -> tuple[Table, Watcher]:
    """The table as if it began now, `speed` times as fast, and a watcher that keeps that pace."""
    if table.step_seconds / speed < SHORTEST_PACED_STEP:
        raise ReplayError(
            f"--speed can be at most {table.step_seconds / SHORTEST_PACED_STEP:g} for this data; "
            "leave it out to play as fast as possible"
        )
    times = time.time() + (table.times - table.times[0]) / speed

    def wait_for_next(step: int, *_: object) -> None:
        if step + 1 < len(times):
            sleep(max(0.0, times[step + 1] - time.time()))

    return replace(table, times=times, step_seconds=table.step_seconds / speed), wait_for_next
