"""The readings that a field model has yet to learn from, thinned if there are too many."""

from dataclasses import dataclass

import numpy as np

from scheduler import Network
from scheduler.columns import Array
from scheduler.ledger import Kind
from service import work
from service.store import chunks
from service.store.journal import Journal

LEAST_BEHIND = 20_000
_FETCH_BYTES = 2_000_000
_HEAVY_ROWS = 20_000


@dataclass(slots=True)
class Backlog:
    """Rows of the reading log up to position `end`."""

    rows: Array
    end: int
    thinned: bool


def most_behind(locations: int) -> int:
    """How many readings a model learns from in one go. It bounds how long an estimate takes."""
    return max(LEAST_BEHIND, min(200 * locations, 5 * LEAST_BEHIND), 6 * locations)


async def gather(network: Network, journal: Journal, start: int) -> Backlog:
    """Everything from `start` on: the older part from history, the rest from memory."""
    archived, recent = network.log.start, network.log.since(start)
    end = max(start, archived) + len(recent)
    size = max(network.roster.size, 1)
    too_many, each = end - start > most_behind(size), most_behind(size) // size // 2

    rows = recent[:0]
    notes = await chunks.index(journal) if start < archived else []
    wanted: list[chunks.Note] = []
    for note in notes:
        note_end = note.start + note.rows
        if start < note_end <= archived:
            wanted.append(note)
            if note_end == archived or sum(chunk.bytes for chunk in wanted) > _FETCH_BYTES:
                fetched = await chunks.fetch(journal, [chunk.start for chunk in wanted])
                # History is trimmed from its oldest end, so positions count back from the newest.
                rows, wanted = np.concatenate([rows, fetched[start - note_end :]]), []
                if too_many:
                    rows = await work.run(len(rows) > _HEAVY_ROWS, _newest, rows, each)
    rows = np.concatenate([rows, recent]) if len(rows) else recent
    if not too_many and len(rows) == end - start:
        return Backlog(rows, end, thinned=False)
    return Backlog(await work.run(len(rows) > _HEAVY_ROWS, _newest, rows, each), end, thinned=True)


def _newest(rows: Array, each: int) -> Array:
    """The last rows of each location, in time order: history may come one location at a time."""
    rows = rows[rows[:, 3] != Kind.LATE]
    rows = rows[rows[:, 0].argsort(kind="stable")]
    ids = rows[:, 0].copy()
    rows = rows[ids.searchsorted(ids, side="right") - np.arange(len(ids)) <= each]
    times = np.where(rows[:, 3] == Kind.FORGOTTEN, np.inf, rows[:, 1])
    return np.asarray(rows[times.argsort(kind="stable")])
