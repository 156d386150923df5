"""The thresholds panel: which locations are likely to be beyond a threshold."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from service.dashboard.table import SIDES, by_risk, likely, record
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
        riskiest = by_risk(table, side)[:NAMES_SHOWN]
        yield {
            "side": side,
            "threshold": thresholds.item() if len(thresholds) == 1 else None,
            "count": int(beyond.sum()) if learned else None,
            # These locations could be beyond the threshold without anyone knowing.
            "unknown": int((has_threshold & table["enabled"] & unsure & ~beyond).sum()),
            "first": [record(table, row, ("location", "estimate", chance)) for row in riskiest],
        }
