"""A network out of Redis as of one moment, and back in at one stroke."""

import asyncio
import io
from collections.abc import Iterator
from typing import Any

from scheduler.columns import Array
from service.errors import Conflict, Unavailable
from service.store import checkpoint, chunks, saved_field, scripts
from service.store.backup_file import PIECE_ROWS, Reader, Writer
from service.store.journal import Clock, Journal, new_token
from service.store.mirror import Mirror
from service.store.networks import Store
from service.store.staging import staging_key

_FIRST_ENTRY = b"1-0"


async def back_up(store: Store, name: str) -> bytes:
    """The file. Readings keep coming meanwhile."""

    def view(mirror: Mirror) -> tuple[dict[str, Any], int, Array]:
        archived = mirror.journal.head.archived
        return mirror.fold.state(), archived, mirror.fold.network.log.since(archived)

    journal = Journal(store.link, Clock(), name)
    life = await _life_of(journal)
    # Refuses another release's network, whose model may not be readable.
    await store.look(name, lambda _: None, empty_too=True)
    # The model first, so that it has read nothing that the rest of the backup lacks.
    epoch, position, model = await saved_field.load(journal)
    state, archived, recent = await store.look(name, view, empty_too=True)

    writer = Writer(name, store.now())
    await asyncio.to_thread(lambda: writer.add_checkpoint(checkpoint.to_fields(state)))
    if model:
        await asyncio.to_thread(writer.add_field, epoch, position, model)
    for run in _runs([note for note in await chunks.index(journal) if note.start < archived]):
        rows = await chunks.fetch(journal, [note.start for note in run])
        # Whatever was trimmed meanwhile was the oldest.
        await asyncio.to_thread(writer.add_history, run[-1].start + run[-1].rows - len(rows), rows)
    await asyncio.to_thread(writer.add_history, archived, recent)
    file = writer.finish()
    if await _life_of(journal) != life:
        raise Unavailable(f"network {name!r} was replaced during the backup; try again")
    return file


async def restore(store: Store, name: str, file: io.BytesIO, most: int, replace: bool) -> Reader:
    """History is staged beside the network; one script then puts everything in its place.

    The new journal holds no worker's cursor, so each reloads before it next answers.
    """
    reader = await asyncio.to_thread(Reader, file, most)
    journal, token = Journal(store.link, Clock(), name), new_token()
    if not replace and await store.link.command("EXISTS", journal.keys.meta):
        raise _exists(name)
    fold, manifest = reader.fold, reader.manifest
    fold.cursor = _FIRST_ENTRY, token
    fields = await asyncio.to_thread(lambda: checkpoint.to_fields(fold.state()))
    field = saved_field.Saved(manifest.field_epoch, manifest.field_position, reader.model)
    model_fields = field.fields() if field.model else []
    async with staging_key(journal) as staging:
        notes = []
        for start in manifest.history:
            chunk, note = chunks.pack(await asyncio.to_thread(reader.history, start), start)
            await store.link.run(scripts.STAGE, [staging], (start, chunk), write=False)
            notes.append(note)
        await store.registry.add(name)
        outcome, history_bytes = await journal.run(
            scripts.RESTORE,
            b"1" if replace else b"",
            *fold.cursor,
            fold.journal_bytes,
            fold.network.log.end,
            field.epoch,
            field.position,
            len(notes),
            len(model_fields),
            *notes,
            *model_fields,
            *fields,
            more_keys=[staging],
            write=True,
        )
    if outcome == b"exists":
        raise _exists(name)
    if outcome != b"ok":
        raise Unavailable("Redis lost part of the upload, and nothing was changed; send it again")
    await store.registry.account(name, history_bytes)
    return reader


async def _life_of(journal: Journal) -> list[bytes | None]:
    """Changes when the network is deleted, created or restored."""
    return list(await journal.link.command("HMGET", journal.keys.meta, "format", "born"))


def _runs(notes: list[chunks.Note]) -> Iterator[list[chunks.Note]]:
    """Chunks that follow on from each other, about a piece's worth at a time."""
    run: list[chunks.Note] = []
    for note in notes:
        if run and (
            note.start != run[-1].start + run[-1].rows
            or note.start + note.rows - run[0].start > PIECE_ROWS
        ):
            yield run
            run = []
        run.append(note)
    if run:
        yield run


def _exists(name: str) -> Conflict:
    return Conflict(
        f"network {name!r} exists, and was left as it is; add replace=true to discard all that "
        "it holds, or restore under another name with network="
    )
