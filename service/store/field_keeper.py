"""Keeps a network's field model up with its readings, without ever holding up ingest.

The model is a pure function of the reading log, so it can be advanced at any time and in any
pieces. If readings outrun it too far, it learns only from each location's newest; that starts a
new epoch in Redis, which every other worker adopts.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from scheduler.estimates import FieldReader
from service import work
from service.errors import Unavailable
from service.store import backlog, saved_field
from service.store.fold import Fold
from service.store.journal import Journal

SAVE_EVERY = 5_000
"""Readings, or five a location if that is more."""
_LARGEST_KEPT_WARM = 20_000
"""Locations. A larger network's model is built only if someone asks for it."""
_BACKGROUND_ROWS = 32
_HEAVY_LOCATIONS = 300
_HEAVY_ROWS = 64
_MOST_TRIES = 5


class FieldKeeper:
    """Belongs to one fold, and goes when that is reloaded."""

    def __init__(self, fold: Fold, journal: Journal) -> None:
        self._fold = fold
        self._journal = journal
        self._lock = asyncio.Lock()
        self._reader: FieldReader | None = None
        self._epoch = 0
        self._loaded_position = 0
        self._backlog: backlog.Backlog | None = None

    @property
    def heavy(self) -> bool:
        """Whether a question to the model belongs in a thread."""
        return self._fold.network.roster.size > _HEAVY_LOCATIONS

    @property
    def due(self) -> bool:
        """Whether the model in Redis is far enough behind to be worth advancing."""
        network = self._fold.network
        behind = network.log.end - self._journal.head.field_position
        size = network.roster.size
        return size <= _LARGEST_KEPT_WARM and behind > max(SAVE_EVERY, 5 * size)

    @asynccontextmanager
    async def at(self, position: int) -> AsyncIterator[FieldReader]:
        """Sole use of the model, once it has read the log up to `position` at least."""
        async with self._lock:
            reader = await self._advance(position)
            self._fold.network.field_reader = reader
            yield reader

    async def work_towards(self, position: int) -> bool:
        """A little background work. Saves the model and returns True once it is at `position`."""
        async with self._lock:
            reader = await self._advance(position, _BACKGROUND_ROWS)
            if not self._has_read(reader, position):
                return False
            await self._save(reader, self._epoch)
            return True

    def _has_read(self, reader: FieldReader, position: int) -> bool:
        # Part-way through a thinned backlog, the reader's position means nothing.
        return reader.position >= position and not (self._backlog and self._backlog.thinned)

    async def _advance(self, end: int, most_rows: int | None = None) -> FieldReader:
        head = self._journal.head
        # Taken out meanwhile, so that a failure half-way leaves no half-advanced model behind.
        reader, self._reader = self._reader, None
        if (
            reader is None
            or head.field_epoch > self._epoch
            or head.field_position > max(reader.position, self._loaded_position) + SAVE_EVERY
        ):
            reader = await self._load()
        for _ in range(_MOST_TRIES):
            if self._has_read(reader, end):
                break
            reader = await self._learn(reader, most_rows)
            if most_rows:
                break
        else:
            raise Unavailable("the field model is catching up; try again shortly")
        self._reader = reader
        return reader

    async def _learn(self, reader: FieldReader, most_rows: int | None) -> FieldReader:
        unread = self._backlog = self._backlog or await backlog.gather(
            self._fold.network, self._journal, reader.position
        )
        rows = unread.rows[:most_rows]
        # Any reading may set off a spell of training, which background work must not make felt.
        heavy = self.heavy or most_rows is not None or len(rows) > _HEAVY_ROWS
        await work.run(heavy, reader.read, rows)
        unread.rows = unread.rows[len(rows) :]
        if len(unread.rows):
            return reader
        self._backlog, reader.position = None, unread.end
        if unread.thinned and not await self._save(reader, self._epoch + 1):
            return await self._load()  # another worker's epoch came first
        return reader

    async def _load(self) -> FieldReader:
        self._epoch, self._loaded_position, model = await saved_field.load(self._journal)
        self._backlog = None
        if not model:
            return FieldReader()
        field = await work.run(self.heavy, saved_field.unpack_field, model)
        return FieldReader(field, self._loaded_position)

    async def _save(self, reader: FieldReader, epoch: int) -> bool:
        model = await work.run(self.heavy, saved_field.pack_field, reader.field)
        new = saved_field.Saved(epoch, reader.position, model)
        if saved := await saved_field.save(self._journal, self._fold.cursor, self._epoch, new):
            self._epoch = epoch
            self._journal.head.field_position = reader.position
        return saved
