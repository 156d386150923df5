"""Extract the readings from a sheet, in either the wide or the long layout.

A wide sheet has a column for each location. A long sheet has a row for each reading.
"""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from replay.errors import DataError
from replay.tables import selection, vocabulary
from replay.tables.columns import (
    EMPTY,
    TEXT,
    all_whole,
    measured,
    note_ignored,
    read_values,
    survey,
    unit_of,
)
from replay.tables.dates import DAY
from replay.tables.locations import (
    groups,
    location_columns,
    location_names,
    refuse_mixed_quantities,
    refuse_overwriting,
)
from replay.tables.long_table import LongTable, long_frame, melt
from replay.tables.options import ReadOptions
from replay.tables.positions import position_columns, positions_in
from replay.tables.sheet import Sheet
from replay.tables.time_column import take_times
from replay.tables.zones import Stamps, in_utc
from replay.wording import listing, option


def readings_in(sheet: Sheet, name: str, options: ReadOptions) -> list[LongTable]:
    """A `LongTable` for each quantity that `options` asks for, or for the sheet's only quantity.

    `name` is the source's name. With several quantities, it is used as the location's name for a
    column that is named only for its quantity, such as 'temperature'.
    """
    if sheet.cells.empty:
        raise DataError("it has no rows of readings.")
    layout = _Layout(sheet, options)
    read = layout.long if layout.keys else layout.wide
    values = [sheet.column(wanted, "value_column") for wanted in options.value_column]
    asked = list(product(values or [""], options.quantity or [""]))
    found, zone = [], layout.stamps.zone
    for value, quantity in asked:
        label = value if len(values) > 1 else quantity or value or "value"
        frame, unit = read(value, quantity, label)
        if len(asked) > 1 and (quantity or not layout.keys):
            names = selection.without_quantity(list(frame["location"].cat.categories), label, name)
            frame["location"] = frame["location"].cat.rename_categories(names)
        found.append(LongTable(frame, {label: unit}, sheet.notes, layout.positions, zone=zone))
    note_ignored(layout.columns, layout.used, sheet.notes)
    return found


