"""The paper's four datasets and a simulated one, by name."""

from dataclasses import replace
from pathlib import Path

from replay.datasets.catalog import DATASETS, Dataset, cache_dir
from replay.datasets.simulated import simulate
from replay.tables import DataError, ReadOptions, Table, read_table
from replay.tables.options import GRID_OPTIONS, LAYOUT_OPTIONS

__all__ = ["DATASETS", "Dataset", "cache_dir", "load"]


def load(
    name_or_path: str | Path, options: ReadOptions | None = None, copy: Path | None = None
) -> Table:
    """A named dataset, from `copy`, the cache or its publisher; or else the file at that path."""
    options = options or ReadOptions()
    name = str(name_or_path)
    if name not in DATASETS:
        if copy is not None:
            raise DataError(
                f"--from goes with a dataset's name, and {name!r} is not one. {_known()}"
            )
        if not Path(name).exists():
            raise DataError(f"{name!r} is neither a file nor a dataset's name. {_known()}")
        return read_table(name, options)

    options.refuse(name, *LAYOUT_OPTIONS)
    dataset = DATASETS[name]
    cached = dataset.cached()
    if cached is None:
        return replace(_simulated(options, copy), name=name, k=dataset.k)
    table = _published(name, Path(copy) if copy else cached, options, fetch=copy is None)
    return replace(table, name=name, k=dataset.k, notes=[*table.notes, f"Data: {dataset.credit}."])


def _known() -> str:
    return f"The datasets are {', '.join(DATASETS)}."


# The imports below bring in pandas and pooch, which listing the datasets should not wait for.


def _simulated(options: ReadOptions, copy: Path | None) -> Table:
    if copy is not None:
        raise DataError("--from does not apply to simulated, which has no file.")
    options.refuse("simulated", "quantity", *GRID_OPTIONS)
    if options == ReadOptions():
        return simulate()
    from replay.datasets.publishers import narrowed

    return narrowed(simulate(), options)


def _published(name: str, path: Path, options: ReadOptions, fetch: bool) -> Table:
    from replay.datasets.download import download
    from replay.datasets.publishers import READERS
    from replay.tables.reading import blamed_on

    if fetch and not path.is_file():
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
    with blamed_on(path):
        return READERS[name](path, options)
