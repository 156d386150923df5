"""`Sheet`, which holds a file's cells as text, and the search for its header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from replay.errors import DataError
from replay.tables import vocabulary
from replay.tables.dates import is_clock, is_date
from replay.tables.numbers import is_number
from replay.tables.options import ReadOptions
from replay.wording import listing, option

TOP_ROWS = 500
"""The first row of data must be among the first `TOP_ROWS` rows of the file."""

Row = list[str]


@dataclass
class Sheet:
    cells: pd.DataFrame
    """The cells as trimmed text, with distinct column names, indexed by row number in the file."""
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    heading: list[Row] = field(default_factory=list)
    """The rows above the data. They appear again where one export was appended to another."""

    def repeats_heading(self, row: Row) -> bool:
        # In USGS files the heading differs by a prefix for each site, as in 71_00060 and 72_00060.
        def plain(cells: Row) -> Row:
            return [re.sub(r"^\d+_(?=\d{5})", "", cell) for cell in cells if cell]

        return plain(row) in map(plain, self.heading)

    def column(self, wanted: str, given_as: str) -> str:
        """The column named `wanted`, ignoring case if there is no exact match.

        `given_as` is the option that supplied the name, for the error message.
        """
        names = list(self.cells.columns)
        alike = [name for name in names if name.casefold() == wanted.strip().casefold()]
        if wanted in names or len(alike) == 1:
            return wanted if wanted in names else alike[0]
        raise DataError(
            f"{option(given_as, wanted)} is not a column. The columns: {listing(names, 30)}."
        )


def name_columns(grid: pd.DataFrame, options: ReadOptions) -> Sheet:
    """Find the header in a grid of text, and keep the rows of data below it."""
    stripped = [pc.utf8_trim_whitespace(pa.array(cells.array)) for _, cells in grid.items()]
    grid = pa.table(stripped, list(map(str, grid.columns))).to_pandas()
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
    """If the columns are headed by times, reshape the sheet so that each reading has a row."""
    if across := _times_in(list(sheet.cells.columns)):
        labels = sheet.cells.columns.drop(across).tolist()
        time, value = distinct_names([*labels, "time", "value"])[-2:]
        sheet.cells = sheet.cells.melt(labels, across, time, value, ignore_index=False)
        sheet.notes.append(f"Times run across, from {across[0]!r} to {across[-1]!r}.")
    return sheet


def _times_in(row: Row) -> Row:
    """The cells of a row that are dates or times of day, or [] unless most of its cells are."""
    times = [cell for cell in row if is_date(cell) or (":" in cell and is_clock(cell))]
    return times if len(times) > max(2, len(row) / 2) else []


def _find_header(top: list[Row], header_row: str | None) -> tuple[int | None, int]:
    """The index of the header, or None if there is none, and the index of the first row of data."""
    if header_row is not None:
        if not str(header_row).isdecimal() or int(header_row) > len(top):
            raise DataError(f"{option('header_row')} takes 0 to {len(top)}, not {header_row!r}.")
        below = int(header_row)
        return (below - 1 if below else None), below + _first_data_row(top[below:])
    across = [place for place, row in enumerate(top[:20]) if _times_in(row)]
    if len(across) == 1:
        return across[0], across[0] + 1
    start = _first_data_row(top)
    width = max(sum(map(bool, row)) for row in top[start : start + 20])

    def is_wide(row: Row) -> bool:
        """Whether a row has several names, no dates, and at least half a data row's cells."""
        named = [cell for cell in row if cell]
        return 2 * len(named) >= width and len(named) > 1 and not any(map(is_date, named))

    def is_plain(row: Row) -> bool:
        """Whether a row is neither a row of units nor a comment."""
        return not _is_units(row) and not (row[0].startswith("#") and row[0] != "#")

    def merit(place: int) -> tuple[int, ...]:
        row = top[place]
        named = [cell for cell in row if cell]
        timed = any(cell in vocabulary.TIME for cell in named[:20])
        return is_wide(row), timed, is_plain(row), min(len(set(named)), width), place

    # If a row of names follows a blank or dated row, the rows above it belong to another table.
    first = 0
    for place, (above, row) in enumerate(pairwise(top[:start]), start=1):
        ended = not any(above) or any(map(is_date, above))
        if ended and is_wide(row) and is_plain(row) and not any(map(is_number, row)):
            first = place
    best = max((n for n in range(first, start) if any(top[n])), key=merit, default=None)
    return (best if best is not None and sum(map(bool, top[best])) * 2 >= width else None), start