class _Layout:
    """A sheet with its times and location columns, which all of its quantities share.

    `keys` lists the columns that name each row's location, and is empty for a wide sheet.

    `wide` and `long` each return one quantity's readings and their unit. Their arguments `value`
    and `quantity` come from the options `value_column` and `quantity`, and are "" if those were not
    given. `label` is the name that the quantity gets in the result.
    """

    def __init__(self, sheet: Sheet, options: ReadOptions) -> None:
        self.sheet, self.options, self.notes = sheet, options, sheet.notes
        self.stamps = take_times(sheet, options)
        self.columns = survey(sheet, options)
        self.keys = location_columns(sheet, self.columns, self.stamps.micros, options)
        self.used = list(self.keys)
        self.positions: dict[str, tuple[float, float]] = {}
        if self.keys:
            self.row_locations = location_names(sheet, self.keys)
            self.positions = positions_in(sheet, self.row_locations, options)
            self.used += position_columns(sheet) if self.positions else []
        if not options.columns and not (self.stamps.micros % DAY).any():
            selection.refuse_calendar(measured(self.columns))

    def wide(self, value: str, quantity: str, label: str) -> tuple[pd.DataFrame, str | None]:
        names = self._sensors()
        if wanted := [value] if value else self.options.columns:
            names = selection.pick(list(self.columns), wanted, by_pattern=names)
        elif quantity in self.columns:
            names = [quantity]
        names, unit = selection.choose(self._units(names), quantity, bool(wanted), self.notes)
        values = read_values(self.sheet, [self.columns[name] for name in names], self.options)
        if not wanted and not unit:
            selection.compare_ranges(names, values, self.notes)
        self.used += names
        times = in_utc(self.stamps, np.zeros(len(values), dtype=np.intp), self.notes)
        return melt(times, names, values, label), unit

    def long(self, value: str, quantity: str, label: str) -> tuple[pd.DataFrame, str | None]:
        cells, keys, places = self.sheet.cells, self.keys, self.row_locations
        wanted = self.options.columns
        kept = places.isin(selection.pick(list(filter(None, places.unique())), wanted)).to_numpy()

        # `quantity` may match the cells of a text column, the name of a value column, or part of
        # the locations' names. These are tried in that order. After a match, `quantity` is set to
        # "" so that the later steps do not filter by it again.
        labels = [n for n, column in self.columns.items() if column.role == TEXT and n not in keys]
        labels.sort(key=lambda name: name not in vocabulary.QUANTITY)
        for name in labels if quantity else ():
            if (rows := kept & (cells[name].str.lower() == quantity.lower()).to_numpy()).any():
                self.notes.append(f"Read the rows whose {name!r} is {quantity!r}.")
                self.used.append(name)
                kept, quantity = rows, ""
                break
        if not value:
            value, quantity = self._value_column(quantity)
        labels = [name for name in labels if name != value]
        units = {name: vocabulary.unit_in(name) for name in places[kept].unique()}
        names, unit = selection.choose(units, quantity, bool(wanted), self.notes)
        kept = kept & places.isin(names).to_numpy()

        cells = cells[kept]
        locations = pd.Categorical(places[kept].cat.set_categories(names))
        codes = locations.codes.astype(np.intp)
        stamps = Stamps(self.stamps.micros[kept], self.stamps.local[kept], self.stamps.zone)
        times = in_utc(stamps, codes, self.notes)
        refuse_mixed_quantities(cells[labels], keys, codes)
        refuse_overwriting(cells, keys, value, codes, times)
        part = replace(self.sheet, cells=cells[[value]])
        column = survey(part, self.options)[value]
        values = read_values(part, [column], self.options)[:, 0]
        self.notes.append(
            f"Each row is a reading: locations from {listing(keys)}, values from {value!r}."
        )
        stated = [name for name in labels if name in vocabulary.UNIT][:1]
        unit = (stated and max(cells[stated[0]].unique())) or unit_of(column, part) or unit
        self.used += [value, *stated]
        return long_frame(times, locations, values, label), unit

    def _sensors(self) -> list[str]:
        """A wide sheet's sensor columns.

        An empty column is included if its name has the same quantity and unit as a column of
        readings.
        """

        def style(name: str) -> tuple[str | None, str | None]:
            return vocabulary.quantity_in(name), vocabulary.unit_in(name)

        names = measured(self.columns)
        if not (empty := [name for name, column in self.columns.items() if column.role == EMPTY]):
            return names
        styles = set(map(style, names))
        kept = {*names, *(name for name in empty if style(name) in styles)}
        return [name for name in self.columns if name in kept]

    def _value_column(self, quantity: str) -> tuple[str, str]:
        """Choose a long sheet's value column, and return its name and the remaining `quantity`.

        The returned quantity is "" if `quantity` was used to choose the column. Otherwise it is
        unchanged, and the caller goes on to match it against the locations' names.
        """
        spent = [*self.keys, *position_columns(self.sheet)]
        names = [name for name in measured(self.columns) if name not in spent]
        plain = [
            name for name in self.columns if name in vocabulary.VALUE and name not in self.keys
        ]
        names = [name for name in names if name in plain] or names or plain
        units = self._units(names)
        if quantity and (len(names) > 1 or quantity.casefold() in names[0].casefold()):
            names, quantity = selection.of_quantity(units, quantity), ""
        if len(names) > 1:
            hint = max(names, key=self._variety)
            raise DataError(
                f"{self.keys[0]!r} names the locations, but several columns hold values: "
                f"{listing(names, 30)}. Pick one or more, as in {option('value_column', hint)}."
            )
        return names[0], quantity

    def _variety(self, name: str) -> tuple[bool, int]:
        """A sort key for how much a column looks like readings.

        Columns with fractions rank highest, and then those with more distinct values per location.
        """
        fractions = not all_whole(self.columns[name].sample)
        return fractions, int(groups(self.row_locations, self.sheet.cells[name]).max())

    def _units(self, names: list[str]) -> selection.Units:
        """The units of these columns of readings. It is an error if there are no such columns."""
        if names:
            return {name: unit_of(self.columns[name], self.sheet) for name in names}
        seen = [
            f"{name!r} ({column.role}{f', as {column.sample[0][:40]!r}' if column.sample else ''})"
            for name, column in list(self.columns.items())[:8]
        ]
        raise DataError(
            f"no column holds readings. Beside the time there is {', '.join(seen) or 'nothing'}. "
            f"Name the columns with {option('columns')} or {option('value_column')}, and any "
            f"words for 'no reading' with {option('missing')}."
        )
