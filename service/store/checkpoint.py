"""Saves and loads checkpoints: a network's state, cut into pieces that are named by their hash.

A manifest lists the pieces. The first ones are the state, as MessagePack, and each of the others is
a block of history. Only the pieces that Redis lacks are sent. They are sent a few at a time,
because Redis serves no other network while it runs a script and syncs the result to disk.
"""

import asyncio
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from scheduler import READING_BYTES, Array, Block, Record, digest
from service import work
from service.errors import Unavailable
from service.store import scripts
from service.store.fold import Fold
from service.store.journal import Journal

PIECE_BYTES = 1_000_000
_PIECES_FETCHED = 16
_MOST_TRIES = 10
_ARRAY = 1
"""The MessagePack extension code for a column of little-endian doubles."""


def _packable(value: Array | np.generic) -> Any:
    """A numpy number becomes a plain one. As an extension it would come back as a column."""
    if isinstance(value, np.generic):
        return value.item()
    return msgspec.msgpack.Ext(_ARRAY, value.astype("<f8").tobytes())


_encode = msgspec.msgpack.Encoder(enc_hook=_packable).encode
_decode = msgspec.msgpack.Decoder(ext_hook=lambda _, data: np.frombuffer(data, "<f8")).decode


class Manifest(msgspec.Struct):
    """`pieces` names the pieces of the state, and then the blocks of each history."""

    pieces: list[str]
    state_pieces: int
    histories: list[tuple[int, int]]
    """For each of `Engine.stored_records`, its number of blocks and of dropped readings."""


class Checkpoint:
    """A copy of a network's state. It can be packed and saved later, while the original changes."""

    def __init__(self, fold: Fold) -> None:
        self.cursor, self.journal_bytes = fold.cursor, fold.journal_bytes
        self.erased_at = fold.erased_at
        self._state, self._records = fold.state(), fold.network.stored_records()
        self.history_bytes = READING_BYTES * sum(map(len, self._records))
        self._items = fold.network.size + sum(map(len, self._records))
        self._pieces: dict[str, Callable[[], bytes]] = {}

    def pack(self) -> Manifest:
        """Cuts the checkpoint into pieces, and returns their manifest. Call it only once."""
        packed, self._state = memoryview(_encode(self._state)), {}
        parts = [
            packed[start : start + PIECE_BYTES] for start in range(0, len(packed), PIECE_BYTES)
        ]
        named: list[tuple[str, Callable[[], bytes]]]
        named = [(digest(part), part.tobytes) for part in parts]
        for record in self._records:
            named += [(block.digest, block.readings.to_bytes) for block in record.blocks]
        self._pieces = dict(named)
        histories = [(len(record.blocks), record.dropped) for record in self._records]
        return Manifest([name for name, _ in named], len(parts), histories)

    def batches(self, held: Collection[str] = ()) -> Iterator[dict[str, bytes]]:
        """Yields the pieces whose names are not in `held`, in batches of about `PIECE_BYTES`."""
        batch, size = {}, 0
        for name, content in self._pieces.items():
            if name not in held:
                batch[name] = content()
                if (size := size + len(batch[name])) >= PIECE_BYTES:
                    yield batch
                    batch, size = {}, 0
        if batch:
            yield batch

    async def upload(self, journal: Journal, expected: int = scripts.FORMAT) -> tuple[bytes, int]:
        """Stores the pieces that Redis lacks. Returns the manifest, and the bytes sent."""
        manifest = await work.offload(self._items, self.pack)
        held = {name.decode() for name in await journal.link.command("HKEYS", journal.keys.pieces)}
        written = 0
        for batch in self.batches(held):
            args = *self.cursor, *flat(batch)
            if (await journal.run(scripts.ADD_PIECES, *args, expected=expected))[0] != b"ok":
                # A later checkpoint exists. The script that is given this manifest will refuse it.
                break
            written += sum(map(len, batch.values()))
        return msgspec.json.encode(manifest), written

    async def save(self, journal: Journal, final: bool) -> bool:
        """Saves the checkpoint and trims the journal. Returns False if a later one exists.

        The entries since the previous checkpoint stay, so that other workers can catch up without
        reloading. They are trimmed too if `final` is set, or if they include a removal.
        """
        erases = self.erased_at >= journal.head.saved_bytes
        manifest, written = await self.upload(journal)
        args = *self.cursor, self.journal_bytes, manifest, written, self.history_bytes
        flags = (b"1" if flag else b"" for flag in (final, erases))
        if saved := (await journal.run(scripts.SAVE_CHECKPOINT, *args, *flags))[0] == b"ok":
            journal.head.saved_bytes, journal.head.saved_written = self.journal_bytes, written
        return bool(saved)


def flat(pieces: dict[str, bytes]) -> list[str | bytes]:
    """Alternating names and contents, as HSET takes them."""
    return [part for pair in pieces.items() for part in pair]


def unpack(manifest: Manifest, pieces: Mapping[str, bytes | Block]) -> Fold:
    """Rebuilds a network's state from a checkpoint's manifest and pieces."""
    names = iter(manifest.pieces)
    state: list[Any] = [pieces[name] for name in islice(names, manifest.state_pieces)]

    def block(name: str) -> Block:
        piece = pieces[name]
        return piece if isinstance(piece, Block) else Block.from_bytes(piece, name)

    records = [Record(map(block, islice(names, n)), dropped) for n, dropped in manifest.histories]
    return Fold.from_state(_decode(b"".join(state)), records)


async def load(journal: Journal, earlier: Fold) -> Fold:
    """The network as of its checkpoint. Blocks that the `earlier` fold holds are not fetched."""
    records = await work.offload(earlier.network.unmerged, earlier.network.stored_records)
    pieces: dict[str, bytes | Block] = {it.digest: it for each in records for it in each.blocks}
    try:
        # If a new checkpoint is saved meanwhile, some pieces vanish. Then start from that one.
        for _ in range(_MOST_TRIES):
            if (
                stored := await journal.link.command("HGET", journal.keys.meta, "manifest")
            ) is None:
                return Fold()
            manifest = msgspec.json.decode(stored, type=Manifest)
            missing = (name for name in manifest.pieces if name not in pieces)
            while names := list(islice(missing, _PIECES_FETCHED)):
                found = await journal.link.command("HMGET", journal.keys.pieces, *names)
                pieces |= {name: it for name, it in zip(names, found, strict=True) if it}
            if pieces.keys() >= set(manifest.pieces):
                break
        return await asyncio.to_thread(unpack, manifest, pieces)
    except (ValueError, LookupError, TypeError) as error:
        raise unreadable(journal.name) from error


def unreadable(name: str) -> Unavailable:
    """The error for a damaged checkpoint."""
    return Unavailable(
        f"the checkpoint of network {name!r} cannot be read, and was left untouched; "
        "restore the network from a backup, or delete it"
    )
