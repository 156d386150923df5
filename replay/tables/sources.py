"""From a path or a DataFrame to its readings."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from replay.tables.errors import DataError
from replay.tables.formats import PACKED, read_frame, read_sheet
from replay.tables.kinds import with_kinds
from replay.tables.layouts import readings_in
from replay.tables.long_table import LongTable, combine
from replay.tables.options import GRID_OPTIONS, ReadOptions
from replay.tables.positions import with_listed_locations
from replay.tables.sheet import unpivot_times

_NETCDF = (".nc", ".nc4", ".cdf", ".netcdf")


def read(source: str | Path | pd.DataFrame, options: ReadOptions) -> LongTable:
    """The readings of every quantity that is asked for."""
    return assemble(*_quantities(source, options), options)


def assemble(name: str, quantities: list[LongTable], options: ReadOptions) -> LongTable:
    """What a reader found of each quantity as one long table, with its positions and kinds."""
    return with_listed_locations(with_kinds(combine(name, quantities, options), options), options)


def _quantities(
    source: str | Path | pd.DataFrame, options: ReadOptions
) -> tuple[str, list[LongTable]]:
    """The source's name, and its readings of each quantity."""
    if isinstance(source, pd.DataFrame):
        options.refuse("a DataFrame", "sheet", "header_row", "encoding", *GRID_OPTIONS)
        return "DataFrame", readings_in(unpivot_times(read_frame(source)), "DataFrame", options)
    path = Path(source)
    ending = path.suffix.lower()
    name = Path(path.stem).stem if ending in PACKED else path.stem
    if ending in _NETCDF:
        from replay.tables.netcdf import read_netcdf  # only grids pay for xarray

        return name, read_netcdf(path, options)
    options.refuse("anything but a NetCDF file", *GRID_OPTIONS)
    return name, readings_in(read_sheet(path, options), name, options)


@contextmanager
def blamed_on(source: str | Path | pd.DataFrame) -> Iterator[None]:
    """Put the source's name in front of whatever goes wrong in reading it."""
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else source
    try:
        yield
    except DataError as error:
        raise DataError(f"{name}: {error}") from error
    except OSError as error:
        raise DataError(f"{name}: it cannot be read ({error.strerror or error}).") from error
