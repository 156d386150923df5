"""A backup is a zip file, whose checksums catch damage:

- `manifest.json` says what it is, and lists the other members;
- `checkpoint/NAME` is each field of the checkpoint, as JSON;
- `field.npz` is the field model, if one was saved;
- `history/START` is the reading log from that position: rows of four little-endian doubles.
"""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
import numpy as np

from scheduler.columns import Array
from scheduler.estimates import FieldReader
from scheduler.ledger import Kind, ReadingLog
from service import limits
from service.errors import Refusal, TooLarge, Unreadable, Unusable
from service.store import checkpoint, scripts
from service.store.fold import Fold
from service.store.saved_field import unpack_field
from service.values import EARLIEST, LATEST

VERSION = 1
PIECE_ROWS = 32_768
_UNCHANGED = "nothing was changed; send a whole file from GET /backup"


class _Versions(msgspec.Struct):
    """What every later manifest must still hold."""

    evar_raptor_backup: int
    format: int
    maths: int


class Manifest(_Versions):
    """`history` has the start of each piece."""

    network: str
    created: float
    field_epoch: int = 0
    field_position: int = 0
    checkpoint: list[str] = []
    history: list[int] = []


class Writer:
    """Builds a file in memory, packed as it goes."""

    def __init__(self, network: str, now: float) -> None:
        self._manifest = Manifest(VERSION, scripts.FORMAT, scripts.MATHS, network, now)
        self._file = io.BytesIO()
        self._zip = zipfile.ZipFile(self._file, "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    def add_checkpoint(self, fields: list[bytes]) -> None:
        """From `checkpoint.to_fields`."""
        for name, value in zip(fields[::2], fields[1::2], strict=True):
            self._manifest.checkpoint.append(name.decode())
            self._zip.writestr(f"checkpoint/{name.decode()}", value)

    def add_field(self, epoch: int, position: int, model: bytes) -> None:
        """A model that has read the log up to `position`."""
        self._manifest.field_epoch, self._manifest.field_position = epoch, position
        self._zip.writestr("field.npz", model)

    def add_history(self, start: int, rows: Array) -> None:
        """Rows of the log, later than any so far."""
        for skipped in range(0, len(rows), PIECE_ROWS):
            self._manifest.history.append(start + skipped)
            piece = rows[skipped : skipped + PIECE_ROWS].astype("<f8")
            self._zip.writestr(f"history/{start + skipped}", piece.tobytes())

    def finish(self) -> bytes:
        """The file."""
        self._zip.writestr("manifest.json", msgspec.json.encode(self._manifest))
        self._zip.close()
        return self._file.getvalue()


class Reader:
    """Checks all but the history on opening, and each piece of that as it is read."""

    def __init__(self, file: io.BytesIO, most_bytes: int) -> None:
        try:
            self._zip = zipfile.ZipFile(file)
        except Exception:
            raise Unreadable(f"the body is not a zip file, or is cut short; {_UNCHANGED}") from None
        if sum(member.file_size for member in self._zip.infolist()) > most_bytes:
            raise TooLarge(
                f"the backup unpacks to over {most_bytes // limits.MIB:,} MiB; "
                "raise RAPTOR_HISTORY_MIB to what it was where the backup was made"
            )
        with _checking("manifest"):
            self.manifest = self._read_manifest()
        with _checking("checkpoint"):
            self.fold = self._read_fold()
        with _checking("field model"):
            self.model = self._read_model()
        self._history_end = 0

    def history(self, start: int) -> Array:
        """The next piece that the manifest lists."""
        with _checking("history"):
            rows = np.frombuffer(self._member(f"history/{start}"), "<f8")
            rows = rows.reshape(-1, ReadingLog.WIDTH)
            ids, times, values, kinds = rows.T
            network = self.fold.network
            _require(self._history_end <= start < start + len(rows) <= network.log.end)
            _require(((ids >= 0) & (ids < network.roster.next_id)).all())
            _require(((times >= EARLIEST) & (times < LATEST)).all())
            _require(np.isin(kinds, list(Kind)).all())
            _require((np.isfinite(values) | (kinds == Kind.FORGOTTEN)).all())
        self._history_end = start + len(rows)
        return rows

    def _member(self, name: str) -> bytes:
        # Asking for a size bounds what is unpacked, whatever the member really holds.
        with self._zip.open(name) as member:
            return member.read(self._zip.getinfo(name).file_size + 1)

    def _read_manifest(self) -> Manifest:
        text = self._member("manifest.json")
        found = msgspec.json.decode(text, type=_Versions)
        if (found.evar_raptor_backup, found.format) != (VERSION, scripts.FORMAT) or (
            found.maths > scripts.MATHS
        ):
            raise Unusable(
                "this release cannot read the backup's version, and nothing was changed; "
                "restore it with the release that made it, or a later one"
            )
        manifest = msgspec.json.decode(text, type=Manifest)
        _require(EARLIEST <= manifest.created < LATEST)
        return manifest

    def _read_fold(self) -> Fold:
        fields: list[bytes] = []
        for name in self.manifest.checkpoint:
            fields += name.encode(), self._member(f"checkpoint/{name}")
        fold = checkpoint.from_fields(fields)
        network, at = fold.network, self.manifest.created
        _require(fold.exists and len(network.roster.rows) == network.roster.size)
        _require(all(type(name) is str for name in network.roster.names))
        _require({len(column) for column in network.overview(at).values()} == {network.roster.size})
        return fold

    def _read_model(self) -> bytes:
        """Empty where it must be learned again from history, as after any change of the maths."""
        manifest = self.manifest
        if not manifest.field_position or manifest.maths != scripts.MATHS:
            return b""
        model = self._member("field.npz")
        _require(manifest.field_epoch >= 0)
        _require(0 < manifest.field_position <= self.fold.network.log.end)
        FieldReader(unpack_field(model)).estimates(self.fold.network.subjects(), manifest.created)
        return model


def _require(holds: object) -> None:
    if not holds:
        raise ValueError


@contextmanager
def _checking(part: str) -> Iterator[None]:
    try:
        yield
    except Refusal:
        raise
    except Exception:  # a damaged file can upset zipfile, zlib, msgspec or numpy in any way
        raise Unusable(f"the backup's {part} is missing or damaged; {_UNCHANGED}") from None
