"""Read where the locations are, from a long sheet's columns or from the option `locations`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from replay.errors import DataError
from replay.tables import vocabulary
from replay.tables.formats import FORMATS, read_frame, read_sheet
from replay.tables.locations import location_names
from replay.tables.long_table import LongTable
from replay.tables.numbers import decimal_mark, parse_numbers, spread_sample
from replay.tables.options import ReadOptions
from replay.tables.sheet import Sheet
from replay.wording import listing, option


def position_columns(sheet: Sheet, floor_plan: bool = False) -> list[str]:
    """The names of the latitude and longitude columns, or [] unless the sheet has both.

    With `floor_plan`, columns of y and x are accepted too.
    """
    pairs = [(vocabulary.LATITUDE, vocabulary.LONGITUDE), (vocabulary.Y, vocabulary.X)]
    for pair in pairs if floor_plan else pairs[:1]:
        found = [[name for name in sheet.cells.columns if name in axis] for axis in pair]
        if all(found):
            return [names[0] for names in found]
    return []


def positions_in(
    sheet: Sheet, locations: pd.Series, options: ReadOptions
) -> dict[str, tuple[float, float]]:
    """Each location's position in a long file. It is the median, since GPS fixes wander."""
    if not (columns := position_columns(sheet)):
        return {}
    try:
        points = _points(sheet, columns, locations, options)
    except DataError as error:
        sheet.notes.append(f"No positions are read: {error}")
        return {}
    # Loggers with no fix write codes such as -999.
    points = points[(points["lat"].abs() <= 90) & (points["lon"].abs() <= 360)]
    positions = _as_positions(points.groupby(level=0, observed=True).median())
    sheet.notes.append(f"Positions of {len(positions):,} locations from {listing(columns)}.")
    return positions


def with_listed_locations(readings: LongTable, options: ReadOptions) -> LongTable:
    """Add the locations and positions from the table in the option `locations`.

    A position in that table overrides one in the data.
    """
    if options.locations is None:
        return readings
    named = option("locations")
    try:
        points = _read_listed(options)
    except (DataError, OSError) as error:
        raise DataError(f"{named}: {getattr(error, 'strerror', None) or error}") from error
    unread = points.index.difference(readings.locations, sort=False)
    if len(unread) == len(points):
        raise DataError(
            f"{named} lists {listing(points.index, 4)}, but the data has none of them. "
            f"Spell them as it does: {listing(readings.locations, 4)}."
        )
    positions = readings.positions | _as_positions(points.dropna())
    notes = [*readings.notes, f"Positions of {len(points.dropna()):,} locations from {named}."]
    if unplaced := [name for name in readings.locations if name not in positions]:
        notes.append(f"No position: {listing(unplaced, 6)}.")
    frame = readings.frame
    if not options.columns:
        frame = frame.assign(location=frame["location"].cat.add_categories(unread))
    return replace(readings, frame=frame, notes=notes, positions=positions)


def _read_listed(options: ReadOptions) -> pd.DataFrame:
    """Each listed location's `lat` and `lon`, which are NaN if it is listed with no position."""
    if isinstance(options.locations, pd.DataFrame):
        sheet = read_frame(options.locations)
    else:
        path = Path(str(options.locations)).expanduser()
        is_text = path.suffix.lower() not in FORMATS
        sheet = read_sheet(path, ReadOptions(encoding=options.encoding if is_text else None))
    sheet.cells = sheet.cells[(sheet.cells != "").any(axis="columns")]
    columns = position_columns(sheet, floor_plan=True)
    others = [name for name in sheet.cells.columns if name not in columns]
    named = [name for name in others if name.casefold() == "location"]
    named = named or [name for name in others if name in vocabulary.LOCATION] or others
    if not (columns and named):
        raise DataError(
            "it needs the columns location, lat and lon (or x and y), "
            f"and has {listing(sheet.cells.columns)}."
        )
    points = _points(sheet, columns, location_names(sheet, named[:1]), options)
    points = points.reset_index(names="name").astype({"name": "str"}).drop_duplicates()
    if len(twice := points["name"][points["name"].duplicated()]):
        raise DataError(f"it gives {listing(twice.unique())} more than one position. Keep one.")
    return points.set_index("name").drop("", errors="ignore")


def _points(
    sheet: Sheet, columns: list[str], locations: pd.Series, options: ReadOptions
) -> pd.DataFrame:
    """Each row's `lat` and `lon`, indexed by its location."""
    samples = [text for name in columns for text in spread_sample(sheet.cells[name])]
    mark = decimal_mark(samples, options, sheet.separator == ";")
    lat, lon = (parse_numbers(sheet.cells[name], mark, options.missing)[0] for name in columns)
    points = pd.DataFrame({"lat": lat, "lon": lon}, pd.Index(locations))
    return points.where(np.isfinite(points))


def _as_positions(points: pd.DataFrame) -> dict[str, tuple[float, float]]:
    return {name: (lat, lon) for name, lat, lon in points.itertuples()}
