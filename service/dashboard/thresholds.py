"""The thresholds panel: which locations are likely beyond a threshold, and which may cross one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from service.dashboard.table import LIKELY, SIDES, by_crossing, by_risk, likely, record
from service.queries import Table

NAMES_SHOWN = 3
NO_CURRENT_READING = ("silent", "stuck", "stale", "new")
_SHOWN = "location", "estimate", "value", "low", "high", "crossing_at"


def crossings(table: Table, learned: bool, stopped: bool) -> Iterator[dict[str, Any]]:
    """Yields a summary for the `above` thresholds and one for the `below`, if any are set.

    `learned` means that the field model is ready. `stopped` means that the network's readings have
    stopped arriving.
    """
    for side in SIDES:
        has_threshold, beyond = ~np.isnan(table[side]), likely(table, side)
        if not has_threshold.any():
            continue
        thresholds, chance = np.unique(table[side][has_threshold]), f"chance_{side}"
        unsure = stopped | np.isnan(table[chance]) | np.isin(table["status"], NO_CURRENT_READING)
        watched, warned = has_threshold & table["in_use"], table[f"warned_{side}"]
        stays_clear = ~np.isnan(table["warning"]) & (table[f"{chance}_within"] < LIKELY)
        shown = *_SHOWN, chance, f"{chance}_within"
        yield {
            "side": side,
            "threshold": thresholds.item() if len(thresholds) == 1 else None,
            "count": int(beyond.sum()) if learned else None,
            # These locations could be beyond the threshold without anyone knowing.
            "unknown": int((watched & unsure & ~beyond).sum()),
            "stays_clear": bool(stays_clear[watched].all()),
            "first": [record(table, row, shown) for row in by_risk(table, side)[:NAMES_SHOWN]],
            "warned": int(warned.sum()),
            "soonest": [
                record(table, row, shown) for row in by_crossing(table, warned)[:NAMES_SHOWN]
            ],
        }
