"""Backs a network up as of one moment, and restores one atomically."""

import asyncio
import io
from collections.abc import Iterator

import msgspec

from service.errors import Conflict, Unavailable
from service.store import backup_file, migrations, scripts
from service.store.backup_file import Backup
from service.store.checkpoint import Checkpoint, flat
from service.store.journal import new_token
from service.store.store import Store

_FIRST_ENTRY = b"1-0"


async def back_up(store: Store, name: str) -> Iterator[bytes]:
    """The backup file, made a piece at a time as it is read. The network takes writes meanwhile."""
    taken = await store.look(name, Checkpoint, empty_too=True)
    return backup_file.write(taken, name, store.now())


async def restore(store: Store, name: str, file: io.BytesIO, most: int, replace: bool) -> Backup:
    """Uploads the backup to a staging key, and then swaps it for the network in one script.

    `most` is the limit on the backup's unpacked size in bytes. The journal is replaced too, so each
    worker finds that its last entry is gone, and reloads the network before it next answers.
    """
    backup = await asyncio.to_thread(backup_file.read, file, most)
    journal, token = store.journal(name), new_token()
    if not replace and await store.link.command("EXISTS", journal.keys.meta):
        raise _exists(name)
    backup.fold.cursor, backup.fold.erased_at = (_FIRST_ENTRY, token), -1
    taken = await asyncio.to_thread(Checkpoint, backup.fold)
    manifest = msgspec.json.encode(await asyncio.to_thread(taken.pack))
    saved = *taken.cursor, taken.journal_bytes, manifest, taken.history_bytes
    args = scripts.FORMAT, b"1" if replace else b"", *saved

    staging = journal.key(f"staging:{token.decode()}")
    try:
        for batch in taken.batches():
            await store.link.run(scripts.STAGE, [staging], flat(batch), write=False)
        await store.registry.add(name)
        (outcome,) = await migrations.run_replacing(
            journal, scripts.RESTORE, *args, last_keys=[staging]
        )
    finally:
        await store.link.command("UNLINK", staging)
    if outcome == b"exists":
        raise _exists(name)
    if outcome != b"ok":
        raise Unavailable("Redis lost part of the upload, and nothing was changed; send it again")
    await store.account(name, taken.history_bytes)
    return backup


def _exists(name: str) -> Conflict:
    return Conflict(
        f"network {name!r} exists, and was left as it is; add replace=true to discard all that "
        "it holds, or restore under another name with network="
    )
