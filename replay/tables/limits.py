"""Size limits, which are checked before the memory is allocated."""

from replay.errors import DataError
from replay.wording import option

MAX_BYTES = 2**30
"""The largest size of a file, or of all the files in an archive, once decompressed."""
MAX_CELLS = 100_000_000
"""The limit on a file's rows times its columns, and on a table's steps times its locations."""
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
            f"its {rows:,} rows by {columns:,} columns exceed the limit of {MAX_CELLS:,} cells "
            f"or {MAX_COLUMNS:,} columns. Export a shorter period or fewer columns."
        )


def check_table_shape(steps: int, locations: int, advice: str = "") -> None:
    if locations > MAX_LOCATIONS or steps * locations > MAX_CELLS:
        advice = advice or (
            f"Take a longer step with {option('resample')}, "
            f"or fewer locations with {option('columns')}."
        )
        raise DataError(
            f"{steps:,} steps by {locations:,} locations exceed the limit of {MAX_CELLS:,} cells "
            f"or {MAX_LOCATIONS:,} locations. {advice}"
        )
