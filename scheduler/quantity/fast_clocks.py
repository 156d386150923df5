"""Repairs the history after a fast clock has been set right.

Say a device stamps a reading 10:05 at 10:00, is set right, and then stamps one 10:01. The second
reading is really the newer, so the first is moved back to about when it came in.
"""

import math

import numpy as np

from scheduler.columns import Array
from scheduler.quantity.history import History
from scheduler.quantity.latest import Latest
from scheduler.readings import Readings

TOLERANCE = 0.1
"""A stamp counts as correct if its error is under this share of how far the clock was ahead."""


def overtaking(
    latest: Latest,
    history: History,
    reports: list[tuple[int, int, float, float]],
    ids: Array,
    arrival: float,
) -> dict[int, float]:
    """Finds the locations whose fast clocks have just been set back.

    Returns, by row, the first correct stamp of each of them.
    """
    cells, found = latest.cells, {}
    last_stamps = {row: time for _, row, time, _ in reports}
    for _, row, time, _ in reports:
        came = arrival if math.isnan(cells.arrived_at[row]) else cells.arrived_at[row]
        slack = TOLERANCE * (cells.time[row] - came)
        on_time = slack > 0 and came - slack < time and last_stamps[row] <= arrival + slack
        if on_time and last_stamps[row] < cells.time[row] and row not in found:
            found[row] = time
    if not found:
        return found
    # If the history already has a location's last stamp, it is only resending old readings.
    last = Readings.of(ids[list(found)], [last_stamps[row] for row in found], [0.0] * len(found))
    is_new = np.isnan(history.record().values_at(last))
    return {row: time for (row, time), new in zip(found.items(), is_new, strict=True) if new}


def move_before(latest: Latest, history: History, row: int, location_id: int, time: float) -> None:
    """Moves the location's readings stamped `time` or later to before `time`, in order."""
    record = history.record()
    ahead = record.between(time, math.inf)
    ahead = ahead[ahead.id == location_id]
    if not len(ahead):
        return
    came = latest.cells.arrived_at[row]
    end = came if came < time else time - 1.0
    shifted = ahead.time - (ahead.time[-1] - end)
    earlier = record.newest(ahead.id[:1], until=math.nextafter(time, -math.inf)).time
    if len(earlier) and shifted[0] <= earlier[0]:
        # Moving the fast stamps back by that much would put them before an older reading. Space
        # them evenly between that reading and `time` instead.
        shifted = np.linspace(earlier[0], time, len(ahead) + 2)[1:-1]
    history.move(ahead, shifted.round(6))
