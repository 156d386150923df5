"""Any data to replay: a file, a DataFrame, or by name the paper's datasets and a simulated one."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from replay.datasets.catalog import DATASETS, Dataset, cache_dir
from replay.datasets.simulated import simulate
from replay.tables import DataError, ReadOptions, Record, Source, Table, only
from replay.tables.options import GRID_OPTIONS, LAYOUT_OPTIONS

if TYPE_CHECKING:
    from replay.tables.steps import Readings

__all__ = ["DATASETS", "Dataset", "cache_dir", "load", "load_quantities", "load_record"]

Arranged = TypeVar("Arranged")

# The imports inside functions bring in pandas and pooch, which `--help` should not wait for.


def load(source: Source, options: ReadOptions | None = None, copy: Path | None = None) -> Table:
    """A file, a DataFrame, or a named dataset from `copy`, the cache or its publisher."""
    return only(load_quantities(source, options, copy))


def load_quantities(
    source: Source, options: ReadOptions | None = None, copy: Path | None = None
) -> dict[str, Table]:
    """As `load`, with a table for each quantity asked for, on the same steps and locations."""
    options, name = options or ReadOptions(), _dataset_name(source)
    if name == "simulated" and options == ReadOptions() and copy is None:
        return {"value": replace(simulate(), k=DATASETS[name].k)}
    from replay.tables.steps import to_tables

    if name is None:
        return _load(source, options, copy, to_tables)
    options = replace(options, resample=options.resample or DATASETS[name].step)
    tables = _load(name, options, copy, to_tables)
    return {quantity: replace(table, k=DATASETS[name].k) for quantity, table in tables.items()}


def load_record(
    source: Source, options: ReadOptions | None = None, copy: Path | None = None
) -> Record:
    """As `load_quantities`, but every reading keeps its own time."""
    from replay.tables.steps import to_record

    return _load(source, options or ReadOptions(), copy, to_record)


def _dataset_name(source: Source) -> str | None:
    return str(source) if isinstance(source, str | Path) and str(source) in DATASETS else None


def _load(
    source: Source,
    options: ReadOptions,
    copy: Path | None,
    arrange: Callable[[str, list["Readings"], ReadOptions], Arranged],
) -> Arranged:
    from replay.datasets.publishers import READERS, simulated
    from replay.tables.reading import blamed_on, read

    name = _dataset_name(source)
    if name is None:
        known = f"The datasets are {', '.join(DATASETS)}."
        if copy is not None:
            raise DataError(f"--from goes with a dataset's name. {known}")
        if isinstance(source, str | Path) and not Path(source).exists():
            raise DataError(f"{str(source)!r} is neither a file nor a dataset's name. {known}")
        with blamed_on(source):
            return arrange(*read(source, options), options)

    options.refuse(name, "quantity", *LAYOUT_OPTIONS)
    cached = DATASETS[name].cached()
    if cached is None:
        if copy is not None:
            raise DataError(f"--from does not apply to {name}, which has no file.")
        options.refuse(name, *GRID_OPTIONS)
        return arrange(name, [simulated(simulate(), options)], options)
    if copy is None and not cached.is_file():
        _download(name, cached)
    path = Path(copy or cached)
    with blamed_on(path):
        readings = READERS[name](path, options)
        readings.notes.append(f"Data: {DATASETS[name].credit}.")
        return arrange(name, [readings], options)


def _download(name: str, path: Path) -> None:
    from replay.datasets.download import download
    from replay.datasets.publishers import READERS

    download(name, DATASETS[name], path)
    if DATASETS[name].sha256 is None:
        # With no checksum, only reading shows a login page that came in the file's place.
        try:
            READERS[name](path, ReadOptions())
        except DataError as error:
            path.unlink()
            raise DataError(
                f"the download of {name} was discarded: {error} Try again, or fetch "
                f"{DATASETS[name].url} yourself and pass it with --from FILE."
            ) from error
