"""The history panel: one location's readings, and the estimates between them."""

from typing import Any

import numpy as np

from scheduler import Snapshot
from service.dashboard.readings import Points, pairs, thinned
from service.dashboard.table import record
from service.dashboard.view import NetworkView
from service.queries import Table

STRETCHES = 300
BAND_TIMES = 120
SILENT_SPANS = 3
"""Limits the silence drawn after the last reading, as a multiple of the span of the readings."""


def history(view: NetworkView, table: Table, row: int, gaps: int, learned: bool) -> dict[str, Any]:
    """The location's figures, and its readings over the `gaps` usual gaps before its newest."""
    snapshot, span = view.snapshots[view.quantity].only([row]), gaps * view.gap
    newest = float(np.fmin(table["time"][row], view.until))
    since = float(np.fmax(newest - span, snapshot.history_since))
    until = min(view.until, newest + SILENT_SPANS * span)
    [readings] = thinned(snapshot, since, max(since, until), STRETCHES).values()
    return {
        "at": view.at,
        "line": record(table, row) | {"readings": pairs(readings)},
        "unbelieved_times": readings.time[~readings.believed].tolist(),
        "band": _band(snapshot, readings, until) if learned and len(readings) else [],
    }


def _band(snapshot: Snapshot, readings: Points, until: float) -> Any:
    """Rows of time, estimate, low and high, from the first reading on.

    If the readings are few, their own times are included, so that the band narrows to each one.
    """
    times = np.linspace(readings.time[0], until, BAND_TIMES)
    times = np.union1d(times, readings.time if len(readings) <= BAND_TIMES else [])
    found = snapshot.series(times)
    return np.column_stack([times, found.estimate, found.low, found.high]).tolist()
