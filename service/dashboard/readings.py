"""A few locations' readings, thinned to what a drawing can show."""

import numpy as np

from scheduler import Readings, Snapshot


def thinned(snapshot: Snapshot, since: float, until: float, stretches: int) -> dict[str, Readings]:
    """Each location's lowest and highest reading of each stretch of time, and its newest."""
    seconds = (until - since) / stretches or 1.0
    names: dict[int, str] = {}
    parts = []
    for table in snapshot.readings(since, until):
        ids, firsts = np.unique(table["id"], return_index=True)
        names.update(zip(ids.tolist(), table["location"][firsts], strict=True))
        part = Readings.of(table["id"], table["time"], table["value"], ~table["believed"])
        parts.append(_extremes(part, seconds))
    kept = _extremes(Readings.join(parts), seconds)
    found = {name: kept[kept.id == number] for number, name in names.items()}
    return dict.fromkeys(snapshot.locations, Readings.of()) | found


def _extremes(readings: Readings, seconds: float) -> Readings:
    # Stretches are counted from the epoch, so that the same readings stay as the view moves on.
    stretch = readings.time // seconds
    order = np.lexsort((readings.value, stretch, readings.id))
    new_id = np.diff(readings.id[order], prepend=np.nan) != 0
    lowest = np.flatnonzero(new_id | (np.diff(stretch[order], prepend=np.nan) != 0))
    newest = len(readings) - 1 - np.unique(readings.id[::-1], return_index=True)[1]
    return readings[np.unique(np.concatenate([order[lowest], order[lowest - 1], newest]))]
