"""Queries on the kept history: in time order, each reading once, a bounded stretch at a time."""

import math
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scheduler import Network
from scheduler.columns import Array
from scheduler.ledger import Kind
from service import work
from service.errors import no_such_location
from service.store import chunks
from service.store.fold import Fold
from service.store.journal import Journal

_STRETCH_BYTES = 1_000_000
_FIRST_BYTES_PER_ROW = 40
_STRETCHES_PER_PAGE = 20
_HEAVY_ROWS = 20_000


class Cursor(NamedTuple):
    """Readings sort by time, then by location id. A query resumes after this point."""

    time: float
    id: int = -1

    def __str__(self) -> str:
        return f"{self.time!r}_{self.id}"

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        """The inverse of `str`."""
        time, _, location_id = text.partition("_")
        return cls(float(time), int(location_id))


class History:
    """A network's history as of one moment: its chunks, and the rows not yet in any."""

    def __init__(self, fold: Fold, journal: Journal, location: str | None = None) -> None:
        roster = fold.network.roster
        if location is not None and location not in roster.rows:
            raise no_such_location(location)
        chosen = slice(None)
        if location is not None:
            chosen = slice(roster.rows[location], roster.rows[location] + 1)
        self._journal = journal
        self._ids = roster.id[chosen].copy()
        self._names = roster.names[chosen]
        self._archived = journal.head.archived
        self._recent = fold.network.log.since(self._archived)

    @staticmethod
    def working_bytes(network: Network) -> int:
        """About how much memory a query takes while its reply is read."""
        return 16 * network.roster.size + min(128 * network.log.end, 8 * _STRETCH_BYTES)

    async def earliest(self) -> float | None:
        """The time of the oldest kept reading."""
        spans = [span for note in await chunks.index(self._journal) for span in note.spans]
        return min((first for first, _ in spans + chunks.spans(self._recent)), default=None)

    async def page(self, after: Cursor, until: float, limit: int) -> tuple[Array, Cursor | None]:
        """Up to `limit` rows, and where the next page starts if there may be one."""
        found: list[Array] = []
        first_bytes = min(limit * _FIRST_BYTES_PER_ROW, _STRETCH_BYTES)
        async for rows, resume in self.stretches(after, until, first_bytes):
            found.append(rows)
            if sum(map(len, found)) > limit:
                rows = np.concatenate(found)[:limit]
                return rows, Cursor(float(rows[-1, 1]), int(rows[-1, 0]))
            if len(found) == _STRETCHES_PER_PAGE:
                return np.concatenate(found), resume
        return np.concatenate(found), None

    async def stretches(
        self, after: Cursor, until: float, stretch_bytes: int = _STRETCH_BYTES
    ) -> AsyncIterator[tuple[Array, Cursor | None]]:
        """Rows of the reading log, window by window of time, each with the next one's start.

        The first reads about `stretch_bytes`, and later ones grow to the full size.
        """
        spans = sorted(
            (first, last, note.start, note.bytes)
            for note in await chunks.index(self._journal)
            for first, last in note.spans
            if note.start < self._archived and first <= until
        )
        while True:
            spans = [span for span in spans if span[1] >= after.time]
            # A window holds every chunk that reaches into it, so it ends where the next begins.
            wanted: dict[int, int] = {}
            horizon, new_bytes = math.inf, 0
            for first, _, start, size in spans:
                if first > after.time:
                    # Chunks that overlap are read again, so a window grows along with them.
                    if new_bytes > max(stretch_bytes, sum(wanted.values()) - new_bytes):
                        horizon = first
                        break
                    new_bytes += size
                wanted[start] = size
            end = min(until, math.nextafter(horizon, -math.inf))
            recent = self._recent[np.flatnonzero(self._recent[:, 1] <= end)]
            rows = np.concatenate([await chunks.fetch(self._journal, sorted(wanted)), recent])
            rows = await work.run(len(rows) > _HEAVY_ROWS, self._select, rows, after, end)
            if horizon == math.inf:
                yield rows, None
                return
            after, stretch_bytes = Cursor(horizon), min(4 * stretch_bytes, _STRETCH_BYTES)
            yield rows, after

    def columns(self, rows: Array) -> dict[str, NDArray[Any]]:
        """Rows as the table that users see."""
        places = self._ids.searchsorted(rows[:, 0]).tolist()
        names = np.array([self._names[place] for place in places], object)
        return {"time": rows[:, 1], "location": names, "value": rows[:, 2]}

    def _select(self, rows: Array, after: Cursor, end: float) -> Array:
        ids, times, _, kinds = rows.T
        later = (times > after.time) | ((times == after.time) & (ids > after.id))
        rows = rows[later & (times <= end) & (kinds != Kind.FORGOTTEN) & np.isin(ids, self._ids)]
        rows = rows[np.lexsort((rows[:, 0], rows[:, 1]))]
        # The sort is stable, so of a reading sent twice the first to arrive is kept.
        first = np.ones(len(rows), np.bool_)
        first[1:] = (rows[1:, :2] != rows[:-1, :2]).any(axis=1)
        return np.asarray(rows[first])
