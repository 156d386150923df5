"""The one replay loop: ask for a schedule, report those readings, note the estimates."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from replay.tables import Table
from replay.transport import Estimates, Plan, Transport

Mask = NDArray[np.bool_]
Watcher = Callable[[int, Plan, list[int]], None]
"""Called after each step, with its number, its schedule and the columns that were polled."""


@dataclass(frozen=True, eq=False)
class Run:
    """What one policy did with a table, as arrays of steps by locations."""

    polled: Mask
    estimates: Estimates | None
    """After each scored step's readings; NaN before the first scored step."""


def first_scored(steps: int) -> int:
    """The first quarter of a replay is left for learning."""
    return steps // 4


def play(
    table: Table, network: Transport, *, estimates: bool = True, watchers: Sequence[Watcher] = ()
) -> Run:
    """Stream `table` through `network`, which sees only the readings that it asks for."""
    columns = {location: column for column, location in enumerate(table.locations)}
    polled = np.zeros(table.values.shape, dtype=bool)
    noted = np.full((3, *polled.shape), np.nan) if estimates else None
    start = first_scored(len(table.times))

    for step, at in enumerate(table.times.tolist()):
        plan = network.schedule(at)
        names = [pick.location for pick in plan.picks]
        if chosen := [columns[name] for name in names]:
            polled[step, chosen] = True
            readings = table.values[step, chosen].tolist()
            network.observe(names, [None if math.isnan(y) else y for y in readings], at)
        if noted is not None and step >= start:
            noted[:, step] = network.estimates(at)
        for watcher in watchers:
            watcher(step, plan, chosen)

    return Run(polled, None if noted is None else Estimates(*noted))
