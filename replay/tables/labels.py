"""In a file with a row a reading: which labels name the location, and which the quantity."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replay.tables import vocabulary
from replay.tables.columns import ID, READINGS, TEXT, Column
from replay.tables.dates import Micros
from replay.tables.errors import DataError, listing
from replay.tables.numbers import filled
from replay.tables.options import ReadOptions
from replay.tables.sheet import Sheet


def location_columns(
    sheet: Sheet, columns: dict[str, Column], times: Micros, options: ReadOptions
) -> list[str]:
    """The columns that name a row's location; none if the file is wide."""
    if options.location_column:
        return [sheet.column(name, "--location-column") for name in options.location_column]
    cells, rows = sheet.cells, len(times)
    measured = sum(column.kind == READINGS for column in columns.values())
    moments = len(pd.unique(times))
    variety = {
        name: cells[name].nunique()
        for name, column in columns.items()
        if column.kind in (TEXT, ID)
        or (name in vocabulary.LOCATION and (column.kind != READINGS or moments < 0.75 * rows))
    }
    labels = [name for name, count in variety.items() if 1 < count < rows]
    named = [name for name in labels if name in vocabulary.LOCATION]
    if named:
        keys = [max(named, key=variety.__getitem__)]
        # 'site' and 'sensor' may be needed together; 'station' and its 'name' are not.
        for name in named:
            series: list[pd.Series | Micros] = [times, *(cells[key] for key in keys)]
            if name not in keys and _distinct(*series, cells[name]) > 1.2 * _distinct(*series):
                keys.append(name)
        return [name for name in named if name in keys]

    if moments < 0.75 * rows:
        # Times repeat, so look for what tells their rows apart, be it an unnamed id.
        ids = [name for name, column in columns.items() if column.whole_numbers and measured > 1]
        few = [name for name in ids if 1 < cells[name].nunique() <= 2 * rows / moments]
        telling = [name for name in labels if _distinct(times, cells[name]) > 1.2 * moments]
        position = [name for name in columns if name in vocabulary.POSITION]
        if not telling and len(position) == 2 and _distinct(*(cells[n] for n in position)) > 1:
            return position
        telling = telling or [name for name in few if _distinct(times, cells[name]) == rows]
    else:
        # Devices on their own clocks share no times, but a label in every row takes turns.
        telling = [name for name in labels if _is_label(cells[name], measured)]
    places = [name for name in telling if not _names_quantity(name)]
    if places or telling:
        return [max(places or telling, key=lambda name: cells[name].nunique())]
    if moments < 0.6 * rows and not options.resample and _rows_differ(sheet, columns, times):
        raise DataError(
            f"{rows:,} rows share {moments:,} times, and no column tells them apart. Name the "
            "column of locations with --location-column, or a finer time with --time-column; "
            "to keep the last row of each step, pass --resample."
        )

    # One location's log may still list several quantities, or simply carry its name.
    lone = [name for name, count in variety.items() if count == 1 and name in vocabulary.LOCATION]
    return lone[:1] if measured == 1 and not options.columns else []


def location_names(sheet: Sheet, keys: list[str]) -> pd.Series:
    """Each row's location. Spellings that look the same on a screen are one."""
    labels = sheet.cells[keys[0]]
    for key in keys[1:]:
        labels = labels + "/" + sheet.cells[key]
    codes, distinct = pd.factorize(labels)
    names = pd.Series(distinct).str.normalize("NFC").str.replace("[\u200b\ufeff]", "", regex=True)
    names = names.str.replace("[ \u00a0\u202f]+", " ", regex=True)
    spellings = names.drop_duplicates()
    if len(alike := spellings[spellings.str.casefold().duplicated(keep=False)]):
        sheet.notes.append(f"Kept apart, though only their case differs: {listing(alike)}.")
    return names.take(codes).set_axis(labels.index)


def _is_label(cells: pd.Series, measured: int) -> bool:
    if (cells == "").mean() > 0.01 or 2 * cells.nunique() > len(cells):
        return False
    return measured == 1 or (cells != cells.shift()).mean() > 0.9