def _first_data_row(top: list[Row]) -> int:
    """The index of the first row of data.

    This is where a column's unbroken run of dates begins. In a file with no dates, a run of numbers
    is used instead.
    """
    rows = [(place, row) for place, row in enumerate(top) if any(row)]
    recent = [row for _, row in rows[-20:]]
    for fits in (is_date, is_number):
        counts = [sum(map(fits, column)) for column in zip(*recent, strict=True)]
        if not any(counts) or (fits is is_date and 3 * max(counts) < len(recent) - 8):
            continue
        usual = [n for n, count in enumerate(counts) if 2 * count > max(counts)]
        # `usual` lists the columns that mostly hold dates (or numbers), and the first of them
        # decides whether a row is data. But if rows start with a label, any one of their numbers
        # may be missing, so a number in any of these columns is enough.
        anchors = usual if fits is is_number and usual[0] else usual[:1]
        fitting = {
            place: any(fits(row[n]) for n in anchors) and row[0][:1] != "#" for place, row in rows
        }
        runs = [list(run) for is_data, run in groupby(fitting, fitting.get) if is_data]
        for run in runs:
            # A short run with a header after it is only metadata about the export, such as
            # 'From,2024-01-31'.
            following = next((row for place, row in rows if place > run[-1]), None)
            details = following and run is not runs[-1] and _is_header(following, top[run[-1]])
            if not details or len(run) > 5:
                return run[0]
    raise DataError(
        "no rows of readings were found. A file needs a row of column names, "
        "then rows that each hold a time and numbers."
    )


def _is_header(row: Row, above: Row) -> bool:
    """Whether `row` has enough cells to be a header, compared with the row `above` it."""
    cells = sum(map(bool, row))
    return cells > (1 + sum(map(bool, above)) if any(map(is_number, above)) else 1)


def _is_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return bool(cells) and 3 * sum(map(vocabulary.is_unit, cells)) >= len(cells)


def _names(top: list[Row], header: int | None) -> list[str]:
    names = top[header] if header is not None else [""] * len(top[0])
    counts = Counter(filter(None, names))
    if header and len(counts) < counts.total() and sum(map(bool, top[header - 1])) > 1:
        # In a two-row header, the upper row names each group of columns once. A repeated name takes
        # its group's name as a prefix, so 'temp' under 'Roof' becomes 'Roof temp'.
        groups = pd.Series(top[header - 1]).replace("", None).ffill().fillna("")
        pairs = zip(groups, names, strict=True)
        names = [f"{group} {name}".strip() if counts[name] > 1 else name for group, name in pairs]
    return distinct_names(names)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Make the names distinct, by adding the column's number to blank and repeated ones."""
    counts = Counter(names)
    return [
        f"column {place}" if not name else f"{name} (column {place})" if counts[name] > 1 else name
        for place, name in enumerate(names, start=1)
    ]


def _refuse_overhang(body: pd.DataFrame, header: Row) -> None:
    """Raise an error if a row has a number beyond the header's last name.

    That row's cells have probably shifted, so its values would be read into the wrong columns.
    """
    named = max((place for place, name in enumerate(header, start=1) if name), default=len(header))
    for _, cells in body.iloc[:, named:].items():
        extra = cells[cells != ""]
        if len(extra) and is_number(extra.iloc[0]):
            raise DataError(
                f"row {extra.index[0]} has more values than the header has names ({named}). "
                "Name every column, and quote numbers that hold a comma; "
                f"if the wrong row was taken as the header, pass {option('header_row')}."
            )
