"""The thresholds panel: which locations are likely beyond a threshold, and which may cross one."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from service.dashboard.table import SIDES, by_crossing, by_risk, likely, record
from service.queries import Table

NAMES_SHOWN = 3
NO_CURRENT_READING = ("silent", "stuck", "stale", "new")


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
        warned = table[f"warned_{side}"]
        shown = "location", "estimate", chance, f"{chance}_within", "crossing_at"
        yield {
            "side": side,
            "threshold": thresholds.item() if len(thresholds) == 1 else None,
            "count": int(beyond.sum()) if learned else None,
            # These locations could be beyond the threshold without anyone knowing.
            "unknown": int((has_threshold & table["in_use"] & unsure & ~beyond).sum()),
            "first": [record(table, row, shown) for row in by_risk(table, side)[:NAMES_SHOWN]],
            "warned": int(warned.sum()),
            "soonest": [
                record(table, row, shown) for row in by_crossing(table, warned)[:NAMES_SHOWN]
            ],
        }
