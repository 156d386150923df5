"""Send a record to a live network, and leave it there."""

import time
from collections import Counter

from replay.errors import ReplayError
from replay.networks.client import Client
from replay.networks.transport import READINGS_PER_BATCH, as_values
from replay.progress import Progress, no_progress
from replay.tables import Record
from replay.tables.table import located, spell_time

REASONS_KEPT = 5
UNNAMED = "value"


def upload(
    client: Client, network: str, record: Record, progress: Progress = no_progress
) -> tuple[Counter[str], list[str]]:
    """Post every reading at its own time, oldest first. No setting changes.

    Gives the receipts' totals, and the reasons for the first few rejections.
    """
    if record.times[-1] > time.time():
        raise ReplayError(
            f"the data runs until {spell_time(record.times[-1])} UTC, which is in the future; "
            "check --timezone and --date-format, or give --end-now to move it"
        )
    # An operator's own positions stay as they are.
    known = client.locations_of(network)
    new = [name for name in record.locations if name not in known]
    client.register(network, located(new, record.positions))
    # A lone quantity goes by its name only if the network's have names too.
    quantities: list[str | None] = list(record.units)
    if len(quantities) == 1:
        theirs = client.quantities_of(network)
        if quantities == [UNNAMED] or theirs in ([], [UNNAMED]):
            quantities = [None]

    counts: Counter[str] = Counter()
    reasons: list[str] = []
    starts = range(0, len(record.times), READINGS_PER_BATCH)
    for start in progress(starts, f"the upload of {len(record.times):,} readings"):
        batch = slice(start, start + READINGS_PER_BATCH)
        names = [record.locations[place] for place in record.places[batch].tolist()]
        values = as_values(record.values[batch], quantities)
        receipt = client.post(network, names, values, record.times[batch].tolist())
        counts.update(
            accepted=receipt.accepted,
            duplicate=receipt.duplicate,
            late=receipt.late,
            rejected=len(receipt.rejected),
        )
        for each in receipt.rejected[: REASONS_KEPT - len(reasons)]:
            reasons.append(f"{names[each.index]!r}: {each.reason}")
    return counts, reasons
