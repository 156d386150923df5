"""Read NetCDF grids and station files. Every point of a variable is a location."""

import math
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from replay.errors import DataError
from replay.tables import selection
from replay.tables.dates import NO_TIME, to_micros
from replay.tables.limits import check_table_shape
from replay.tables.long_table import LongTable, melt
from replay.tables.options import LAYOUT_OPTIONS, ReadOptions
from replay.tables.sheet import distinct_names
from replay.tables.zones import Micros
from replay.wording import listing, option


def read_netcdf(path: Path, options: ReadOptions) -> list[LongTable]:
    """A `LongTable` for each variable that `options` asks for, or for the file's only variable."""
    options.refuse("a NetCDF file", *(name for name in LAYOUT_OPTIONS if name != "value_column"))
    try:
        with warnings.catch_warnings():
            # xarray warns of things that do no harm here, such as a second fill value.
            warnings.simplefilter("ignore", xr.SerializationWarning)
            warnings.filterwarnings("ignore", "Variable.s. referenced in")
            with xr.open_dataset(path, engine="netcdf4", decode_cf=False) as raw:
                dataset = _decoded(raw)
                wanted: Sequence[str | None] = options.quantity or options.value_column
                return [_readings(dataset, each, options) for each in wanted or [None]]
    except DataError:
        raise
    except (OSError, ValueError, RuntimeError) as error:
        raise DataError(f"it cannot be read as NetCDF ({error}).") from error


def _decoded(raw: xr.Dataset) -> xr.Dataset:
    for variable in raw.variables.values():
        # Fortran pads with spaces, as in 'days since 1949- 1- 1', which xarray cannot read.
        if " since " in (units := str(variable.attrs.get("units"))):
            variable.attrs["units"] = " ".join(re.sub(r"([-:]) +", r"\1", units).split())
    return xr.decode_cf(raw, decode_timedelta=False, decode_coords="all")


def _readings(dataset: xr.Dataset, wanted: str | None, options: ReadOptions) -> LongTable:
    clocks = [c for c in dataset.variables.values() if c.ndim == 1 and _is_time(c)]
    if not clocks:
        raise DataError("no coordinate has units of time, such as 'hours since 2020-01-01'.")
    clock = max(clocks, key=lambda variable: variable.size)
    time = clock.dims[0]
    variable = _variable(dataset, str(time), wanted)
    notes = [f"Read the variable {variable.name!r}."]

    variable = _crop(variable, time, options)
    space = [dim for dim in variable.dims if dim not in (time, "expver")]
    count = math.prod(variable.sizes[dim] for dim in space)
    advice = f"Keep a region with {option('area')}, or every Nth point with {option('thin')}."
    check_table_shape(clock.size, count, advice)
    if "expver" in variable.dims:
        # ERA5 stores final and provisional data in two layers of `expver`. Each layer is blank at
        # the times that the other covers.
        variable = variable.isel(expver=0).fillna(variable.isel(expver=-1, drop=True))
    values = variable.transpose(time, *space).to_numpy().reshape(clock.size, count)

    names, positions = _places(variable.isel({time: 0}, drop=True).transpose(*space))
    kept = selection.pick(names, options.columns)
    times = _times(clock)
    timed = times != NO_TIME
    values = values[timed][:, pd.Index(names).get_indexer(pd.Index(kept))].astype(np.float64)
    unit = str(variable.attrs.get("units", "")) or None
    quantity = str(variable.name)
    return LongTable(melt(times[timed], kept, values, quantity), {quantity: unit}, notes, positions)


def _is_time(variable: xr.Variable) -> bool:
    return variable.dtype.kind == "M" or " since " in variable.encoding.get("units", "")


def _times(clock: xr.Variable) -> Micros:
    if clock.dtype.kind == "M":
        # Times stored as fractional days decode with an error of a few microseconds.
        return to_micros(pd.DatetimeIndex(clock.values).round("ms"))
    try:
        return to_micros(pd.to_datetime([t.isoformat() for t in clock.values], format="ISO8601"))
    except ValueError as error:
        raise DataError(
            f"its calendar, {clock.encoding.get('calendar')}, has days that real years lack. "
            "Convert it first, as with xarray's convert_calendar."
        ) from error


