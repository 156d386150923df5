"""Users' files, read into a `Table`."""

from pathlib import Path

from replay.tables.errors import DataError
from replay.tables.options import ReadOptions
from replay.tables.table import Table

__all__ = ["DataError", "ReadOptions", "Table", "read_table"]


def read_table(path: str | Path, options: ReadOptions | None = None) -> Table:
    """Read a file of readings, or raise a `DataError` that says what to change."""
    # pandas takes half a second to import, which `--help` should not pay.
    from replay.tables.reading import read

    return read(Path(path), options or ReadOptions())
