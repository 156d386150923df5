"""Prepare tables for output, as DataFrames and as CSV."""

import csv
from collections.abc import Mapping, Sequence
from typing import Literal, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from replay.tables.table import Array, Table, has_clock, sampled
from service.values.names import inert


def rounded(estimates: Array, errors: Array, kind: str) -> Array:
    """Round each estimate to about 1% of its error, since further digits mean nothing."""
    if kind == "total":
        return estimates.round(6)  # coarser rounding could make a total seem to fall
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = 10.0 ** np.maximum(2 - np.floor(np.log10(errors)), 0)
        short = np.where(np.isfinite(scale), np.round(estimates * scale) / scale, estimates)
    return short % 360 if kind == "angle" else short


def time_index(times: Array) -> pd.Index:
    """Times in UTC, or the rows' numbers for a file without times."""
    if not has_clock(times):
        return pd.RangeIndex(len(times), name="time")
    micros = np.round(times * 1e6).astype("int64").view("datetime64[us]")
    return pd.DatetimeIndex(micros, tz="UTC", name="time")


def as_frame(tables: Sequence[Table], parts: Sequence[Mapping[str, np.ndarray]]) -> pd.DataFrame:
    """A frame of steps by locations, in which each location has a column for each of its parts.

    `parts` has a mapping for each table, from the ending of a column's name to an array of steps by
    locations. With several tables, the quantity follows the location's name.
    """
    read = sampled(tables).any(axis=0)
    columns: list[tuple[str, np.ndarray]] = []
    for table, own in zip(tables, parts, strict=True):
        # A location gets columns only for the quantities that it measures. If it has no reading
        # at all, it gets columns for every quantity.
        for place in np.flatnonzero(~np.isnan(table.values).all(axis=0) | ~read):
            name = table.locations[place] + (f" {table.quantity}" if len(tables) > 1 else "")
            columns += [(name + suffix, part[:, place]) for suffix, part in own.items()]
    values = dict(enumerate(column for _, column in columns))
    frame = pd.DataFrame(values, time_index(tables[0].times))
    return frame.set_axis([name for name, _ in columns], axis="columns")


def write_csv(frame: pd.DataFrame, file: TextIO) -> None:
    """Write each number exactly, and each name so that a spreadsheet cannot run it as a formula."""
    times = frame.index.to_numpy()
    if isinstance(frame.index, pd.DatetimeIndex):
        times = frame.index.tz_convert(None).to_numpy()
        unit: Literal["us", "s"] = "us" if frame.index.microsecond.any() else "s"
        times = np.datetime_as_string(times, unit, "UTC")
    csv.writer(file, lineterminator="\n").writerow(["time", *map(inert, frame.columns)])
    file.flush()
    cells = [pa.array(times), *(pa.array(column) for _, column in frame.items())]
    body = pa.table(cells, names=list(map(str, range(len(cells)))))
    style = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    pyarrow.csv.write_csv(body, file.buffer, style)
