"""The history panel: one location's readings, and the estimates between them."""

from typing import Any

import numpy as np

from scheduler import Snapshot
from service.dashboard.readings import Points, pairs, thinned
from service.dashboard.table import record
from service.dashboard.view import NetworkView
from service.queries import Table

STRETCHES = 300
"""The chart's time axis has this many intervals. Each keeps its lowest and highest reading."""
BAND_TIMES = 120
"""The number of evenly spaced times at which the band of estimates is computed."""
SILENT_SPANS = 3
"""The chart extends past the last reading by at most this many times the span shown before it."""


def history(view: NetworkView, table: Table, row: int, gaps: int, learned: bool) -> dict[str, Any]:
    """The data for the chart of the location in this `row` of the table.

    The chart starts `gaps * view.gap` seconds before the location's newest reading. It has a band
    of estimates only if `learned` is true, meaning that the field model is ready.
    """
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
