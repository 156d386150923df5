"""Any data to replay: a file, a DataFrame, or by name the paper's datasets and a simulated one."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from replay.datasets.catalog import DATASETS, Dataset, cache_dir
from replay.datasets.simulated import simulate
from replay.tables import DataError, ReadOptions, Source, Table, only
from replay.tables.options import GRID_OPTIONS, LAYOUT_OPTIONS

if TYPE_CHECKING:
    import pandas as pd

    from replay.tables.long_table import LongTable

__all__ = ["DATASETS", "Dataset", "cache_dir", "load", "load_quantities", "load_record"]

# The imports inside functions bring in pandas and pooch, which `--help` should not wait for.


def load(source: Source, options: ReadOptions | None = None, copy: Path | None = None) -> Table:
    """A file, a DataFrame, or a named dataset from `copy`, the cache or its publisher."""
    return only(load_quantities(source, options, copy))


def load_quantities(
    source: Source,
    options: ReadOptions | None = None,
    copy: Path | None = None,
    *,
    whole: bool = False,
) -> dict[str, Table]:
    """As `load`, with a table for each quantity asked for, on the same steps and locations.

    `whole` keeps every reading, and the locations that have none.
    """
    options, name = options or ReadOptions(), _dataset_name(source)
    plain = copy is None and options.locations is None and options == ReadOptions()
    if name == "simulated" and plain:
        return {"value": replace(simulate(), k=DATASETS[name].k)}
    from replay.tables.pivot import pivot
    from replay.tables.sources import blamed_on

    readings, k = read(source, options, copy), None
    if name is not None:
        options = replace(options, resample=options.resample or DATASETS[name].step)
        k = DATASETS[name].k
    with blamed_on(source):
        tables = pivot(readings, options, whole)
    return {quantity: replace(table, k=k) for quantity, table in tables.items()}


def load_record(
    source: Source, options: ReadOptions | None = None, copy: Path | None = None
) -> "pd.DataFrame":
    """Every reading at its own time, oldest first: `time`, `location`, `quantity` and `value`."""
    import pandas as pd

    from replay.tables.pivot import unpivoted

    options = options or ReadOptions()
    frame = unpivoted(read(source, options, copy), options).frame
    times = pd.to_datetime(frame["time"], unit="us", utc=True)
    return frame.assign(time=times)[["time", "location", "quantity", "value"]]


def read(source: Source, options: ReadOptions, copy: Path | None = None) -> "LongTable":
    """The readings of a file, a DataFrame or a named dataset, before they are put on steps."""
    from replay.tables import sources

    if name := _dataset_name(source):
        return sources.assemble(name, [_named(name, options, copy)], options)
    known = f"The datasets are {', '.join(DATASETS)}."
    if copy is not None:
        raise DataError(f"--from goes with a dataset's name. {known}")
    if isinstance(source, str | Path) and not Path(source).exists():
        raise DataError(f"{str(source)!r} is neither a file nor a dataset's name. {known}")
    with sources.blamed_on(source):
        return sources.read(source, options)


def _dataset_name(source: Source) -> str | None:
    return str(source) if isinstance(source, str | Path) and str(source) in DATASETS else None


def _named(name: str, options: ReadOptions, copy: Path | None) -> "LongTable":
    from replay.datasets.publishers import READERS, simulated
    from replay.tables.sources import blamed_on

    options.refuse(name, "quantity", *LAYOUT_OPTIONS)
    cached = DATASETS[name].cached()
    if cached is None:
        if copy is not None:
            raise DataError(f"--from does not apply to {name}, which has no file.")
        options.refuse(name, *GRID_OPTIONS)
        return simulated(simulate(), options)
    if copy is None and not cached.is_file():
        _download(name, cached)
    path = Path(copy or cached)
    with blamed_on(path):
        readings = READERS[name](path, options)
    readings.notes.append(f"Data: {DATASETS[name].credit}.")
    return readings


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
