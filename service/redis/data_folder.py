"""Checks that the built-in Redis's data files are complete, and cleans up after a crash."""

import json
import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path

_LOGS = "appendonlydir"
_MANIFEST = "appendonly.aof.manifest"
LAST_STOP = "last-stop.json"


def log_sizes(folder: Path) -> dict[str, int]:
    """The size in bytes of each file of the append-only log (AOF), by the file's name."""
    return {path.name: path.stat().st_size for path in folder.glob(f"{_LOGS}/appendonly.*.aof")}


def record_clean_stop(folder: Path) -> None:
    """Note the log's sizes. If a file is ever shorter than this, data has been lost."""
    draft = folder / f"{LAST_STOP}.new"
    with draft.open("w") as file:
        json.dump(log_sizes(folder), file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(folder / LAST_STOP)


def missing_parts(folder: Path) -> Iterator[str]:
    """Describe each missing or shortened file. Redis itself would overlook most such losses."""
    last_stop, manifest = folder / LAST_STOP, folder / _LOGS / _MANIFEST
    try:
        recorded = json.loads(last_stop.read_bytes()) if last_stop.exists() else {}
    except ValueError:
        yield f"{LAST_STOP} is damaged"
        return
    sizes = log_sizes(folder)
    lines = manifest.read_text(errors="replace") if manifest.exists() else ""
    listed = re.findall(r"file (\S+) seq \d+ type [bi]", lines)

    # A rewrite of the log deletes older files, but the manifest must still list the newest.
    held = [*recorded, *(name for name, size in sizes.items() if size)]
    if held and _newest_increment(listed) < max(_newest_increment(held), 1):
        yield f"{_MANIFEST} is {'cut short or out of date' if manifest.exists() else 'missing'}"
    for name in listed:
        if name not in sizes:
            yield f"{name} is missing"
        elif (lost := recorded.get(name, 0) - sizes[name]) > 0:
            yield (
                f"{name} lacks {lost:,} of the {recorded[name]:,} bytes "
                "that it had at the last clean stop"
            )


def _newest_increment(names: list[str]) -> int:
    return max(map(int, re.findall(r"(\d+)\.incr\.aof", " ".join(names))), default=0)


def clear_up(folder: Path) -> None:
    """Remove what a crash leaves: an unfinished rewrite, and zeros at the end of the log.

    Redis mends a log that is cut short, but refuses one that ends in zeros.
    """
    for path in folder.glob("temp-rewriteaof-*"):
        path.unlink(missing_ok=True)
    for path in folder.glob(f"{_LOGS}/*.incr.aof"):
        if path.stat().st_size:
            with path.open("r+b") as file:
                with mmap.mmap(file.fileno(), 0) as content:
                    if content[-1] != 0:
                        continue
                    size = content.rfind(b"\n") + 1
                file.truncate(size)
