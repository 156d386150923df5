"""History's unit of storage: a run of rows of the reading log."""

import msgspec
import numpy as np
from numpy.lib import recfunctions

from scheduler.columns import Array
from scheduler.ledger import Kind
from service.store.journal import Journal

MOST_ROWS = 8_192
"""A page of history reads whole chunks, so a checkpoint cuts its rows into several."""
_ROW = np.dtype([("id", "<u4"), ("time", "<f8"), ("value", "<f8"), ("kind", "u1")])
_OVERHEAD_BYTES = 256
"""What a chunk's note and Redis's bookkeeping take, added so that small chunks count too."""


class Note(msgspec.Struct):
    """A chunk's line in the index."""

    start: int
    rows: int
    bytes: int
    spans: list[tuple[float, float]]
    """The times that it covers. Late readings get a span of their own, to keep both narrow."""


_decode_notes = msgspec.json.Decoder(list[Note]).decode


def spans(rows: Array) -> list[tuple[float, float]]:
    """The earliest and latest time of the accepted rows, and of the late ones."""
    times, kinds = rows[:, 1], rows[:, 3]
    groups = times[kinds <= Kind.SUSPECT], times[kinds == Kind.LATE]
    return [(float(group.min()), float(group.max())) for group in groups if len(group)]


def pack(rows: Array, start: int) -> tuple[bytes, bytes]:
    """A chunk and its note."""
    chunk = recfunctions.unstructured_to_structured(rows, _ROW).tobytes()
    note = Note(start, len(rows), len(chunk) + _OVERHEAD_BYTES, spans(rows))
    return chunk, msgspec.json.encode(note)


async def index(journal: Journal) -> list[Note]:
    """The kept chunks, oldest first."""
    notes = await journal.link.command("LRANGE", journal.keys.history_index, 0, -1)
    return _decode_notes(b"[%b]" % b",".join(notes))


async def fetch(journal: Journal, starts: list[int]) -> Array:
    """The rows of these chunks, less those of any that have been trimmed since."""
    found = await journal.link.command("HMGET", journal.keys.history, *starts) if starts else []
    packed = np.frombuffer(b"".join(filter(None, found)), _ROW)
    return np.column_stack([packed[name] for name in _ROW.names or ()])
