"""Decide which columns of a long sheet name the locations.

A location has only one reading of a quantity at any time. So a column names the locations if its
heading says so, or if it is the only column that distinguishes rows with the same time. If the
evidence is weaker than that, an error asks the user to name the column.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replay.errors import DataError
from replay.tables import vocabulary
from replay.tables.columns import ID, TEXT, Column, measured
from replay.tables.numbers import is_blank, is_number
from replay.tables.options import ReadOptions
from replay.tables.sheet import Sheet
from replay.tables.zones import Micros
from replay.wording import listing, option

Groups = NDArray[np.intp]
"""A group number for each row, as `groups` returns.

In this module, `places` groups the rows by location. `slots` groups the rows that should together
hold only one reading, such as those with the same location and time.
"""


def location_columns(
    sheet: Sheet, columns: dict[str, Column], times: Micros, options: ReadOptions
) -> list[str]:
    """The columns that name a row's location; none if the file is wide."""
    if options.location_column:
        return [sheet.column(name, "location_column") for name in options.location_column]
    cells = sheet.cells
    values = [sheet.column(name, "value_column") for name in options.value_column]
    values = values or measured(columns) or [name for name in columns if name in vocabulary.VALUE]
    one_value = len(values) == 1 or bool(options.value_column)
    others = [name for name in columns if not (one_value and name in values)]
    variety = {name: cells[name].nunique() for name in others if columns[name].role in (TEXT, ID)}
    # A column whose values hardly repeat, such as a sample's id, cannot name the locations.
    labels = [name for name, count in variety.items() if 1 < count <= (len(cells) + 1) / 2]
    if named := [name for name in labels if name in vocabulary.LOCATION]:
        return _needed_together(cells, named, times)

    # No heading names a location. If many rows share a time, look for the column that tells those
    # rows apart.
    fields = [name for name in labels if name in vocabulary.QUANTITY or name in vocabulary.UNIT]
    labels = [name for name in labels if name not in fields]
    slots = groups(times, *(cells[name] for name in fields))
    clashes = conflicts(cells[values[:5]], slots)
    if clashes.mean() > 0.25:
        most = 2 * np.bincount(slots).max()
        numbers = [name for name in others if name not in variety and name not in vocabulary.FLAG]
        labels += [name for name in numbers if 1 < cells[name].nunique() <= most]
        keys = _separating(cells, labels, values[:5], slots, clashes.sum())
        if keys or (options.resample and not labels):
            return keys
        or_else = f"; to keep the last row of each step, pass {option('resample')}"
        raise DataError(
            f"{len(times):,} rows share {len(pd.unique(times)):,} times, and no one column tells "
            f"them apart{f' among {listing(labels)}' if labels else ''}. Name the locations with "
            f"{option('location_column')}, or a finer time with {option('time_column')}"
            f"{'' if labels else or_else}."
        )

    # Devices with separate clocks never share a time. Their rows are interleaved, though, so the
    # location column changes on nearly every row.
    labels = [name for name in labels if (cells[name] != "").mean() > 0.99]
    turns = [name for name in labels if _changes(cells[name], times) > 0.9 * (len(times) - 1)]
    if len(turns) == 1 and one_value:
        return turns
    numbered = [
        name
        for name in values
        if name in vocabulary.LOCATION
        and cells[name].nunique() <= len(times) / 10
        and _changes(cells[name], times) > len(times) / 2
    ]
    if (doubtful := turns + numbered + (labels if one_value else [])) and not options.columns:
        label = doubtful[0]
        raise DataError(
            f"{label!r} may name the locations: {listing(cells[label].unique(), 4)}. If so, pass "
            f"{option('location_column', label)}; if not, name the columns of readings, as in "
            f"{option('columns', values[-1])}."
        )
    lone = [name for name in variety if variety[name] == 1 and name in vocabulary.LOCATION]
    return (lone if one_value and not options.columns else [])[:1] or fields[:1]


def _needed_together(cells: pd.DataFrame, named: list[str], times: Micros) -> list[str]:
    """Reduce `named`, the columns headed like a location, to those needed to identify one.

    'site' and 'sensor' are both needed if a site's rows keep switching between sensors. A station's
    code and its name are not both needed, even if the name changed once.
    """
    keys = named[:1]
    for name in named[1:]:
        places, labels = groups(*(cells[key] for key in keys)), groups(cells[name])
        series = groups(places, labels)
        if series.max() > places.max() and _changes(series, times, places) > series.max():
            keys = [name] if labels.max() == series.max() else [*keys, name]
    return keys


