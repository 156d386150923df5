"""The two shapes of a sheet: wide, a column a location, and long, a row a reading."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from replay.tables import selection, vocabulary
from replay.tables.columns import (
    HOUSEKEEPING,
    ID,
    READINGS,
    Column,
    note_ignored,
    read_values,
    survey,
    unit_of,
)
from replay.tables.dates import Micros, Stamps
from replay.tables.errors import DataError, listing
from replay.tables.labels import location_columns, location_names, one_quantity, refuse_hidden_key
from replay.tables.options import ReadOptions
from replay.tables.sheet import Sheet
from replay.tables.steps import Readings
from replay.tables.time_column import take_times
from replay.tables.zones import find_zone, to_utc


def readings_in(sheet: Sheet, options: ReadOptions) -> list[Readings]:
    if sheet.cells.empty:
        raise DataError("it has no rows of readings.")
    stamps, zone = take_times(sheet, options)
    columns = survey(sheet, options)
    keys = location_columns(sheet, columns, stamps.micros, options)
    found = []
    for value, quantity in product(options.value_column or [""], options.quantity or [""]):
        one = replace(options, value_column=value, quantity=quantity)
        if keys:
            readings = _long(replace(sheet), columns, keys, stamps, zone, one)
        else:
            readings = _wide(sheet, columns, stamps, zone, one)
        name = value if len(options.value_column) > 1 else quantity or value or "value"
        found.append(replace(readings, quantity=name))
    return found


def _wide(
    sheet: Sheet, columns: dict[str, Column], stamps: Stamps, zone: str | None, options: ReadOptions
) -> Readings:
    names = _measured(columns)
    wanted = options.columns
    if options.value_column:
        wanted = [sheet.column(options.value_column[0], "--value-column")]
    if wanted:
        names = selection.pick(list(columns), wanted, by_pattern=names)
    elif options.quantity and options.quantity[0] in columns:
        names = [options.quantity[0]]
    _require_numbers(names, columns)
    units = {name: unit_of(columns[name], sheet) for name in names}
    names, unit = selection.choose(
        units, next(iter(options.quantity), None), names if wanted else (), sheet.notes
    )
    values = read_values(sheet, [columns[name] for name in names], options)
    note_ignored(columns, names, sheet.notes)
    times = _in_utc(stamps, np.zeros(len(values), dtype=np.intp), zone, sheet.notes)
    return Readings(names, times, values, unit=unit, notes=sheet.notes)


def _long(
    sheet: Sheet,
    columns: dict[str, Column],
    keys: list[str],
    stamps: Stamps,
    zone: str | None,
    options: ReadOptions,
) -> Readings:
    labels = location_names(sheet, keys)
    kept = (sheet.cells[keys] != "").any(axis="columns").to_numpy(copy=True)
    if not kept.all():
        if np.count_nonzero(~kept) > max(1, len(kept) // 100) or not kept.any():
            raise DataError(
                f"row {labels.index[~kept][0]} and others have no {keys[0]!r}. Fill them in, "
                "or name another column with --location-column."
            )
        sheet.notes.append(f"Skipped rows with no location: {np.count_nonzero(~kept):,}.")
    if options.columns:
        kept &= labels.isin(selection.pick(labels[kept].unique().tolist(), options.columns))

    rows = one_quantity(sheet, columns, keys, labels, stamps.micros, np.array(kept), options)
    value, quantity = _value_column(sheet, columns, keys, rows.unspent_quantity, options)
    found = labels[rows.kept].unique().tolist()
    names, unit = selection.choose(
        selection.units_in(found), quantity, found if options.columns else (), sheet.notes
    )
    kept = rows.kept & labels.isin(names).to_numpy()
    others = [
        name
        for name in columns
        if name != value and columns[name].kind in (READINGS, ID, HOUSEKEEPING)
    ]
    refuse_hidden_key(sheet.cells.loc[kept, others], keys, labels[kept], stamps.micros[kept])
    sheet.cells = sheet.cells.loc[kept, [value]]
    column = survey(sheet, options)[value] if not kept.all() else columns[value]
    values = read_values(sheet, [column], options)[:, 0]

    sheet.notes.append(f"A row a reading: locations from {listing(keys)}, values from {value!r}.")
    note_ignored(columns, [*keys, value, *rows.used], sheet.notes)
    places = pd.Index(names).get_indexer(pd.Index(labels[kept]))
    times = _in_utc(Stamps(stamps.micros[kept], stamps.local[kept]), places, zone, sheet.notes)
    unit = rows.unit or unit_of(column, sheet) or unit
    return Readings(names, times, values, places, unit=unit, notes=sheet.notes)


def _value_column(
    sheet: Sheet,
    columns: dict[str, Column],
    keys: list[str],
    quantity: str | None,
    options: ReadOptions,
) -> tuple[str, str | None]:
    """The column of values, and `--quantity` again unless it was spent on finding that."""
    if options.value_column:
        return sheet.column(options.value_column[0], "--value-column"), quantity
    names = [name for name in _measured(columns) if name not in keys]
    plain = [name for name in columns if name in vocabulary.VALUE and name not in keys]
    names = [name for name in names if name in plain] or names or plain
    _require_numbers(names, columns)
    if quantity and (len(names) > 1 or quantity.casefold() in names[0].casefold()):
        units = {name: unit_of(columns[name], sheet) for name in names}
        names, quantity = selection.of_quantity(units, quantity), None
    if len(names) > 1:
        raise DataError(
            f"{keys[0]!r} names the locations, but several columns hold values: "
            f"{listing(names, 30)}. Pick one, as in --value-column {names[0]!r}."
        )
    return names[0], quantity


def _measured(columns: dict[str, Column]) -> list[str]:
    return [name for name, column in columns.items() if column.kind == READINGS]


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


def _in_utc(stamps: Stamps, series: np.ndarray, zone: str | None, notes: list[str]) -> Micros:
    micros, local = stamps.micros, stamps.local
    if zone:
        find_zone(zone)
    if local.any():
        notes.append(f"Times with no offset are read as {zone or 'UTC'} (--timezone).")
        if zone:
            micros = micros.copy()
            micros[local] = to_utc(micros[local], series[local], zone)
    return micros
