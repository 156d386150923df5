"""From a path to a table: format, then sheet, then readings, then steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from replay.tables.errors import DataError
from replay.tables.formats import FORMATS, read_delimited
from replay.tables.options import GRID_OPTIONS, ReadOptions
from replay.tables.shapes import readings_in
from replay.tables.steps import to_table
from replay.tables.table import Table

_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")


def read(path: Path, options: ReadOptions) -> Table:
    ending = path.suffix.lower()
    with blamed_on(path):
        if ending in _NETCDF:
            from replay.tables.netcdf import read_netcdf  # only grids pay for xarray

            readings = read_netcdf(path, options)
        else:
            options.refuse("anything but a NetCDF file", *GRID_OPTIONS)
            readings = readings_in(FORMATS.get(ending, read_delimited)(path, options), options)
        packed = ending in (".gz", ".bz2", ".xz")
        return to_table(Path(path.stem).stem if packed else path.stem, readings, options)


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Put the file's name in front of whatever goes wrong in reading it."""
    try:
        if path.is_dir():
            raise DataError("it is a folder. Name one file in it.")
        if not path.exists():
            raise DataError("no such file.")
        yield
    except DataError as error:
        raise DataError(f"{path}: {error}") from error
    except OSError as error:
        raise DataError(f"{path}: it cannot be read ({error.strerror or error}).") from error
