"""Find a named dataset's file, and read it in its publisher's own format."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from replay.datasets.catalog import DATASETS
from replay.datasets.simulated import simulate
from replay.tables import DataError, ReadOptions
from replay.tables.dates import to_micros
from replay.tables.formats import decompressed
from replay.tables.long_table import LongTable, long_frame, melt
from replay.tables.options import LAYOUT_OPTIONS, NETCDF_OPTIONS
from replay.tables.selection import pick
from replay.tables.vocabulary import unit_key
from replay.wording import option

_STATIONS = ["RPT", "VAL", "ROS", "KIL", "SHA", "BIR", "DUB", "CLA", "MUL", "CLO", "BEL", "MAL"]
_INTEL_FIELDS = ["date", "time", "epoch", "mote", "temperature", "humidity", "light", "voltage"]
_MOTES = [f"mote{number:02}" for number in range(1, 55)]
_INDOOR_CELSIUS = (0, 50)


def find_file(name: str, options: ReadOptions, copy: Path | None) -> Path | None:
    """The path of a named dataset's file, or None if the dataset has no file.

    This is the user's `copy` if given, or else the cached file, which is downloaded if need be.
    """
    options.refuse(name, "quantity", *LAYOUT_OPTIONS, *(NETCDF_OPTIONS if name in _READERS else ()))
    dataset = DATASETS[name]
    if (cached := dataset.cached()) is None and copy is not None:
        raise DataError(f"{option('copy')} does not apply to {name}, which has no file.")
    if copy is not None or cached is None or cached.is_file():
        return copy or cached
    from replay.datasets.download import download  # pooch is slow to import

    download(name, dataset, cached)
    if dataset.sha256 is None:
        # There is no checksum, so read the file to check that the server did not send something
        # else, such as a login page.
        try:
            read(name, cached, ReadOptions())
        except DataError as error:
            cached.unlink()
            raise DataError(
                f"the download of {name} was discarded: {error} Try again, or fetch "
                f"{dataset.url} yourself and pass it with {option('copy')}."
            ) from error
    return cached


def read(name: str, path: Path, options: ReadOptions) -> LongTable:
    """Read a named dataset, keep the locations in the option `columns`, and note its credit."""
    if name in _NETCDF_READERS:
        readings = _NETCDF_READERS[name](path, options)
    else:
        readings = _READERS[name](path)
        kept = pick(readings.locations, options.columns)
        frame = readings.frame[readings.frame["location"].isin(kept)]
        frame = frame.assign(location=frame["location"].cat.set_categories(kept))
        readings = replace(readings, frame=frame)
    if DATASETS[name].file_name:
        readings.notes.append(f"Data: {DATASETS[name].credit}.")
    return readings


def _intel_lab(path: Path) -> LongTable:
    # Split on single spaces, so that an empty temperature field stays empty. Splitting on runs of
    # spaces would move the voltage into it.
    rows = _fields(path, _INTEL_FIELDS[:5], sep=" ", index_col=False, usecols=range(5))
    stamps = rows["date"].astype("str") + " " + rows["time"].astype("str")
    times = pd.to_datetime(stamps, format="ISO8601", errors="coerce")
    mote, celsius = (pd.to_numeric(rows[name], errors="coerce") for name in ("mote", "temperature"))
    complete = times.notna() & mote.isin(range(1, len(_MOTES) + 1)) & celsius.notna()
    if complete.mean() < 0.5:
        raise _not_the_format(_INTEL_FIELDS)
    # As its battery fails, a mote's reading climbs to about 122 °C.
    good = complete & celsius.between(*_INDOOR_CELSIUS)
    motes = pd.Categorical.from_codes(mote[good].to_numpy(dtype=np.intp) - 1, pd.Index(_MOTES))
    return LongTable(
        long_frame(to_micros(times[good]), motes, celsius[good].to_numpy(dtype=float)),
        {"value": "°C"},
        notes=[
            f"Skipped lines that are cut short or name no known mote: {(~complete).sum():,}.",
            f"Skipped readings outside {_INDOOR_CELSIUS[0]} to {_INDOOR_CELSIUS[1]} °C, "
            f"from failing batteries: {(complete & ~good).sum():,}.",
            "Times are the lab's own clock, read as UTC.",
        ],
    )


def _ireland_wind(path: Path) -> LongTable:
    fields = ["year", "month", "day", *_STATIONS]
    rows = _fields(path, fields, sep=r"\s+", dtype=float, na_filter=False)
    try:
        times = pd.to_datetime(rows[fields[:3]].assign(year=rows["year"] + 1900))
    except ValueError as error:
        raise _not_the_format(fields) from error
    frame = melt(to_micros(times), _STATIONS, rows[_STATIONS].to_numpy())
    return LongTable(frame, {"value": "knots"})


def _simulated(_: Path) -> LongTable:
    table = simulate()
    frame = melt(np.round(table.times * 1e6).astype(np.int64), table.locations, table.values)
    return LongTable(frame, {"value": table.unit}, table.notes)


def _era(path: Path, options: ReadOptions) -> LongTable:
    grid = _netcdf_variable(path, options, "t2m")
    unit = unit_key(grid.units["t2m"] or "K")
    if unit not in ("k", "c"):
        raise DataError(f"t2m is in {grid.units['t2m']!r}, but ERA's is in kelvin.")
    note = "The paper used ERA-Interim and names no region or period, so this grid is a stand-in."
    frame = grid.frame.assign(value=grid.frame["value"] - (273.15 if unit == "k" else 0))
    return replace(grid, frame=frame, units={"t2m": "°C"}, notes=[*grid.notes, note])


def _washington_rain(path: Path, options: ReadOptions) -> LongTable:
    return replace(_netcdf_variable(path, options, "data"), units={"data": "mm/day"})


def _netcdf_variable(path: Path, options: ReadOptions, variable: str) -> LongTable:
    from replay.tables.netcdf import read_netcdf  # xarray is slow to import

    return read_netcdf(path, replace(options, quantity=variable))[0]


def _fields(path: Path, names: list[str], **layout: Any) -> pd.DataFrame:
    """Read lines of fields that are separated by spaces, and have no header."""
    data = io.BytesIO(decompressed(path))
    try:
        rows: pd.DataFrame = pd.read_csv(data, names=names, low_memory=False, **layout)
    except ValueError as error:
        raise _not_the_format(names) from error
    # If a line has more fields than there are names, pandas turns the first ones into an index.
    if rows.empty or not isinstance(rows.index, pd.RangeIndex):
        raise _not_the_format(names)
    return rows


def _not_the_format(fields: list[str]) -> DataError:
    return DataError(
        f"it is not in the publisher's format, which is lines of '{' '.join(fields)}' with no "
        "header. To replay another kind of file, give its path in place of the dataset's name."
    )


_READERS = {"intel-lab": _intel_lab, "ireland-wind": _ireland_wind, "simulated": _simulated}
_NETCDF_READERS = {"era": _era, "washington-rain": _washington_rain}
