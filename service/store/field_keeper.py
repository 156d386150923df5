"""Keeps a network's field model up with its readings, without ever holding up ingest.

The model is a pure function of the reading log, so it can be advanced at any time and in any
pieces. If readings outrun it too far, it skips ahead; that starts a new epoch in Redis, which
every other worker adopts.
"""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import numpy as np

from scheduler.columns import Array
from scheduler.estimates import FieldReader
from scheduler.field import Field
from service import work
from service.errors import Unavailable
from service.store import chunks, scripts
from service.store.fold import Fold
from service.store.journal import Journal

MOST_BEHIND = 100_000
"""Readings, or ten a location if that is more. It bounds how long an estimate can take."""
SAVE_EVERY = 5_000
"""Readings, or five a location if that is more."""
_LARGEST_KEPT_WARM = 20_000
"""Locations. A larger network's model is built only if someone asks for it."""
_BACKGROUND_ROWS = 128
_HEAVY_LOCATIONS = 300
_HEAVY_ROWS = 64
_MOST_SKIPS = 5


class FieldKeeper:
    """Belongs to one fold, and goes when that is reloaded."""

    def __init__(self, fold: Fold, journal: Journal) -> None:
        self._fold = fold
        self._journal = journal
        self._lock = asyncio.Lock()
        self._reader: FieldReader | None = None
        self._epoch = 0
        self._loaded_position = 0
        self._chunk: tuple[int, Array] = (0, np.empty(0))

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
            if reader.position < position:
                return False
            await self._save(reader, self._epoch)
            return True

    async def _advance(self, end: int, most_rows: int | None = None) -> FieldReader:
        most_behind = max(MOST_BEHIND, 10 * self._fold.network.roster.size)
        head = self._journal.head
        # Taken out meanwhile, so that a failure half-way leaves no half-advanced model behind.
        reader, self._reader = self._reader, None
        if (
            reader is None
            or head.field_epoch > self._epoch
            or head.field_position > max(reader.position, self._loaded_position) + SAVE_EVERY
        ):
            reader = await self._load()
        skips = 0
        while reader.position < end:
            start, rows = await self._rows_from(max(reader.position, end - most_behind))
            if start > reader.position:
                if (skips := skips + 1) > _MOST_SKIPS:
                    raise Unavailable("the field model is catching up; try again shortly")
                reader.position = start
                if not await self._save(reader, self._epoch + 1):
                    reader = await self._load()
                continue
            rows = rows[: end - start][:most_rows]
            await work.run(self.heavy or len(rows) > _HEAVY_ROWS, reader.read, rows)
            if most_rows:
                break
        self._reader = reader
        return reader

    async def _rows_from(self, position: int) -> tuple[int, Array]:
        """The next run of kept rows at or after `position`, and the position of its first."""
        log = self._fold.network.log
        start, rows = self._chunk
        if position < log.start and not start <= position < start + len(rows):
            for note in await chunks.index(self._journal):
                if note.start + note.rows > position and note.start < log.start:
                    start, rows = note.start, await chunks.fetch(self._journal, [note.start])
                    if len(rows):
                        break
        if position < log.start and position < start + len(rows):
            self._chunk = start, rows
            return max(position, start), rows[max(position - start, 0) :]
        self._chunk = (0, np.empty(0))
        return max(position, log.start), log.since(position)

    async def _load(self) -> FieldReader:
        _, epoch, position, model = await self._journal.run(scripts.LOAD_FIELD)
        self._epoch, self._loaded_position = int(epoch), int(position)
        if not model:
            return FieldReader()
        return FieldReader(await work.run(self.heavy, unpack_field, model), int(position))

    async def _save(self, reader: FieldReader, epoch: int) -> bool:
        model = await work.run(self.heavy, _pack, reader.field)
        reply = await self._journal.run(
            scripts.SAVE_FIELD, *self._fold.cursor, self._epoch, epoch, reader.position, model
        )
        if saved := bool(reply[0] == b"ok"):
            self._epoch = epoch
            self._journal.head.field_position = reader.position
        return saved


def _pack(field: Field) -> bytes:
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **field.state())
    return buffer.getvalue()


def unpack_field(model: bytes) -> Field:
    """The model as it was saved."""
    with np.load(io.BytesIO(model), allow_pickle=False) as arrays:
        return Field.from_state(dict(arrays))
