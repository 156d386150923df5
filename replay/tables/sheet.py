"""A file's cells under their column names, and the search for those names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import pandas as pd

from replay.errors import DataError
from replay.tables import vocabulary
from replay.tables.dates import is_clock, is_date
from replay.tables.numbers import is_number
from replay.tables.options import ReadOptions
from replay.wording import listing

TOP_ROWS = 500
"""How far down the first row of data is looked for."""

Row = list[str]


@dataclass
class Sheet:
    cells: pd.DataFrame
    """Trimmed text under distinct names. The index is the row's number in the file."""
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    heading: list[Row] = field(default_factory=list)
    """The rows above the data, which come again where exports are joined."""

    def repeats_heading(self, row: Row) -> bool:
        # The USGS numbers each site's columns anew, as 71_00060 and 72_00060.
        def plain(cells: Row) -> Row:
            return [re.sub(r"^\d+_(?=\d{5})", "", cell) for cell in cells if cell]

        return plain(row) in map(plain, self.heading)

    def column(self, wanted: str, flag: str) -> str:
        """The column that the user means by `wanted`."""
        names = list(self.cells.columns)
        alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
        if wanted in names or len(alike) == 1:
            return wanted if wanted in names else alike[0]
        raise DataError(f"{flag} {wanted!r} is not a column. The columns: {listing(names, 30)}.")


def name_columns(grid: pd.DataFrame, options: ReadOptions) -> Sheet:
    """Find the header in a grid of text, and keep the rows of data below it."""
    grid = pd.DataFrame({place: cells.str.strip() for place, cells in grid.items()})
    grid.index = pd.RangeIndex(1, len(grid) + 1)
    top: list[Row] = grid.head(TOP_ROWS).to_numpy().tolist()
    header, start = _find_header(top, options.header_row)
    names = _names(top, header)
    body = grid.iloc[start:].set_axis(names, axis="columns")
    sheet = Sheet(body, heading=top[:start])

    if header is not None:
        _refuse_overhang(body, top[header])
        for row in top[header + 1 : start]:
            if _is_units(row) and not sheet.units:
                units = zip(names, (cell.strip("()[] ") for cell in row), strict=True)
                sheet.units = {name: unit for name, unit in units if unit not in ("", "-")}
    skipped = [n + 1 for n, row in enumerate(top[:start]) if any(row) and n != header]
    if skipped:
        span = f"{skipped[0]} to {skipped[-1]}" if len(skipped) > 6 else str(skipped)[1:-1]
        sheet.notes.append(f"Skipped rows above the data: {span}.")
    return sheet


def unpivot_times(sheet: Sheet) -> Sheet:
    """Where times run across as the columns' names, give each reading a row."""
    if across := _times_in(list(sheet.cells.columns)):
        labels = sheet.cells.columns.drop(across).tolist()
        time, value = distinct_names([*labels, "time", "value"])[-2:]
        sheet.cells = sheet.cells.melt(labels, across, time, value, ignore_index=False)
        sheet.notes.append(f"Times run across, from {across[0]!r} to {across[-1]!r}.")
    return sheet


def _times_in(row: Row) -> Row:
    """A row's times, if it mostly holds times."""
    times = [cell for cell in row if is_date(cell) or (":" in cell and is_clock(cell))]
    return times if len(times) > max(2, len(row) / 2) else []


