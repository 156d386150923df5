"""Each publisher's own format."""

import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from replay.tables import DataError, ReadOptions, Table
from replay.tables.dates import to_micros
from replay.tables.formats import unpacked
from replay.tables.long_table import LongTable, long_frame, melt
from replay.tables.options import GRID_OPTIONS
from replay.tables.selection import pick
from replay.tables.vocabulary import unit_key

_STATIONS = ["RPT", "VAL", "ROS", "KIL", "SHA", "BIR", "DUB", "CLA", "MUL", "CLO", "BEL", "MAL"]
_INTEL_FIELDS = ["date", "time", "epoch", "mote", "temperature", "humidity", "light", "voltage"]
_MOTES = [f"mote{number:02}" for number in range(1, 55)]
_INDOOR_CELSIUS = (0, 50)


def intel_lab(path: Path, options: ReadOptions) -> LongTable:
    options.refuse("intel-lab", *GRID_OPTIONS)
    # One space parts two fields, so that an empty temperature is not filled by the voltage.
    rows = _fields(path, _INTEL_FIELDS[:5], sep=" ", index_col=False, usecols=range(5))
    stamps = rows["date"].astype("str") + " " + rows["time"].astype("str")
    times = pd.to_datetime(stamps, format="ISO8601", errors="coerce")
    mote, celsius = (pd.to_numeric(rows[name], errors="coerce") for name in ("mote", "temperature"))
    whole = times.notna() & mote.isin(range(1, len(_MOTES) + 1)) & celsius.notna()
    if whole.mean() < 0.5:
        raise _not_the_format(_INTEL_FIELDS)
    # As its battery fails, a mote's reading climbs to about 122 °C.
    good = whole & celsius.between(*_INDOOR_CELSIUS)
    motes = pd.Categorical.from_codes(mote[good].to_numpy(dtype=np.intp) - 1, pd.Index(_MOTES))
    readings = LongTable(
        long_frame(to_micros(times[good]), motes, celsius[good].to_numpy(dtype=float)),
        {"value": "°C"},
        notes=[
            f"Skipped lines that are cut short or name no known mote: {(~whole).sum():,}.",
            f"Skipped readings outside {_INDOOR_CELSIUS[0]} to {_INDOOR_CELSIUS[1]} °C, "
            f"from failing batteries: {(whole & ~good).sum():,}.",
            "Times are the lab's own clock, read as UTC.",
        ],
    )
    return _narrowed(readings, options)


def ireland_wind(path: Path, options: ReadOptions) -> LongTable:
    options.refuse("ireland-wind", *GRID_OPTIONS)
    fields = ["year", "month", "day", *_STATIONS]
    rows = _fields(path, fields, sep=r"\s+")
    if rows.isna().any(axis=None):
        raise _not_the_format(fields)
    try:
        days = rows[fields[:3]].astype(int)
        times = pd.to_datetime(days.assign(year=days["year"] + 1900))
        knots = rows[_STATIONS].astype(float).to_numpy()
    except ValueError as error:
        raise _not_the_format(fields) from error
    return _narrowed(
        LongTable(melt(to_micros(times), _STATIONS, knots), {"value": "knots"}), options
    )


def era(path: Path, options: ReadOptions) -> LongTable:
    grid = _grid(path, options, "t2m")
    unit = unit_key(grid.units["t2m"] or "K")
    if unit not in ("k", "c"):
        raise DataError(f"t2m is in {grid.units['t2m']!r}, where ERA has kelvin.")
    note = "The paper used ERA-Interim and names no region or period, so this grid is a stand-in."
    frame = grid.frame.assign(value=grid.frame["value"] - (273.15 if unit == "k" else 0))
    return replace(grid, frame=frame, units={"t2m": "°C"}, notes=[*grid.notes, note])


def washington_rain(path: Path, options: ReadOptions) -> LongTable:
    return replace(_grid(path, options, "data"), units={"data": "mm/day"})


def simulated(table: Table, options: ReadOptions) -> LongTable:
    """A table that needed no file, as readings that the options can apply to."""
    times = np.round(table.times * 1e6).astype(np.int64)
    readings = LongTable(
        melt(times, table.locations, table.values), {"value": table.unit}, table.notes
    )
    return _narrowed(readings, options)


def _grid(path: Path, options: ReadOptions, variable: str) -> LongTable:
    from replay.tables.netcdf import read_netcdf  # only grids pay for xarray

    return read_netcdf(path, options, variable)[0]


def _fields(path: Path, names: list[str], **layout: Any) -> pd.DataFrame:
    """Lines of fields between spaces; a short line's last fields are missing."""
    data = io.BytesIO(unpacked(path))
    try:
        rows: pd.DataFrame = pd.read_csv(data, names=names, low_memory=False, **layout)
    except ValueError as error:
        raise _not_the_format(names) from error
    # pandas turns fields beyond the names into an index.
    if rows.empty or not isinstance(rows.index, pd.RangeIndex):
        raise _not_the_format(names)
    return rows


def _not_the_format(fields: list[str]) -> DataError:
    return DataError(
        f"it is not in the publisher's format, lines of '{' '.join(fields)}' with no header. "
        "To replay another kind of file, give its path in place of the dataset's name."
    )


def _narrowed(readings: LongTable, options: ReadOptions) -> LongTable:
    """Only the locations that `--columns` asks for."""
    kept = pick(readings.locations, options.columns)
    frame = readings.frame[readings.frame["location"].isin(kept)]
    frame = frame.assign(location=frame["location"].cat.set_categories(kept))
    return replace(readings, frame=frame)


READERS: dict[str, Callable[[Path, ReadOptions], LongTable]] = {
    "intel-lab": intel_lab,
    "era": era,
    "ireland-wind": ireland_wind,
    "washington-rain": washington_rain,
}
