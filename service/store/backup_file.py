"""A backup is a zip file of `manifest.json` and, under `pieces/`, the pieces of a checkpoint."""

import io
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import msgspec
import numpy as np

from scheduler import Readings, digest
from service import limits
from service.errors import Refusal, TooLarge, Unreadable, Unusable
from service.store import checkpoint, migrations, scripts
from service.store.checkpoint import Checkpoint
from service.store.fold import Fold
from service.values.times import EARLIEST, LATEST

_UNCHANGED = "nothing was changed; send a whole file from GET /backup"


class _Label(msgspec.Struct):
    """The fields that the manifest has in every format."""

    evar_raptor_backup: int
    format: int
    maths: int
    network: str
    created: float


class _Manifest(_Label):
    checkpoint: checkpoint.Manifest


class _ManifestOfFormat1(_Label):
    checkpoint: list[str]
    history: list[int]


class Backup(NamedTuple):
    """A backed-up network, with the name that it had and the time of the backup."""

    fold: Fold
    network: str
    created: float


class _Pipe(io.RawIOBase):
    """Holds what zipfile has written until it is taken. It cannot seek, so zipfile streams."""

    def __init__(self) -> None:
        self._written: list[bytes] = []

    def write(self, data: Any) -> int:
        self._written.append(bytes(data))
        return len(self._written[-1])

    def take(self) -> bytes:
        written, self._written = self._written, []
        return b"".join(written)


def write(taken: Checkpoint, network: str, now: float) -> Iterator[bytes]:
    """Yields the bytes of the backup file in chunks, so that it can be streamed."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        manifest = _Manifest(1, scripts.FORMAT, scripts.MATHS, network, now, taken.pack())
        archive.writestr("manifest.json", msgspec.json.encode(manifest))
        for batch in taken.batches():
            for name, content in batch.items():
                archive.writestr(f"pieces/{name}", content)
                yield pipe.take()
    yield pipe.take()


def read(file: io.BytesIO, most_bytes: int) -> Backup:
    """Reads a backup file and checks all of it. It may unpack to `most_bytes` at most."""
    try:
        archive = zipfile.ZipFile(file)
    except Exception:
        raise Unreadable(f"the body is not a zip file, or is cut short; {_UNCHANGED}") from None
    if sum(member.file_size for member in archive.infolist()) > most_bytes:
        raise TooLarge(
            f"the backup unpacks to over {most_bytes // limits.MIB:,} MiB; "
            "raise RAPTOR_HISTORY_MIB to what it was where the backup was made"
        )

    def member(name: str) -> bytes:
        # Read no more than the declared size, in case the member unpacks to far more.
        with archive.open(name) as opened:
            return opened.read(archive.getinfo(name).file_size + 1)

    try:
        text = member("manifest.json")
        label = msgspec.json.decode(text, type=_Label)
        readers: dict[int, Callable[..., Fold]]
        readers = {1: _read_format_1, scripts.FORMAT: partial(_read, most_bytes=most_bytes)}
        if (
            label.evar_raptor_backup != 1
            or label.format not in readers
            or label.maths > scripts.MATHS
        ):
            raise Unusable(
                "this release cannot read the backup's version, and nothing was changed; "
                "restore it with the release that made it, or a later one"
            )
        backup = Backup(readers[label.format](text, member), label.network, label.created)
        _check(backup)
    except Refusal:
        raise
    except Exception:  # a damaged file can upset zipfile, zlib, msgspec or numpy in any way
        raise Unusable(f"part of the backup is missing or damaged; {_UNCHANGED}") from None
    return backup


def _read(text: bytes, member: Callable[[str], bytes], most_bytes: int) -> Fold:
    manifest = msgspec.json.decode(text, type=_Manifest).checkpoint
    pieces = {name: member(f"pieces/{name}") for name in dict.fromkeys(manifest.pieces)}
    _require(all(digest(content) == name for name, content in pieces.items()))
    _require(len(manifest.pieces) == manifest.state_pieces + sum(n for n, _ in manifest.histories))
    # Count repeats too, or a small file could fill the memory by listing one piece very often.
    _require(sum(len(pieces[name]) for name in manifest.pieces) <= most_bytes)
    return checkpoint.unpack(manifest, pieces)


def _read_format_1(text: bytes, member: Callable[[str], bytes]) -> Fold:
    manifest = msgspec.json.decode(text, type=_ManifestOfFormat1)
    _require(manifest.history == sorted(set(manifest.history)))
    fields = {name: member(f"checkpoint/{name}") for name in dict.fromkeys(manifest.checkpoint)}
    log_rows = {}
    for start in manifest.history:
        rows = np.frombuffer(member(f"history/{start}"), "<f8").reshape(-1, 4)
        _require((rows[:, 0] >= 0).all())
        log_rows[start] = Readings.of(*rows.T)
    return migrations.fold_from_format_1(fields, log_rows)


def _check(backup: Backup) -> None:
    network = backup.fold.network
    _require(backup.fold.exists and EARLIEST <= backup.created < LATEST)
    network.overview(backup.created)
    for record in network.stored_records():
        last = EARLIEST
        for block in record.blocks:
            readings = block.readings
            _require((np.diff(readings.time, prepend=last) >= 0).all())
            last = readings.time[-1]
            _require(last < LATEST and np.isfinite(readings.value).all())


def _require(holds: object) -> None:
    if not holds:
        raise ValueError
