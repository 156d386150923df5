"""One location's readings, and what the field model makes of the time between them."""

import math

import numpy as np

from scheduler import Snapshot
from service.dashboard.estimates import Figures, learn_in_time
from service.dashboard.readings import Points, thinned
from service.dashboard.schemas import Band, History, HistoryQuery
from service.dashboard.view import NetworkView
from service.errors import NotFound
from service.store import Store

STRETCHES = 300
BAND_TIMES = 120
SILENT_SPANS = 3
"""A longer silence than this is cut off, since it would squeeze the readings into a line."""


async def history(store: Store, query: HistoryQuery) -> History:
    """The span is counted back from the location's newest reading, however long ago that was."""
    view = await NetworkView.take(store, query)
    snapshot = await view.snapshot_of(store, [query.location])
    if not snapshot.locations or query.location not in view.locations:
        raise NotFound(f"this network has no location {query.location!r}")
    row = view.locations.index(query.location)
    newest, span = float(np.fmin(view.table["time"][row], view.until)), query.cycles * view.cycle
    since = float(np.fmax(newest - span, snapshot.history_since))
    until = min(view.until, newest + SILENT_SPANS * span)

    found = await store.ask(
        view.name, math.inf, thinned, snapshot, since, max(since, until), STRETCHES
    )
    readings = found[query.location]
    learned = await learn_in_time(store, view.name, [snapshot])
    band: Band = []
    if learned and len(readings):
        band = await store.ask(view.name, math.inf, _band, snapshot, readings, until)
    figures = await Figures.of(store, view.name, snapshot, view.at, learned)
    return History(
        at=view.at,
        line=view.line(row, figures, 0, readings),
        unbelieved_times=readings.time[~readings.believed].tolist(),
        band=band,
        hand_outs=view.table["hand_outs"].item(row),
    )


def _band(snapshot: Snapshot, readings: Points, until: float) -> Band:
    """From the first reading on. Where readings are few, it closes at each."""
    times = np.linspace(readings.time[0], until, BAND_TIMES)
    times = np.union1d(times, readings.time if len(readings) <= BAND_TIMES else [])
    found = snapshot.series(times)
    columns = times, found.estimate, found.low, found.high
    return list(zip(*(each.ravel().tolist() for each in columns), strict=True))
