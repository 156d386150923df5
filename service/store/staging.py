"""A large hash goes to Redis in pieces, since every network waits for a script and its fsync."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from service.redis import Script
from service.store import scripts
from service.store.journal import Journal, new_token

PIECE_BYTES = 1_000_000


@asynccontextmanager
async def staging_key(journal: Journal) -> AsyncIterator[bytes]:
    """An unused key in the network's slot, which is gone afterwards."""
    key = b"%b:staging:%b" % (journal.keys.meta, new_token())
    try:
        yield key
    finally:
        await journal.link.command("UNLINK", key)


async def run_with_hash(
    journal: Journal, script: Script, args: tuple[Any, ...], fields: list[bytes]
) -> list[Any]:
    """Runs a script that calls `replace_hash`. `fields` alternates names and values."""
    if sum(map(len, fields)) <= PIECE_BYTES:
        return await journal.run(script, *args, 0, *fields)
    async with staging_key(journal) as key:
        for pair in zip(fields[::2], fields[1::2], strict=True):
            await journal.link.run(scripts.STAGE_EVEN_IF_FULL, [key], pair, write=False)
        return await journal.run(script, *args, len(fields) // 2, more_keys=[key])