def _find_header(top: list[Row], header_row: str | None) -> tuple[int | None, int]:
    """The header's place, if there is one, and the first row of data's."""
    if header_row is not None:
        if not str(header_row).isdecimal() or int(header_row) > len(top):
            raise DataError(f"--header-row is {header_row!r}; it takes 0 to {len(top)}.")
        below = int(header_row)
        return (below - 1 if below else None), below + _first_data_row(top[below:])
    across = [place for place, row in enumerate(top[:20]) if _times_in(row)]
    if len(across) == 1:
        return across[0], across[0] + 1
    start = _first_data_row(top)
    width = max(sum(map(bool, row)) for row in top[start : start + 20])

    def is_wide(row: Row) -> bool:
        named = [cell for cell in row if cell]
        return 2 * len(named) >= width and len(named) > 1 and not any(map(is_date, named))

    def is_plain(row: Row) -> bool:
        return not _is_units(row) and not (row[0].startswith("#") and row[0] != "#")

    def merit(place: int) -> tuple[int, ...]:
        row = top[place]
        named = [cell for cell in row if cell]
        timed = any(cell in vocabulary.TIME for cell in named[:20])
        return is_wide(row), timed, is_plain(row), min(len(set(named)), width), place

    # Where a row of names follows a blank or dated row, what lies above is another table.
    first = 0
    for place, (above, row) in enumerate(pairwise(top[:start]), start=1):
        ended = not any(above) or any(map(is_date, above))
        if ended and is_wide(row) and is_plain(row) and not any(map(is_number, row)):
            first = place
    best = max((n for n in range(first, start) if any(top[n])), key=merit, default=None)
    return (best if best is not None and sum(map(bool, top[best])) * 2 >= width else None), start


def _first_data_row(top: list[Row]) -> int:
    """Where a column's run of dates, or failing that of numbers, begins."""
    rows = [(place, row) for place, row in enumerate(top) if any(row)]
    recent = [row for _, row in rows[-20:]]
    for fits in (is_date, is_number):
        counts = [sum(map(fits, column)) for column in zip(*recent, strict=True)]
        if not any(counts) or (fits is is_date and 3 * max(counts) < len(recent) - 8):
            continue
        usual = [n for n, count in enumerate(counts) if 2 * count > max(counts)]
        # Every row has a time, but a row of numbers under a label may lack any one of them.
        anchors = usual if fits is is_number and usual[0] else usual[:1]
        fitting = {
            place: any(fits(row[n]) for n in anchors) and row[0][:1] != "#" for place, row in rows
        }
        runs = [list(run) for is_data, run in groupby(fitting, fitting.get) if is_data]
        for run in runs:
            # Dates among an export's details have the header still to come.
            following = next((row for place, row in rows if place > run[-1]), None)
            details = following and run is not runs[-1] and _is_header(following, top[run[-1]])
            if not details or len(run) > 5:
                return run[0]
    raise DataError(
        "no rows of readings were found. A file needs a row of column names, "
        "then rows that each hold a time and numbers."
    )


def _is_header(row: Row, above: Row) -> bool:
    """Whether a row that breaks a run of dates shows that the run was not data yet."""
    cells = sum(map(bool, row))
    return cells > (1 + sum(map(bool, above)) if any(map(is_number, above)) else 1)


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return bool(cells) and 3 * sum(map(vocabulary.is_unit, cells)) >= len(cells)


def _names(top: list[Row], header: int | None) -> list[str]:
    names = top[header] if header is not None else [""] * len(top[0])
    counts = Counter(filter(None, names))
    if header and len(counts) < counts.total() and sum(map(bool, top[header - 1])) > 1:
        # A group's name stands above its first column only.
        groups = pd.Series(top[header - 1]).replace("", None).ffill().fillna("")
        pairs = zip(groups, names, strict=True)
        names = [f"{group} {name}".strip() if counts[name] > 1 else name for group, name in pairs]
    return distinct_names(names)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names for columns, telling blank and repeated ones apart by their place."""
    counts = Counter(names)
    return [
        f"column {place}" if not name else f"{name} (column {place})" if counts[name] > 1 else name
        for place, name in enumerate(names, start=1)
    ]


def _refuse_overhang(body: pd.DataFrame, header: Row) -> None:
    """Numbers to the right of the last name mean that a row's cells have slipped."""
    named = max((place for place, name in enumerate(header, start=1) if name), default=len(header))
    for _, cells in body.iloc[:, named:].items():
        extra = cells[cells != ""]
        if len(extra) and is_number(extra.iloc[0]):
            raise DataError(
                f"row {extra.index[0]} has more values than the header has names ({named}). "
                "Name every column, and quote numbers that hold a comma; "
                "if the header was missed, pass --header-row."
            )
