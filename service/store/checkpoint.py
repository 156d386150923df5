"""A fold as a Redis hash of JSON: try `HGET raptor:{default}:checkpoint beliefs.mean`."""

from typing import Any

import msgspec
import numpy as np

from service import work
from service.errors import Unavailable
from service.store import chunks, scripts, staging
from service.store.fold import Fold
from service.store.journal import Journal

_HEAVY_LOCATIONS = 500
_HEAVY_BYTES = 200_000

_encode = msgspec.json.Encoder(enc_hook=np.ndarray.tolist).encode


def to_fields(state: dict[str, dict[str, Any]]) -> list[bytes]:
    """Alternating names and values."""
    fields: list[bytes] = []
    for part, values in state.items():
        for name, value in values.items():
            fields += f"{part}.{name}".encode(), _encode(value)
    return fields


def from_fields(fields: list[bytes]) -> Fold:
    """The fold that `to_fields` was given, or an empty one if there are none."""
    state: dict[str, dict[str, Any]] = {}
    for key, value in zip(fields[::2], fields[1::2], strict=True):
        part, _, name = key.decode().partition(".")
        if name:
            state.setdefault(part, {})[name] = msgspec.json.decode(value)
    return Fold.from_state(state) if state else Fold()


async def load(journal: Journal) -> Fold:
    """The network as of its checkpoint."""
    fields = await journal.link.command("HGETALL", journal.keys.checkpoint)
    try:
        return await work.run(sum(map(len, fields)) > _HEAVY_BYTES, from_fields, fields)
    except (ValueError, LookupError, TypeError) as error:
        raise Unavailable(
            f"the checkpoint of network {journal.name!r} cannot be read, and was left untouched; "
            "restore the network from a backup, or delete it"
        ) from error


class Snapshot:
    """A fold at one moment, copied so that it can be saved while the mirror moves on."""

    def __init__(self, fold: Fold, archived: int) -> None:
        self._state = fold.state()
        self._heavy = fold.network.roster.size > _HEAVY_LOCATIONS
        self._cursor = fold.cursor
        self._archived = archived
        self._rows = fold.network.log.since(archived)
        self._end = fold.network.log.end
        self.journal_bytes = fold.journal_bytes

    async def save(self, journal: Journal, history_bytes: int, final: bool) -> int | None:
        """Returns the size of the network's history, or None if another worker got there first."""
        for skipped in range(0, len(self._rows), chunks.MOST_ROWS):
            rows, start = self._rows[skipped : skipped + chunks.MOST_ROWS], self._archived + skipped
            args = *self._cursor, start, start + len(rows), *chunks.pack(rows, start), history_bytes
            if (await journal.run(scripts.ARCHIVE, *args))[0] != b"ok":
                return None
        reply = await staging.run_with_hash(
            journal,
            scripts.SAVE_CHECKPOINT,
            (*self._cursor, self.journal_bytes, self._end, history_bytes, b"1" if final else b""),
            await work.run(self._heavy, to_fields, self._state),
        )
        return int(reply[1]) if reply[0] == b"ok" else None
