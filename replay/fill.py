"""A record with its gaps filled by the field model, as the service's `/series` would fill them."""

import csv
from collections.abc import Mapping
from typing import Literal, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from replay import datasets
from replay.tables import ReadOptions, Source, Table
from replay.tables.limits import check_table_shape
from replay.tables.table import Array, has_clock, sampled
from scheduler import Network
from service.values import inert

ITEMS_AT_ONCE = 100_000


def fill(
    data: "Table | Mapping[str, Table] | Source",
    options: ReadOptions | None = None,
    *,
    intervals: bool = False,
    marks: bool = False,
    lowest: float | None = None,
) -> pd.DataFrame:
    """A row a step and a column a location, with every reading as it was and every gap estimated.

    `intervals` adds each location's 90% interval, as `NAME low` and `NAME high`, and `marks` adds
    `NAME measured`. With several quantities, `NAME` is the location and then the quantity.
    No estimate is below `lowest`.
    """
    if isinstance(data, Table):
        data = {data.quantity: data}
    tables = data if isinstance(data, Mapping) else datasets.load_quantities(data, options)
    first = next(iter(tables.values()))
    times = _with_skipped_steps(first)
    network = _network(tables, lowest)

    columns: list[tuple[str, np.ndarray]] = []
    for quantity, table in tables.items():
        readings = np.full((len(times), len(table.locations)), np.nan)
        readings[times.searchsorted(table.times)] = table.values
        measured = ~np.isnan(readings)
        gappy = ~measured.all(axis=1)
        series = network.snapshot(times[-1], quantity=quantity).series(times[gappy])
        estimates = {"": series.estimate}
        if intervals:
            estimates |= {" low": series.low, " high": series.high}
        parts = {}
        for suffix, estimate in estimates.items():
            parts[suffix] = readings.copy()
            parts[suffix][~measured] = rounded(estimate, series.sd)[~measured[gappy]]
        if marks:
            parts[" measured"] = measured
        # Of several quantities, a location need not have all.
        for place in np.flatnonzero(measured.any(axis=0) | (len(tables) == 1)):
            name = table.locations[place] + (f" {quantity}" if len(tables) > 1 else "")
            columns += [(name + suffix, part[:, place]) for suffix, part in parts.items()]
    frame = pd.DataFrame(dict(enumerate(values for _, values in columns)), time_index(times))
    return frame.set_axis([name for name, _ in columns], axis="columns")


def _with_skipped_steps(table: Table) -> Array:
    """The table's times and, if they are regular, those of the rows that it lacks."""
    gaps = np.diff(table.times) / table.step_seconds
    steps = np.maximum(np.round(gaps), 1)
    if not len(gaps) or np.mean(np.abs(gaps - steps) < 0.1) < 0.9:
        return table.times
    # A pause longer than the whole record lies between two campaigns, and is no gap.
    steps[steps > max(len(gaps), 100)] = 1
    places = np.append(0, np.cumsum(steps))
    check_table_shape(int(places[-1]), len(table.locations), "Take a longer step with --resample.")
    return np.interp(np.arange(places[-1] + 1), places, table.times)


def _network(tables: Mapping[str, Table], lowest: float | None) -> Network:
    first = next(iter(tables.values()))
    network = Network(
        first.located(),
        step_seconds=first.step_seconds,
        quantities={quantity: {"valid_range": (lowest, None)} for quantity in tables},
    )
    names = np.array(first.locations, dtype=object)
    steps, places = np.nonzero(sampled(list(tables.values())))
    network.history_limit = max(network.history_limit, 2 * len(steps) * len(tables))
    for start in range(0, len(steps), ITEMS_AT_ONCE):
        step, place = steps[start : start + ITEMS_AT_ONCE], places[start : start + ITEMS_AT_ONCE]
        values, *others = (table.values[step, place].tolist() for table in tables.values())
        if others:
            values = [
                {name: value for name, value in zip(tables, row, strict=True) if value == value}
                for row in zip(values, *others, strict=True)
            ]
        network.observe_many(names[place].tolist(), values, first.times[step].tolist())
    return network


def rounded(estimates: Array, errors: Array) -> Array:
    """Estimates without the digits that lie below a hundredth of their errors."""
    with np.errstate(divide="ignore", invalid="ignore"):
        scale = 10.0 ** np.maximum(2 - np.floor(np.log10(errors)), 0)
        return np.where(np.isfinite(scale), np.round(estimates * scale) / scale, estimates)


def time_index(times: Array) -> pd.Index:
    """Times in UTC, or the rows' numbers for a file without times."""
    if not has_clock(times):
        return pd.RangeIndex(len(times), name="time")
    micros = np.round(times * 1e6).astype("int64").view("datetime64[us]")
    return pd.DatetimeIndex(micros, tz="UTC", name="time")


def write_csv(frame: pd.DataFrame, file: TextIO) -> None:
    """Numbers in their shortest exact spelling, under names that a spreadsheet takes as text."""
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
