"""Fill a record's gaps with the field model's estimates, as the service's `/series` would."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from replay import datasets
from replay.errors import ReplayError
from replay.tables import ReadOptions, Table
from replay.tables.dates import SECOND
from replay.tables.kinds import network_of
from replay.tables.limits import check_table_shape
from replay.tables.steps import absent_times
from replay.tables.table import Array
from replay.tables.writing import as_frame, rounded
from replay.wording import option, spell_duration
from scheduler import Series

CHANGES = ("Left out", "Moved", "Skipped rows with no", "Added")
"""The prefixes of the notes that report a difference between the input's rows and the output's."""

log = logging.getLogger(__name__)


def fill(
    data: datasets.Data,
    options: ReadOptions | None = None,
    *,
    intervals: bool = False,
    marks: bool = False,
    lowest: float | None = None,
    highest: float | None = None,
    **keywords: Any,
) -> pd.DataFrame:
    """A frame of steps by locations, with every reading unchanged and every gap estimated.

    `intervals` adds each location's 90% interval, as `NAME low` and `NAME high`, and `marks` adds
    `NAME measured`. With several quantities, `NAME` is the location and then the quantity.
    No estimate is below `lowest` or above `highest`. Rows that are added, and readings that are
    moved or left out, are logged as warnings. `options` and `keywords` are as for `load`.
    """
    loaded = datasets.load_quantities(data, options, lossless=True, **keywords)
    tables = with_absent_rows(list(loaded.values()))
    for note in tables[0].notes:
        if note.startswith(CHANGES):
            log.warning(note)
    return fill_cells(tables, intervals=intervals, marks=marks, bounds=(lowest, highest))


def with_absent_rows(tables: list[Table]) -> list[Table]:
    """The tables with a blank row for each step that a regular record skips."""
    first = tables[0]
    micros = np.round(first.times * SECOND).astype(np.int64)
    absent = absent_times(micros, round(first.step_seconds * SECOND)) / SECOND
    if not absent.size:
        return tables
    check_table_shape(len(absent), len(first.locations))
    rows = first.times.searchsorted(absent)
    note = (
        f"Added: {len(absent):,} rows to the data's {len(first.times):,}, so that there is one "
        f"every {spell_duration(first.step_seconds)}. {option('resample')} sets another step."
    )
    times, notes = np.insert(first.times, rows, absent), [*first.notes, note]
    return [
        replace(table, times=times, values=np.insert(table.values, rows, np.nan, 0), notes=notes)
        for table in tables
    ]


def fill_cells(
    tables: list[Table], *, intervals: bool, marks: bool, bounds: tuple[float | None, float | None]
) -> pd.DataFrame:
    """The same as `fill`, for tables that already have all their rows."""
    _check_bounds(*bounds)
    filled = []
    for table in tables:
        measured = ~np.isnan(table.values)
        suffixes = ["", " low", " high"] if intervals else [""]
        parts = {suffix: table.values.copy() for suffix in suffixes}
        if (rows := ~measured.all(axis=1)).any():
            series = _series(table, table.times[rows], bounds)
            gaps = ~measured[rows]
            estimates = {"": series.estimate, " low": series.low, " high": series.high}
            for suffix, part in parts.items():
                part[~measured] = np.clip(
                    rounded(estimates[suffix][gaps], series.sd[gaps], table.kind), *bounds
                )
        if marks:
            parts[" measured"] = measured
        filled.append(parts)
    return as_frame(tables, filled)


def _check_bounds(lowest: float | None, highest: float | None) -> None:
    given = [bound for bound in (lowest, highest) if bound is not None]
    if not np.isfinite(given).all() or given != sorted(given):
        raise ReplayError(
            f"{option('lowest')} and {option('highest')} must be numbers, "
            f"and {option('lowest')} the smaller"
        )


def _series(table: Table, times: Array, bounds: tuple[float | None, float | None]) -> Series:
    """Estimate the table at `times`, with a network that holds all of the table's readings."""
    # The network would discard a reading outside the bounds, so readings are clipped to them. For
    # example, with `highest=100` a humidity of 101 is given to the network as 100.
    within = replace(table, values=np.clip(table.values, *bounds))
    return network_of(within, valid_range=bounds).snapshot().series(times)
