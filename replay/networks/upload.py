"""`raptor-replay load`: sends a file's readings to a live network, where they stay."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from itertools import islice

import numpy as np
import pandas as pd

from replay.errors import ReplayError
from replay.networks.remote import unless_status
from replay.networks.transport import READINGS_PER_BATCH, Value
from replay.progress import Bar, no_bar
from replay.tables.dates import SECOND
from replay.tables.long_table import LongTable
from replay.tables.table import has_clock, located
from replay.wording import listing, option, spell_time
from service.client import Client

REASONS_KEPT = 5
UNNAMED = "value"
"""The name that a quantity gets if the user gave it none."""

log = logging.getLogger(__name__)


def upload(
    client: Client,
    readings: LongTable,
    end_now: bool = False,
    kinds: Sequence[str] = (),
    bar: Bar = no_bar,
) -> tuple[Counter[str], list[str]]:
    """Post the readings, oldest first. One item holds all of a location's values at one time.

    With `end_now`, all times are shifted so that the data ends now. `kinds` gives the kind (level,
    angle or total) of the file's first quantities, in order. Returns the number of items with each
    outcome, and the reasons for the first few rejections.
    """
    frame = readings.frame
    times = frame["time"].to_numpy() / SECOND
    if not has_clock(times):
        raise ReplayError(
            "this data has no times, so the network would learn a wrong step; add a time column"
        )
    if end_now:
        times += int(time.time()) - 1 - times[-1]
    if times[-1] > time.time():
        raise ReplayError(
            f"the data runs until {spell_time(times[-1])} UTC, which is in the future; "
            f"check {option('timezone')} and {option('date_format')}, "
            f"or give {option('end_now')} to move it"
        )
    _add_locations(client, readings)
    by_name = _name_quantities(client, readings)
    if kinds:
        named = {name: {"kind": kind} for name, kind in zip(readings.units, kinds, strict=False)}
        client.configure(**{"quantities": named} if by_name else {"kind": kinds[0]})

    starts_item = np.diff(frame["time"]) | np.diff(frame["location"].cat.codes)
    firsts = np.flatnonzero(np.append(True, starts_item))
    edges = np.append(firsts, len(frame))
    counts: Counter[str] = Counter()
    reasons: list[str] = []
    for start in range(0, len(firsts), READINGS_PER_BATCH):
        bar(start, len(firsts))
        rows = edges[start : start + READINGS_PER_BATCH + 1]
        names = frame["location"].iloc[rows[:-1]].tolist()
        values = _values(frame.iloc[rows[0] : rows[-1]], np.diff(rows), by_name)
        receipt = client.observe_many(names, values, times[rows[:-1]].tolist())
        counts.update(
            accepted=receipt.accepted,
            duplicate=receipt.duplicate,
            late=receipt.late,
            rejected=len(receipt.rejected),
        )
        for each in receipt.rejected[: REASONS_KEPT - len(reasons)]:
            reasons.append(f"{names[each.index]!r}: {each.reason}")
    return counts, reasons


def _add_locations(client: Client, readings: LongTable) -> None:
    """Add the file's locations. A location that already has a position on the service keeps it."""
    theirs = {}
    with unless_status(404):
        positions = {each.location: (each.lat, each.lon) for each in client.locations()}
        theirs = {name: at for name, at in positions.items() if None not in at}
    unplaced = [name for name in readings.locations if name not in theirs]
    client.put_locations(located(unplaced, readings.positions))
    if kept := [name for name, at in readings.positions.items() if theirs.get(name, at) != at]:
        log.warning("The network keeps its own positions of %s.", listing(kept, 6))


def _name_quantities(client: Client, readings: LongTable) -> bool:
    """Declare the file's quantities on a new network, and return whether to send values by name.

    A single quantity is sent as plain numbers, unless both the file and the network have named
    their quantities.
    """
    ours, theirs = list(readings.units), list(client.describe().settings["quantities"])
    if len(ours) == 1:
        return ours != [UNNAMED] and theirs not in ([], [UNNAMED])
    if not theirs:
        # Declare the quantities in the file's order, because the oldest row may lack the first one.
        # A gateway's API key cannot change settings; the quantities are then added as they arrive.
        with unless_status(403):
            client.configure(quantities={name: {} for name in ours})
    return True


def _values(rows: pd.DataFrame, sizes: np.ndarray, by_name: bool) -> list[Value]:
    """Group the rows into one value for each item. `sizes` is the number of rows in each item.

    A quantity that has no row is left out, because sending null would report a failed poll.
    """
    if not by_name:
        return list(rows["value"].tolist())
    pairs = zip(rows["quantity"].tolist(), rows["value"].tolist(), strict=True)
    return [dict(islice(pairs, size)) for size in sizes.tolist()]
