"""Downsamples a few locations' readings to as many points as a chart can show."""

from typing import Any

import numpy as np

from scheduler import Snapshot

Points = np.recarray[Any, Any]
"""Readings in order of time, with the fields of `NO_POINTS`."""
NO_POINTS: Points = np.recarray(
    0, [("id", np.int64), ("time", np.float64), ("value", np.float64), ("believed", np.bool_)]
)


def thinned(snapshot: Snapshot, since: float, until: float, stretches: int) -> dict[str, Points]:
    """Downsample each location's readings from `since` to `until`.

    That span is cut into `stretches` equal intervals. The lowest and highest reading in each are
    kept, and so is the newest reading.
    """
    seconds = (until - since) / stretches or 1.0
    names: dict[int, str] = {}
    parts = [NO_POINTS]
    for table in snapshot.readings(since, until):
        ids, firsts = np.unique(table["id"], return_index=True)
        names.update(zip(ids.tolist(), table["location"][firsts], strict=True))
        part = np.rec.fromarrays(
            [table["id"], table["time"], table["value"], table["believed"]], NO_POINTS.dtype
        )
        # Thinning a long part now bounds the memory. A short one can wait for the rest.
        parts.append(_extremes(part, seconds) if len(part) > 2 * stretches else part)
    kept = _extremes(np.concatenate(parts).view(np.recarray), seconds)
    found = {name: kept[kept.id == number] for number, name in names.items()}
    return dict.fromkeys(snapshot.locations, NO_POINTS) | found


def pairs(readings: Points) -> list[tuple[float, float]]:
    """The readings as (time, value) pairs, for JSON."""
    return list(zip(readings.time.tolist(), readings.value.tolist(), strict=True))


def _extremes(readings: Points, seconds: float) -> Points:
    # Intervals are aligned to the Unix epoch, so that each refresh keeps the same readings.
    stretch = readings.time // seconds
    order = np.lexsort((readings.value, stretch, readings.id))
    new_id = np.diff(readings.id[order], prepend=np.nan) != 0
    lowest = np.flatnonzero(new_id | (np.diff(stretch[order], prepend=np.nan) != 0))
    highest = lowest - 1  # each group's highest is just before the next group's lowest
    newest = len(readings) - 1 - np.unique(readings.id[::-1], return_index=True)[1]
    kept: Points = readings[np.unique(np.concatenate([order[lowest], order[highest], newest]))]
    return kept
