"""Opens what format 1 stored: a checkpoint of JSON fields, and a log of readings beside it.

A format 1 journal needs no change. A network in Redis is converted when it is first used. The new
checkpoint is written beside the old, and one script then switches over. A worker can therefore be
killed at any point, and several workers can convert the same network at once.
"""

import asyncio
import logging
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from scheduler import Readings, Record
from service.redis import Script
from service.store import checkpoint, scripts
from service.store.checkpoint import Checkpoint
from service.store.fold import Fold
from service.store.journal import Journal, OtherFormat

log = logging.getLogger(__name__)

OLD_KEYS = ("checkpoint", "history", "history_index", "field")
_FORGOTTEN = 3
"""In the old log, a row with this `standing` is not a reading but marks a deleted location."""
_CHUNKS_FETCHED = 16


async def migrate(journal: Journal, error: OtherFormat) -> None:
    """Converts a network from format 1, and raises `error` for any other.

    If the network changes meanwhile it is left as it was, and the caller's next try converts it.
    """
    if error.found != "1":
        raise error
    link, manifest = journal.link, b""
    try:
        fields = _as_dict(await link.command("HGETALL", journal.key("checkpoint")))
        saved_id = b""
        if fields:
            starts = sorted(map(int, await link.command("HKEYS", journal.key("history"))))
            log_rows: dict[int, bytes] = {}
            for first in range(0, len(starts), _CHUNKS_FETCHED):
                some = starts[first : first + _CHUNKS_FETCHED]
                chunks = await link.command("HMGET", journal.key("history"), *some)
                log_rows |= {start: it for start, it in zip(some, chunks, strict=True) if it}
            converted = await asyncio.to_thread(_convert_live, journal.name, fields, log_rows)
            manifest, _ = await converted.upload(journal, expected=1)
            saved_id = converted.cursor[0]
        old_keys = [journal.key(part) for part in OLD_KEYS]
        args = scripts.FORMAT, saved_id, manifest
        if await journal.run(scripts.MIGRATE, *args, more_keys=old_keys, expected=1) == [b"ok"]:
            log.info("converted a network to the new format", extra={"network": journal.name})
    except OtherFormat:
        pass  # another worker has converted it


async def run_replacing(
    journal: Journal, script: Script, *args: Any, last_keys: Sequence[bytes] = ()
) -> list[Any]:
    """Runs a script that discards the network, even one that is in format 1 or damaged."""
    keys = [*map(journal.key, OLD_KEYS), *last_keys]
    try:
        return await journal.run(script, *args, more_keys=keys, write=True)
    except OtherFormat as error:
        if error.found != "1":
            raise
    return await journal.run(script, *args, more_keys=keys, write=True, expected=1)


def fold_from_format_1(fields: Mapping[str, bytes], log_rows: Mapping[int, Readings]) -> Fold:
    """Builds a fold from the old checkpoint's fields, and the old log's chunks by starting row."""
    parts: dict[str, dict[str, Any]] = {}
    for key, value in fields.items():
        part, _, name = key.partition(".")
        if name:
            parts.setdefault(part, {})[name] = msgspec.json.decode(value)
    own, end = parts.pop("service"), parts["log"]["end"]

    # Rows after the checkpoint are left out, since the journal will bring them again.
    rows = Readings.join([run[: max(end - start, 0)] for start, run in sorted(log_rows.items())])
    rows = rows[(rows.standing != _FORGOTTEN) & np.isin(rows.id, parts["roster"]["id"])]
    record = Record().merged(Readings.of(rows.id, rows.time, rows.value))

    wire = own["wire"]
    parts["settings"]["value_field"] = wire["value_field"]
    sources = {
        "settings": {"location_key": wire["location_key"]},
        "inferred_fields": own["inferred_fields"],
    }
    state = own | {"network": parts, "receipts": own, "sources": sources, "erased_at": -1}
    fold = Fold.from_state(state, [record])
    fold.network.history_limit = sys.maxsize  # until the next write says otherwise
    for _, location, _ in own["late"]:
        if location not in fold.network:
            fold.receipts.forget(location)
    return fold


def _convert_live(name: str, fields: dict[str, bytes], chunks: dict[int, bytes]) -> Checkpoint:
    try:
        log_rows = {start: Readings.from_bytes(chunk) for start, chunk in chunks.items()}
        return Checkpoint(fold_from_format_1(fields, log_rows))
    except (ValueError, LookupError, TypeError) as error:
        raise checkpoint.unreadable(name) from error


def _as_dict(pairs: list[bytes]) -> dict[str, bytes]:
    return {name.decode(): value for name, value in zip(pairs[::2], pairs[1::2], strict=True)}
