"""The newest readings of a few locations, at a cost that the history's length does not raise."""

import numpy as np

from scheduler import Readings, Snapshot

MOST_ROWS = 250_000
"""Of all locations together, since they share the history."""


def recent(
    snapshot: Snapshot, rows: list[int], since: float, until: float
) -> tuple[list[Readings], float]:
    """Each of these rows' readings, and the time from which none is missing."""
    evidence = snapshot.model.evidence
    start, stop = evidence.record.position(since), evidence.record.position(until, "right")
    found = evidence.record[max(start, stop - MOST_ROWS) : stop]
    if stop - start > MOST_ROWS:
        since = found.time.item(0)
    found = found[np.isin(found.id, evidence.ids[rows])]
    return [found[found.id == evidence.ids[row]] for row in rows], since


def thin(readings: Readings, stretches: int) -> Readings:
    """One location's readings, keeping the lowest and highest of each stretch, and the newest."""
    if len(readings) <= 2 * stretches:
        return readings
    times = readings.time
    stretch = np.digitize(times, np.linspace(times[0], times[-1], stretches, endpoint=False))
    by_value = np.lexsort((readings.value, stretch))
    firsts = np.flatnonzero(np.diff(stretch, prepend=0))
    return readings[np.unique([*by_value[firsts], *by_value[firsts - 1], len(readings) - 1])]