def _separating(
    cells: pd.DataFrame, labels: list[str], values: list[str], slots: Groups, clashes: int
) -> list[str]:
    """Find the column of `labels` that tells apart the rows within each slot.

    Latitude and longitude count as one column. `clashes` is the number of rows that conflict
    without it, and a column qualifies if under a tenth as many conflict with it. The result is
    empty unless exactly one qualifies.
    """
    position = [name for name in cells.columns if name in vocabulary.POSITION]
    choices = [[name] for name in labels if name not in position]
    found: dict[bytes, list[str]] = {}
    for keys in [*choices, position] if len(position) == 2 else choices:
        places = groups(*(cells[key] for key in keys))
        if np.count_nonzero(conflicts(cells[values], groups(slots, places))) < clashes / 10:
            # A code and a name that group the rows in the same way count as one choice.
            found.setdefault(places.tobytes(), keys)
    return next(iter(found.values())) if len(found) == 1 else []


def location_names(sheet: Sheet, keys: list[str]) -> pd.Series:
    """Each row's location name, made by joining its cells in the columns `keys` with '/'.

    A row with no location gets "". Names that differ only in invisible characters are merged.
    """
    codes = groups(*(sheet.cells[key] for key in keys))
    firsts = sheet.cells[keys].iloc[pd.Series(codes).drop_duplicates().index]
    names = pd.Series(["/".join(row) if any(row) else "" for row in firsts.to_numpy()])
    names = names.str.normalize("NFC").str.replace("[\u200b\ufeff]", "", regex=True)
    names = names.str.replace("[ \u00a0\u202f]+", " ", regex=True)
    if unnamed := np.count_nonzero(blank := (names == "").to_numpy()[codes]):
        if unnamed > max(1, len(codes) // 100) or blank.all():
            raise DataError(
                f"row {sheet.cells.index[blank][0]} and others have no {keys[0]!r}. Fill them in, "
                f"or name another column with {option('location_column')}."
            )
        sheet.notes.append(f"Skipped rows with no location: {unnamed:,}.")
    return names.astype("category").take(codes)


def refuse_mixed_quantities(labels: pd.DataFrame, keys: list[str], places: Groups) -> None:
    """Raise an error if a column of text shows that the rows hold more than one quantity."""
    for name in map(str, labels.columns):
        entries = list(filter(None, labels[name].unique()))
        if name in vocabulary.UNIT or name in vocabulary.QUANTITY:
            several = len(set(map(vocabulary.unit_key, entries))) > 1
        elif (
            name in vocabulary.MAYBE_QUANTITY and groups(places, labels[name]).max() > places.max()
        ):
            several = True
        else:
            mentioned = set(map(vocabulary.quantity_in, entries[:50])) - {None}
            several = len(mentioned) > 1 and name not in vocabulary.LOCATION
        if several:
            raise _several_series(name, entries, keys)


def refuse_overwriting(
    cells: pd.DataFrame, keys: list[str], value: str, places: Groups, times: Micros
) -> None:
    """Raise an error if readings share a location and time, and another column tells them apart."""
    slots = groups(places, times)
    clashes = conflicts(cells[[value]], slots)
    if len(np.unique(slots[clashes])) < 3:
        return
    for name in cells.columns.drop([*keys, value]):
        differs = cells[name][clashes].groupby(slots[clashes]).nunique() > 1
        # A label such as a depth has few values. A column of other readings would have many.
        few = cells[name].groupby(places).nunique().max() <= 2 * np.bincount(slots).max()
        if few and differs.mean() > 0.9 and name not in vocabulary.FLAG:
            raise _several_series(name, cells[name].unique().tolist(), keys)


def _several_series(name: str, entries: list[str], keys: list[str]) -> DataError:
    advice = f"If they are separate sensors, pass {option('location_column', *keys, name)}."
    if name in vocabulary.QUANTITY or not is_number(entries[0]):
        advice += f" Or pick one, as in {option('quantity', entries[0])}."
    return DataError(f"{name!r} divides the readings into {listing(entries)}. {advice}")


def groups(*columns: pd.Series | np.ndarray) -> Groups:
    """Number the rows, giving the same number to rows that agree in all these columns."""
    codes = pd.factorize(columns[0])[0]
    for column in columns[1:]:
        codes = pd.factorize(codes * len(codes) + pd.factorize(column)[0])[0]
    return codes


def conflicts(values: pd.DataFrame, slots: Groups) -> NDArray[np.bool_]:
    """Mark the rows whose slot also holds a row with a different reading."""
    found = np.zeros(len(slots), dtype=bool)
    shared = np.bincount(slots)[slots] > 1
    for _, cells in values.items() if shared.any() else ():
        rows = shared & ~is_blank(cells)
        found[rows] |= cells[rows].groupby(slots[rows]).transform("nunique").to_numpy() > 1
    return found


def _changes(label: pd.Series | Groups, times: Micros, places: Groups | None = None) -> int:
    """Count how often `label` changes between consecutive rows in time order.

    If `places` is given, only rows of the same place are compared.
    """
    places = np.zeros_like(times) if places is None else places
    order = np.lexsort((times, places))
    return int(np.count_nonzero(np.diff(groups(label)[order])[np.diff(places[order]) == 0]))
