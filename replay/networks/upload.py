"""Send readings to a live network, and leave them there."""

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
from replay.progress import Progress, no_progress
from replay.tables.dates import SECOND
from replay.tables.long_table import LongTable
from replay.tables.table import has_clock, located
from replay.wording import listing, spell_time
from service.client import Client

REASONS_KEPT = 5
UNNAMED = "value"

log = logging.getLogger(__name__)


def upload(
    client: Client,
    readings: LongTable,
    end_now: bool = False,
    kinds: Sequence[str] = (),
    progress: Progress = no_progress,
) -> tuple[Counter[str], list[str]]:
    """Post the readings, oldest first. An item holds a location's values at one time.

    `kinds` become settings of the first so many quantities.
    Gives the receipts' totals, and the reasons for the first few rejections.
    """
    frame = readings.frame
    times = frame["time"].to_numpy() / SECOND
    if not has_clock(times):
        raise ReplayError(
            "this data has no times, and would teach the network a false pace; add a time column"
        )
    if end_now:
        times += int(time.time()) - 1 - times[-1]
    if times[-1] > time.time():
        raise ReplayError(
            f"the data runs until {spell_time(times[-1])} UTC, which is in the future; "
            "check --timezone and --date-format, or give --end-now to move it"
        )
    _place(client, readings)
    by_name = _name_quantities(client, readings)
    if kinds:
        named = {name: {"kind": kind} for name, kind in zip(readings.units, kinds, strict=False)}
        client.configure(**{"quantities": named} if by_name else {"kind": kinds[0]})

    moves_on = np.diff(frame["time"]) | np.diff(frame["location"].cat.codes)
    firsts = np.flatnonzero(np.append(True, moves_on))
    edges = np.append(firsts, len(frame))
    counts: Counter[str] = Counter()
    reasons: list[str] = []
    starts = range(0, len(firsts), READINGS_PER_BATCH)
    for start in progress(starts, f"the upload of {len(frame):,} readings"):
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


def _place(client: Client, readings: LongTable) -> None:
    """Add the new locations, and place those that have no position. The rest do not move."""
    theirs = {}
    with unless_status(404):
        positions = {each.location: (each.lat, each.lon) for each in client.locations()}
        theirs = {name: at for name, at in positions.items() if None not in at}
    unplaced = [name for name in readings.locations if name not in theirs]
    client.put_locations(located(unplaced, readings.positions))
    if kept := [name for name, at in readings.positions.items() if theirs.get(name, at) != at]:
        log.warning("The network keeps its own positions of %s.", listing(kept, 6))


def _name_quantities(client: Client, readings: LongTable) -> bool:
    """Whether values go by name. A lone quantity does only if the network's have names too."""
    ours, theirs = list(readings.units), list(client.describe().settings["quantities"])
    if len(ours) == 1:
        return ours != [UNNAMED] and theirs not in ([], [UNNAMED])
    if not theirs:
        # The first one named is the network's first, though the oldest row may lack it.
        # A gateway's key may not say so, and leaves it to the order of the readings.
        with unless_status(403):
            client.configure(quantities={name: {} for name in ours})
    return True


def _values(rows: pd.DataFrame, sizes: np.ndarray, by_name: bool) -> list[Value]:
    """Each item's value or values. A blank is left out, since a null would be a failed poll."""
    if not by_name:
        return list(rows["value"].tolist())
    pairs = zip(rows["quantity"].tolist(), rows["value"].tolist(), strict=True)
    return [dict(islice(pairs, size)) for size in sizes.tolist()]
