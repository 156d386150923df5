"""Users' files and DataFrames, read into a `Table` for each quantity."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from replay.tables.errors import DataError
from replay.tables.options import ReadOptions
from replay.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["DataError", "ReadOptions", "Source", "Table", "only", "read_table"]

Source: TypeAlias = "str | Path | pd.DataFrame"


def read_table(source: Source, options: ReadOptions | None = None) -> Table:
    """Read one quantity, or raise a `DataError` that says what to change."""
    # pandas takes half a second to import, which `--help` should not pay.
    from replay.tables.pivot import pivot
    from replay.tables.sources import blamed_on, read

    options = options or ReadOptions()
    with blamed_on(source):
        return only(pivot(read(source, options), options))


def only(tables: dict[str, Table]) -> Table:
    """The table, where just one quantity can be used."""
    if len(tables) > 1:
        raise DataError("this takes one quantity; give --value-column or --quantity only once.")
    return next(iter(tables.values()))
