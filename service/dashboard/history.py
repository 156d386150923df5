"""The history panel: one location's readings, the estimates between them, and its forecast."""

from typing import Any

import numpy as np

from scheduler import Array, Snapshot
from service.dashboard.readings import pairs, thinned
from service.dashboard.table import record
from service.dashboard.view import NetworkView
from service.queries import Table

STRETCHES = 300
"""The chart's time axis has this many intervals. Each keeps its lowest and highest reading."""
PAST_TIMES, FORECAST_TIMES = 100, 16
"""The numbers of evenly spaced times at which the past and the future are estimated."""
SILENT_SPANS = 3
"""The chart extends past the last reading by at most this many times the span shown before it."""
FORECAST_GAPS = 3
"""Without `warn_within_seconds`, the forecast is this many of the usual gaps between readings."""
WARNING_GAPS = 12
"""`warn_within_seconds` spans at most this many gaps, so the forecast never fills the chart."""


def history(view: NetworkView, table: Table, row: int, gaps: int, learned: bool) -> dict[str, Any]:
    """The data for the chart of the location in this `row` of the table.

    The chart starts `gaps` gaps before the location's newest reading. It has estimates only if
    `learned` is true, meaning that the field model is ready.
    """
    snapshot = view.snapshots[view.quantity].only([row])
    within = snapshot.warn.within if snapshot.warn else 0.0
    gap = max(view.gap, within / WARNING_GAPS)
    newest = float(np.fmin(table["time"][row], view.until))
    since = float(np.fmax(newest - gaps * gap, snapshot.history_since))
    until = min(view.until, newest + SILENT_SPANS * gaps * gap)
    [readings] = thinned(snapshot, since, max(since, until), STRETCHES).values()

    past = ahead = np.empty(0)
    has_no_sensor = np.isnan(table["time"][row]) and not np.isnan(table["estimate"][row])
    if learned and (len(readings) or has_no_sensor):
        # If the readings are few, their times are included, so that the interval closes at each.
        past = np.linspace(since if has_no_sensor else readings.time[0], until, PAST_TIMES)
        past = np.union1d(past, readings.time if len(readings) <= PAST_TIMES else [])
        if until >= view.at:
            ahead = until + np.linspace(0, within or FORECAST_GAPS * gap, FORECAST_TIMES + 1)[1:]
    estimates = _estimates(snapshot, np.concatenate([past, ahead]))
    return {
        "at": view.at,
        "gap": gap,
        "line": record(table, row) | {"readings": pairs(readings)},
        "unbelieved_times": readings.time[~readings.believed].tolist(),
        "estimates": estimates[: len(past)],
        "forecast": estimates[len(past) :],
        "bands": _bands(snapshot, past),
    }


def _estimates(snapshot: Snapshot, times: Array) -> Any:
    """Rows of time, estimate, low and high."""
    if not len(times):
        return []
    found = snapshot.series(times)
    return np.column_stack([times, found.estimate, found.low, found.high]).tolist()


def _bands(snapshot: Snapshot, times: Array) -> Any:
    """Rows of start, end, low and high: the bands that the location was silent within."""
    if len(times) < 2 or snapshot.promises is None:
        return []
    # Look up the band between each two times, and join the stretches in which it is the same.
    bands = np.column_stack(snapshot.bands((times[:-1] + times[1:]) / 2))
    changes = np.flatnonzero(np.diff(bands, axis=0, prepend=np.nan).any(axis=1))
    starts, ends = times[changes], np.append(times[changes[1:]], times[-1])
    rows = np.column_stack([starts, ends, bands[changes]])
    return rows[~np.isnan(rows).any(axis=1)].tolist()