def _rows_differ(sheet: Sheet, columns: dict[str, Column], times: Micros) -> bool:
    """Whether rows at one time hold different readings, rather than repeat or complete another."""
    for name in [name for name, column in columns.items() if column.kind == READINGS][:5]:
        present = filled(sheet.cells[name].reset_index(drop=True))
        moments = times[present.index]
        if _distinct(moments, present) > 1.2 * len(pd.unique(moments)):
            return True
    return False


def _names_quantity(name: str) -> bool:
    return name in vocabulary.QUANTITY or name in vocabulary.UNIT


def _distinct(*columns: pd.Series | np.ndarray) -> int:
    """How many different rows these columns make."""
    frame = pd.DataFrame({place: pd.factorize(column)[0] for place, column in enumerate(columns)})
    return len(frame) - int(frame.duplicated().sum())


@dataclass(frozen=True)
class Rows:
    kept: NDArray[np.bool_]
    used: list[str]
    """The columns that chose them or gave their unit."""
    unit: str | None
    unspent_quantity: str | None
    """`--quantity`, if no label matched it."""


def one_quantity(
    sheet: Sheet,
    columns: dict[str, Column],
    keys: list[str],
    locations: pd.Series,
    times: Micros,
    kept: NDArray[np.bool_],
    options: ReadOptions,
) -> Rows:
    """Narrow the kept rows to `--quantity`, and refuse if they still hold several."""
    labels = [
        name
        for name, column in columns.items()
        if (column.kind == TEXT or _names_quantity(name) or name in vocabulary.MAYBE_QUANTITY)
        and name not in (*keys, *options.value_column)
        and not (name in vocabulary.VALUE and column.kind == READINGS)
    ]
    labels.sort(key=lambda name: (name not in vocabulary.QUANTITY, name not in vocabulary.UNIT))
    quantity, used, unit = next(iter(options.quantity), None), [], None
    for name in labels if quantity else ():
        matching = (sheet.cells[name].str.lower() == str(quantity).lower()).to_numpy()
        if (kept & matching).any():
            kept, used, quantity = kept & matching, [name], None
            sheet.notes.append(f"Read the rows whose {name!r} is {options.quantity[0]!r}.")
            break

    places, moments = locations[kept], times[kept]
    for name in labels:
        cells = sheet.cells[name][kept]
        kinds = [kind for kind in cells.unique().tolist() if kind]
        if name in vocabulary.UNIT and len(set(map(vocabulary.unit_key, kinds))) == 1:
            unit, used = kinds[0], [*used, name]
        elif len(kinds) > 1 and _splits_series(name, cells, kinds, places, moments):
            unmatched = f"--quantity {quantity!r} matches nothing, and " if quantity else ""
            raise DataError(
                f"{unmatched}{name!r} holds several kinds of reading: {listing(kinds)}. Pick one, "
                f"as in --quantity {kinds[0]!r}; if they are places, pass "
                f"{_as_flags([*keys, name])}."
            )
    return Rows(kept, used, unit, quantity)


def _splits_series(
    name: str, cells: pd.Series, kinds: list[str], places: pd.Series, times: Micros
) -> bool:
    """Whether this label's values are different series, rather than notes on one."""
    if _names_quantity(name):
        return True
    if len(kinds) <= 50 and len(set(map(vocabulary.quantity_in, kinds)) - {None}) > 1:
        return name not in vocabulary.LOCATION
    if _distinct(places, cells) == places.nunique():
        return False
    if name in vocabulary.MAYBE_QUANTITY:
        return True
    return _distinct(places, times, cells) > 1.05 * _distinct(places, times)


def refuse_hidden_key(
    others: pd.DataFrame, keys: list[str], locations: pd.Series, times: Micros
) -> None:
    """Stop where a column of numbers, such as a depth, parts rows that would be merged."""
    if others.columns.empty or (series := _distinct(locations, times)) > 0.8 * len(times):
        return
    for name, cells in others.items():
        few = 1 < cells.nunique() <= 2 * len(times) / series
        if few and _distinct(locations, times, cells) > 0.95 * len(times):
            raise DataError(
                f"each location has several rows at one time, which {name!r} tells apart. "
                f"Pass {_as_flags([*keys, str(name)])}."
            )


def _as_flags(keys: list[str]) -> str:
    return " ".join(f"--location-column {key!r}" for key in keys)
