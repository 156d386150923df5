"""The newest readings of a few locations, at a cost that the history's length does not raise."""

import numpy as np

from scheduler.columns import Array
from scheduler.ledger import Kind
from service import work
from service.store import chunks
from service.store.mirror import Mirror

MOST_ROWS = 250_000
"""Of all locations together, since they share the history's chunks."""
_HEAVY_ROWS = 20_000


class Recent:
    """A network's history as of one moment, read from its newest end."""

    def __init__(self, mirror: Mirror) -> None:
        self._journal = mirror.journal
        self._archived = mirror.journal.head.archived
        self._unarchived = mirror.fold.network.log.since(self._archived)

    async def rows(self, ids: Array, since: float, until: float) -> tuple[Array, float]:
        """Rows of the reading log by id and time, and the time from which none is missing."""
        starts: list[int] = []
        room = MOST_ROWS
        ends = (
            (max(ends), note.start, note.rows)
            for note in await chunks.index(self._journal)
            if note.start < self._archived
            and (ends := [last for first, last in note.spans if first <= until and last >= since])
        )
        for end, start, rows in sorted(ends, reverse=True):
            if room <= 0:
                since = min(end, until)
                break
            starts.append(start)
            room -= rows
        found = np.concatenate(
            [await chunks.fetch(self._journal, sorted(starts)), self._unarchived]
        )
        return await work.run(len(found) > _HEAVY_ROWS, _select, found, ids, since, until), since


def _select(rows: Array, ids: Array, since: float, until: float) -> Array:
    wanted = (rows[:, 1] >= since) & (rows[:, 1] <= until) & (rows[:, 3] != Kind.FORGOTTEN)
    rows = rows[wanted & np.isin(rows[:, 0], ids)]
    # Of a reading sent twice, this keeps the first to arrive.
    return np.asarray(rows[np.unique(rows[:, :2], axis=0, return_index=True)[1]])


def thin(rows: Array, stretches: int) -> Array:
    """One location's rows, keeping the lowest and highest of each stretch, and the newest."""
    if len(rows) <= 2 * stretches:
        return rows
    times = rows[:, 1]
    stretch = np.digitize(times, np.linspace(times[0], times[-1], stretches, endpoint=False))
    by_value = np.lexsort((rows[:, 2], stretch))
    firsts = np.flatnonzero(np.diff(stretch, prepend=0))
    return np.asarray(rows[np.unique([*by_value[firsts], *by_value[firsts - 1], len(rows) - 1])])
