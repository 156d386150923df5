"""Choose the reader for a source, and apply the processing that is common to all sources."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from replay.datasets import publishers
from replay.datasets.catalog import DATASETS, dataset_name
from replay.errors import DataError
from replay.tables.formats import COMPRESSED, read_frame, read_sheet
from replay.tables.kinds import with_kinds
from replay.tables.layouts import readings_in
from replay.tables.long_table import LongTable, combine
from replay.tables.options import NETCDF_OPTIONS, ReadOptions
from replay.tables.pivot import pivot, unpivoted
from replay.tables.positions import with_listed_locations
from replay.tables.sheet import unpivot_times
from replay.tables.table import Table
from replay.wording import option

Source = str | Path | pd.DataFrame
_NETCDF_ENDINGS = (".nc", ".nc4", ".cdf", ".netcdf")


def read_tables(
    source: Source, options: ReadOptions, copy: Path | None, lossless: bool
) -> dict[str, Table]:
    """A table of steps for each quantity that is asked for."""
    readings, dataset = _read(source, options, copy), DATASETS.get(dataset_name(source) or "")
    if dataset:
        options = replace(options, resample=options.resample or dataset.step)
    with _naming_in_errors(source):
        tables = pivot(readings, options, lossless)
    return {table.quantity: replace(table, k=dataset.k if dataset else None) for table in tables}


def read_record(
    source: Source, options: ReadOptions, copy: Path | None, first: int | None = None
) -> LongTable:
    """Read every reading at its own time. `first` keeps only that many of the earliest times."""
    return unpivoted(_read(source, options, copy), options, first)


def _read(source: Source, options: ReadOptions, copy: Path | None) -> LongTable:
    datasets = f"The datasets are {', '.join(DATASETS)}."
    if name := dataset_name(source):
        source = publishers.find_file(name, options, copy) or name
    elif copy is not None:
        raise DataError(f"{option('copy')} goes with a dataset's name. {datasets}")
    elif not isinstance(source, pd.DataFrame) and not Path(source).exists():
        raise DataError(f"{str(source)!r} is neither a file nor a dataset's name. {datasets}")
    with _naming_in_errors(source):
        if isinstance(source, pd.DataFrame):
            name = "DataFrame"
            options.refuse("a DataFrame", "sheet", "header_row", "encoding", *NETCDF_OPTIONS)
            quantities = readings_in(unpivot_times(read_frame(source)), name, options)
        elif name:
            quantities = [publishers.read(name, Path(source), options)]
        else:
            name, quantities = _read_file(Path(source), options)
        readings = with_kinds(combine(name, quantities, options), options)
        return with_listed_locations(readings, options)


def _read_file(path: Path, options: ReadOptions) -> tuple[str, list[LongTable]]:
    """The file's name without its endings, and its readings of each quantity."""
    ending = path.suffix.lower()
    name = Path(path.stem).stem if ending in COMPRESSED else path.stem
    if ending in _NETCDF_ENDINGS:
        from replay.tables.netcdf import read_netcdf  # xarray is slow to import

        return name, read_netcdf(path, options)
    options.refuse("anything but a NetCDF file", *NETCDF_OPTIONS)
    return name, readings_in(read_sheet(path, options), name, options)


@contextmanager
def _naming_in_errors(source: Source) -> Iterator[None]:
    """Start the message of any error with the source's name."""
    name = "the DataFrame" if isinstance(source, pd.DataFrame) else source
    try:
        yield
    except DataError as error:
        raise DataError(f"{name}: {error}") from error
    except OSError as error:
        raise DataError(f"{name}: it cannot be read ({error.strerror or error}).") from error
