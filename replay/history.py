"""Warm a live network up with recorded readings, and leave it there."""

import time
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from replay.client import ITEMS_PER_REQUEST, Client
from replay.errors import ReplayError
from replay.progress import Progress, silently
from replay.tables import Table
from replay.tables.table import spell_time

REASONS_KEPT = 5


@dataclass
class Loaded:
    """What the service did with the readings."""

    counts: Counter[str] = field(default_factory=Counter)
    reasons: list[str] = field(default_factory=list)
    """Why the first few rejected ones were."""


def load_history(
    client: Client, network: str, table: Table, progress: Progress = silently
) -> Loaded:
    """Post every reading, oldest first. No setting changes, so the live pace is still learned."""
    if table.times[-1] > time.time():
        raise ReplayError(
            f"the data runs until {spell_time(table.times[-1])} UTC, which is in the future; "
            "check --timezone and --date-format, or give --end-now to move it"
        )
    client.register(network, _locations(client, network, table))
    steps, columns = np.nonzero(~np.isnan(table.values))
    starts = range(0, len(steps), ITEMS_PER_REQUEST)
    loaded = Loaded()
    with progress(f"the upload of {len(steps):,} readings", len(starts)) as advance:
        for start in starts:
            step, column = (each[start : start + ITEMS_PER_REQUEST] for each in (steps, columns))
            names = [table.locations[each] for each in column.tolist()]
            values, times = table.values[step, column].tolist(), table.times[step].tolist()
            receipt = client.post(network, names, values, times)
            loaded.counts.update(
                accepted=receipt.accepted,
                duplicate=receipt.duplicate,
                late=receipt.late,
                rejected=len(receipt.rejected),
            )
            loaded.reasons += [
                f"{names[each.index]!r}: {each.reason}"
                for each in receipt.rejected[: REASONS_KEPT - len(loaded.reasons)]
            ]
            advance()
    return loaded


def _locations(client: Client, network: str, table: Table) -> list[dict[str, str | float]]:
    """The locations that are new to the network: an operator's own positions stay as they are."""
    known, positions = client.locations_of(network), table.positions or {}
    return [
        {"location": name, **dict(zip(("lat", "lon"), positions.get(name, ()), strict=False))}
        for name in table.locations
        if name not in known
    ]