def _variable(dataset: xr.Dataset, time: str, wanted: str | None) -> xr.DataArray:
    series = {
        str(name): variable
        for name, variable in dataset.data_vars.items()
        if time in variable.dims and variable.dtype.kind in "fiu"
    }
    if wanted in series:
        return series[wanted]
    flags = ("flag_values", "flag_masks")
    measured = [name for name in series if not any(key in series[name].attrs for key in flags)]
    fields = [name for name in measured if series[name].ndim > 1] or measured
    if not fields:
        raise DataError("no variable holds numbers over time.")
    if wanted or len(fields) > 1:
        cause = f"it has no variable {wanted!r}" if wanted else "it holds several quantities"
        raise DataError(f"{cause}. Pick one of {listing(fields, 30)} with {option('quantity')}.")
    return series[fields[0]]


def _lat_lon(variable: xr.DataArray) -> list[xr.DataArray]:
    """The coordinates of latitude and longitude. The list is empty unless both exist."""
    found = [
        [
            variable[name]
            for name, coordinate in variable.coords.items()
            if str(name).lower() in names or coordinate.attrs.get("standard_name") in names
        ]
        for names in (("lat", "latitude"), ("lon", "longitude"))
    ]
    return [matches[0] for matches in found] if all(found) else []


def _crop(variable: xr.DataArray, time: object, options: ReadOptions) -> xr.DataArray:
    """Apply the options `area` and `thin`."""
    if options.area:
        try:
            south, west, north, east = map(float, options.area.split(","))
        except ValueError:
            example = option("area", "50,-11,56,2")
            raise DataError(f"give the area as SOUTH,WEST,NORTH,EAST, as in {example}.") from None
        if not (found := _lat_lon(variable)):
            raise DataError(f"{option('area')} needs latitudes and longitudes; the file has none.")
        lat, lon = found
        width = 360 if east - west >= 360 else (east - west) % 360
        inside = (lat >= south) & (lat <= north) & ((lon - west) % 360 <= width)
        if not inside.any():
            raise DataError(
                f"no point lies inside {option('area', options.area)}, read as S,W,N,E."
            )
        sides = {dim: inside.any(set(inside.dims) - {dim}).values for dim in inside.dims}
        variable = variable.isel(sides)
    if options.thin:
        if not str(options.thin).isdecimal() or int(options.thin) < 1:
            raise DataError(f"{option('thin')} takes a whole number from 1, not {options.thin!r}.")
        space = [dim for dim in variable.dims if dim not in (time, "expver")]
        variable = variable.thin(dict.fromkeys(space, int(options.thin)))
    return variable


def _places(step: xr.DataArray) -> tuple[list[str], dict[str, tuple[float, float]]]:
    """A name for each point, such as '47.5N 124W level=2', and its position if there is one."""

    def flat(coordinate: xr.DataArray) -> np.ndarray:
        return np.ravel(coordinate.broadcast_like(step).transpose(*step.dims).to_numpy())

    parts, points, named = [], None, set()
    ids = [c for c in step.coords.values() if c.ndim == 1 and c.dtype.kind in "OSU"]
    ids = [c for c in ids if c.name != "expver"]
    if ids:
        parts.append([i.decode() if isinstance(i, bytes) else str(i) for i in flat(ids[0])])
        named.update(ids[0].dims)
    if found := _lat_lon(step):
        lat, lon = (flat(coordinate).astype(float) for coordinate in found)
        points = list(zip(lat.tolist(), ((lon + 180) % 360 - 180).tolist(), strict=True))
        if not named >= (sides := {*found[0].dims, *found[1].dims}) or not ids:
            parts.append([_spell_position(*point) for point in points])
            named.update(sides)
    for dim in step.dims:
        if dim not in named and step.sizes[dim] > 1:
            parts.append([f"{dim}={label}" for label in flat(step[dim])])
    names = distinct_names([" ".join(part).strip() for part in zip(*parts, strict=True)])
    names = names or [str(step.name)]
    return names, dict(zip(names, points, strict=True)) if points else {}


def _spell_position(lat: float, lon: float) -> str:
    return f"{abs(lat):g}{'NS'[lat < 0]} {abs(lon):g}{'EW'[lon < 0]}"
