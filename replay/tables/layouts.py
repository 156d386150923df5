"""The two layouts of a sheet: wide, a column a location, and long, a row a reading."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from replay.tables import selection, vocabulary
from replay.tables.columns import TEXT, Column, measured, note_ignored, read_values, survey, unit_of
from replay.tables.dates import DAY
from replay.tables.errors import DataError, listing
from replay.tables.locations import (
    location_columns,
    location_names,
    refuse_mixed_quantities,
    refuse_overwriting,
)
from replay.tables.options import ReadOptions
from replay.tables.sheet import Sheet
from replay.tables.steps import Readings
from replay.tables.time_column import take_times
from replay.tables.zones import Stamps, in_utc


def readings_in(sheet: Sheet, name: str, options: ReadOptions) -> list[Readings]:
    """The readings of each quantity that is asked for, or of the only one."""
    if sheet.cells.empty:
        raise DataError("it has no rows of readings.")
    stamps = take_times(sheet, options)
    columns = survey(sheet, options)
    keys = location_columns(sheet, columns, stamps.micros, options)
    if not options.columns and not (stamps.micros % DAY).any():
        selection.refuse_calendar(measured(columns))
    places = location_names(sheet, keys) if keys else None
    values = [sheet.column(wanted, "--value-column") for wanted in options.value_column]
    asked = list(product(values or [""], options.quantity or [""]))
    found, used = [], list(keys)
    for value, quantity in asked:
        if places is None:
            readings = _wide(sheet, columns, stamps, value, quantity, options, used)
        else:
            readings = _long(sheet, columns, stamps, value, quantity, options, used, keys, places)
        label = value if len(values) > 1 else quantity or value or "value"
        names = readings.locations
        if len(asked) > 1 and (places is None or quantity):
            names = selection.without_quantity(names, label, name)
        found.append(replace(readings, locations=names, quantity=label))
    note_ignored(columns, used, sheet.notes)
    return found


def _wide(
    sheet: Sheet,
    columns: dict[str, Column],
    stamps: Stamps,
    value: str,
    quantity: str,
    options: ReadOptions,
    used: list[str],
) -> Readings:
    names = measured(columns)
    if wanted := [value] if value else options.columns:
        names = selection.pick(list(columns), wanted, by_pattern=names)
    elif quantity in columns:
        names = [quantity]
    _require_numbers(names, columns)
    units = {name: unit_of(columns[name], sheet) for name in names}
    names, unit = selection.choose(units, quantity, bool(wanted), sheet.notes)
    values = read_values(sheet, [columns[name] for name in names], options)
    if not wanted and not unit:
        selection.compare_ranges(names, values, sheet.notes)
    used += names
    times = in_utc(stamps, np.zeros(len(values), dtype=np.intp), sheet.notes)
    return Readings(names, times, values, unit=unit, notes=sheet.notes)


def _long(
    sheet: Sheet,
    columns: dict[str, Column],
    stamps: Stamps,
    value: str,
    quantity: str,
    options: ReadOptions,
    used: list[str],
    keys: list[str],
    places: pd.Series,
) -> Readings:
    names = [name for name in places.unique() if name]
    kept = places.isin(selection.pick(names, options.columns)).to_numpy()

    # --quantity is a label in some column, or else a value column, or else part of the names.
    labels = [name for name in columns if columns[name].kind == TEXT and name not in (*keys, value)]
    labels.sort(key=lambda name: name not in vocabulary.QUANTITY)
    for name in labels if quantity else ():
        rows = kept & (sheet.cells[name].str.lower() == quantity.lower()).to_numpy()
        if rows.any():
            sheet.notes.append(f"Read the rows whose {name!r} is {quantity!r}.")
            kept, quantity = rows, ""
            used.append(name)
            break
    if not value:
        value, quantity = _value_column(sheet, columns, keys, quantity)
    labels = [name for name in labels if name != value]
    units = {name: vocabulary.unit_in(name) for name in places[kept].unique()}
    names, unit = selection.choose(units, quantity, bool(options.columns), sheet.notes)
    kept = kept & places.isin(names).to_numpy()

    part = replace(sheet, cells=sheet.cells[kept])
    codes = places[kept].cat.set_categories(names).cat.codes.to_numpy().astype(np.intp)
    stamps = replace(stamps, micros=stamps.micros[kept], local=stamps.local[kept])
    times = in_utc(stamps, codes, sheet.notes)
    refuse_mixed_quantities(part.cells[labels], keys, codes)
    refuse_overwriting(part.cells, keys, value, codes, times)
    column = survey(replace(part, cells=part.cells[[value]]), options)[value]
    values = read_values(part, [column], options)[:, 0]
    sheet.notes.append(f"A row a reading: locations from {listing(keys)}, values from {value!r}.")
    stated = [name for name in labels if name in vocabulary.UNIT][:1]
    unit = (stated and max(part.cells[stated[0]].unique())) or unit_of(column, sheet) or unit
    used += [value, *stated]
    return Readings(names, times, values, codes, unit=unit, notes=sheet.notes)


def _value_column(
    sheet: Sheet, columns: dict[str, Column], keys: list[str], quantity: str
) -> tuple[str, str]:
    """The column of values, and `--quantity` again unless it was spent on finding that."""
    names = [name for name in measured(columns) if name not in keys]
    plain = [name for name in columns if name in vocabulary.VALUE and name not in keys]
    names = [name for name in names if name in plain] or names or plain
    _require_numbers(names, columns)
    if quantity and (len(names) > 1 or quantity.casefold() in names[0].casefold()):
        units = {name: unit_of(columns[name], sheet) for name in names}
        names, quantity = selection.of_quantity(units, quantity), ""
    if len(names) > 1:
        raise DataError(
            f"{keys[0]!r} names the locations, but several columns hold values: "
            f"{listing(names, 30)}. Pick one or more, as in --value-column {names[0]!r}."
        )
    return names[0], quantity


def _require_numbers(names: list[str], columns: dict[str, Column]) -> None:
    if not names:
        seen = [
            f"{name!r} ({column.kind}{f', as {column.sample[0][:40]!r}' if column.sample else ''})"
            for name, column in list(columns.items())[:8]
        ]
        raise DataError(
            f"no column holds readings. Beside the time there is {', '.join(seen) or 'nothing'}. "
            "Name columns with --columns or --value-column, and words for 'no reading' "
            "with --missing."
        )
