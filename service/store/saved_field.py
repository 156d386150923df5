"""A field model as Redis holds it: `.npz` bytes in parts, beside how far it had read."""

import io
from typing import NamedTuple

import numpy as np

from scheduler.field import Field
from service.store import scripts, staging
from service.store.journal import Journal


class Saved(NamedTuple):
    """`model` is empty if there is none that this release's maths can use."""

    epoch: int
    position: int
    model: bytes

    def fields(self) -> list[bytes]:
        """Alternating names and values."""
        fields = [b"maths", b"%d" % scripts.MATHS]
        fields += b"epoch", b"%d" % self.epoch, b"position", b"%d" % self.position
        for part, start in enumerate(range(0, len(self.model), staging.PIECE_BYTES)):
            fields += b"model.%d" % part, self.model[start : start + staging.PIECE_BYTES]
        return fields


async def load(journal: Journal) -> Saved:
    """By a plain command, which takes Redis a fraction of a script's time."""
    found = await journal.link.command("HGETALL", journal.keys.field)
    if not (stored := dict(zip(found[::2], found[1::2], strict=True))):
        return Saved(journal.head.field_epoch, 0, b"")
    epoch, position = int(stored.pop(b"epoch")), int(stored.pop(b"position"))
    if int(stored.pop(b"maths")) != scripts.MATHS:
        return Saved(epoch, position, b"")
    return Saved(epoch, position, b"".join(stored[b"model.%d" % n] for n in range(len(stored))))


async def save(journal: Journal, cursor: tuple[bytes, bytes], epoch: int, new: Saved) -> bool:
    """False if another worker has left `epoch`, or got further in it."""
    args = *cursor, epoch, new.epoch, new.position
    reply = await staging.run_with_hash(journal, scripts.SAVE_FIELD, args, new.fields())
    return bool(reply[0] == b"ok")


def pack_field(field: Field) -> bytes:
    """The model's arrays, without pickles."""
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **field.state())
    return buffer.getvalue()


def unpack_field(model: bytes) -> Field:
    """The model as it was saved."""
    with np.load(io.BytesIO(model), allow_pickle=False) as arrays:
        return Field.from_state(dict(arrays))
