"""The sizes past which a file is refused, before the memory is spent."""

from replay.errors import DataError

MAX_BYTES = 2**30
"""Of a text file or workbook, unpacked."""
MAX_CELLS = 100_000_000
"""Rows by columns of a file, and steps by locations of a table."""
MAX_LOCATIONS = 10_000
MAX_COLUMNS = 16_384


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(
            f"it unpacks to more than the limit of {MAX_BYTES / 2**20:,.0f} MiB. "
            "Export a shorter period or fewer columns."
        )


def check_file_shape(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise DataError(
            f"its {rows:,} rows by {columns:,} columns pass the limit of {MAX_CELLS:,} cells "
            f"or {MAX_COLUMNS:,} columns. Export a shorter period or fewer columns."
        )


def check_table_shape(steps: int, locations: int, cure: str) -> None:
    if locations > MAX_LOCATIONS or steps * locations > MAX_CELLS:
        raise DataError(
            f"{steps:,} steps by {locations:,} locations pass the limit of {MAX_CELLS:,} cells "
            f"or {MAX_LOCATIONS:,} locations. {cure}"
        )
