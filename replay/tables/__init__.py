"""Read users' files and DataFrames. The entry point is `replay.datasets.load`.

A file's cells become a `Sheet` of text (formats.py), then a `LongTable` with a row for each reading
(layouts.py), and then a `Table` of steps by locations for each quantity (pivot.py).
"""

from replay.errors import DataError
from replay.tables.options import ReadOptions
from replay.tables.table import Table

__all__ = ["DataError", "ReadOptions", "Table"]
