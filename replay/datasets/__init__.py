"""Load data: a file, a folder, a DataFrame, or a dataset by its name."""

from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from replay.datasets.catalog import DATASETS, dataset_name
from replay.datasets.simulated import simulate
from replay.tables import DataError, ReadOptions, Table
from replay.wording import option

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["DATASETS", "load", "load_quantities", "load_record"]

Source: TypeAlias = "str | Path | pd.DataFrame"
"""A path, a dataset's name or a DataFrame."""
Data: TypeAlias = "Source | Table | Mapping[str, Table]"
"""A `Source`, or the result of `load` or `load_quantities`."""


def load(
    source: Data, options: ReadOptions | None = None, copy: Path | None = None, **keywords: Any
) -> Table:
    """Read one quantity into a table, or raise a `DataError` that says what to change.

    Parameters
    ----------
    options, **keywords
        How to read it. Each field of `ReadOptions` is also a keyword, as in `timezone="UTC"`.
    copy
        Your own copy of a named dataset, which is otherwise downloaded.
    """
    return only(load_quantities(source, options, copy, **keywords).values())


def load_quantities(
    source: Data,
    options: ReadOptions | None = None,
    copy: Path | None = None,
    *,
    lossless: bool = False,
    **keywords: Any,
) -> dict[str, Table]:
    """Like `load`, but gives a table for each quantity, all on the same steps and locations.

    With `lossless`, the tables keep every reading, and also the locations that have none.
    """
    options = replace(options or ReadOptions(), **keywords)
    if isinstance(source, Table | Mapping):
        options.refuse("a table that is already loaded", *(each.name for each in fields(options)))
        return {source.quantity: source} if isinstance(source, Table) else dict(source)
    if dataset_name(source) == "simulated" and copy is None and not options.given():
        return {"value": replace(simulate(), k=DATASETS["simulated"].k)}
    from replay.datasets.sources import read_tables  # pandas is slow to import

    return read_tables(source, options, copy, lossless)


def load_record(
    source: Source, options: ReadOptions | None = None, copy: Path | None = None, **keywords: Any
) -> "pd.DataFrame":
    """Load every reading at its own time, oldest first.

    The columns are `time`, `location`, `quantity` and `value`. The arguments are as for `load`.
    """
    from replay.datasets.sources import read_record

    frame = read_record(source, replace(options or ReadOptions(), **keywords), copy).frame
    times = frame["time"].astype("datetime64[us]").dt.tz_localize("UTC")
    return frame.assign(time=times)[["time", "location", "quantity", "value"]]


def only(tables: Iterable[Table]) -> Table:
    """Return the only table, or raise an error if there are several quantities."""
    table, *others = tables
    if others:
        raise DataError(
            f"only one quantity can be used here; give {option('value_column')} or "
            f"{option('quantity')} only once."
        )
    return table
