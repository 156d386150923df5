"""Decide what each column of a sheet holds: readings, labels, or something to leave out."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from replay.errors import DataError
from replay.tables import dates, vocabulary
from replay.tables.numbers import (
    decimal_mark,
    is_blank,
    is_number,
    is_unix_time,
    parse_numbers,
    spread_sample,
    unit_after_number,
)
from replay.tables.options import ReadOptions
from replay.tables.sheet import Sheet
from replay.tables.table import Array
from replay.tables.time_column import mostly
from replay.wording import listing

# The roles that a column can have. Users see these words in notes such as "Ignored (a counter):
# 'RECORD'."
READINGS = "numbers"
TEXT = "text"
EMPTY = "empty"
PADDING = "empty, with no name"
ID = "an id"
FLAG = "a flag"
COUNTER = "a counter"
CONSTANT = "constant"
OTHER_TIME = "another time"
HOUSEKEEPING = "about the device"


@dataclass(frozen=True)
class Column:
    name: str
    role: str
    """`READINGS`, or another role that explains why the column is not read as a sensor."""
    sample: list[str]
    """Up to 100 of the column's non-blank cells."""


def measured(columns: dict[str, Column]) -> list[str]:
    """The names of the columns that hold readings."""
    return [name for name, column in columns.items() if column.role == READINGS]


def all_whole(sample: list[str]) -> bool:
    return bool(sample) and all(text.removesuffix(".0").isdecimal() for text in sample)


def survey(sheet: Sheet, options: ReadOptions) -> dict[str, Column]:
    """Give each column a role, judging by its name and by a sample of its cells."""
    cells = {str(name): column for name, column in sheet.cells.items()}
    samples = {
        name: spread_sample(column, among=~is_blank(column, options.missing))
        for name, column in cells.items()
    }
    roles = {name: _role(name, sample) for name, sample in samples.items()}
    numeric = [name for name in roles if roles[name] == READINGS]
    # A column that looks like a counter, a constant or a flag gets that role only if it stands out
    # from the others. If every column rises by one per row, or if more than half of the columns
    # hold only 0 and 1, then those columns are the readings.
    for role, fits in ((COUNTER, _is_counter), (CONSTANT, _is_constant), (FLAG, _is_flag)):
        found = [name for name in numeric if fits(cells[name], samples[name])]
        if len(found) < (len(numeric) if role != FLAG else (len(numeric) + 1) / 2):
            roles.update(dict.fromkeys(found, role))
    # In a space-separated file, a missing value shifts the rest of its row to the left. The only
    # sign of this is a blank in the last numeric column.
    last = [name for name in roles if roles[name] in (READINGS, HOUSEKEEPING)][-1:]
    if sheet.separator == " " and last and (short := cells[last[0]].iloc[:-1] == "").any():
        raise DataError(
            f"row {short.idxmax()} lacks a value, and a space-separated file does not show which. "
            "Write NA in each gap, or save the file with commas or tabs."
        )
    if not numeric:  # if the file holds only battery levels, those are its readings
        roles.update({name: READINGS for name in roles if roles[name] == HOUSEKEEPING})
    return {name: Column(name, roles[name], samples[name]) for name in roles}


def _role(name: str, sample: list[str]) -> str:
    if not sample and name.startswith("column "):
        return PADDING
    if name in vocabulary.FLAG or (name in vocabulary.MAYBE_FLAG and "." not in "".join(sample)):
        return FLAG
    if name in vocabulary.CALENDAR:
        return OTHER_TIME
    if name in vocabulary.REMARK:
        return "remarks"
    if not sample:
        return "about the device, and empty" if name in vocabulary.HOUSEKEEPING else EMPTY
    numbers = [text for text in sample if is_number(text)]
    if len(numbers) < len(sample):
        if mostly(dates.is_date, sample) or mostly(dates.is_clock, sample):
            return OTHER_TIME
        # A column of 'ERR' with a few numbers such as 1.5 is a failing sensor, and is kept.
        fractions = len({text for text in numbers if "." in text or "," in text}) > 1
        if name in vocabulary.LOCATION or not (fractions or 2 * len(numbers) >= len(sample)):
            return TEXT
    if name in vocabulary.PLAIN_TIME or _is_clock(name, sample):
        return OTHER_TIME
    if all_whole(sample):
        if name in vocabulary.QUANTITY or name in vocabulary.MAYBE_QUANTITY:
            return READINGS if name in vocabulary.VALUE else TEXT
        if name in vocabulary.COUNTER:
            return COUNTER
        if name in vocabulary.LOCATION and name not in vocabulary.PLACE:
            return ID
        if name in vocabulary.CODE:
            return FLAG
    return HOUSEKEEPING if name in vocabulary.HOUSEKEEPING else READINGS


def _is_clock(name: str, sample: list[str]) -> bool:
    """Whether a numeric column holds times.

    It does if the numbers look like Unix time, or if the name mentions time, as 'run time' does,
    and the numbers are monotonic.
    """
    if all(map(is_unix_time, sample)):
        return True
    if name not in vocabulary.TIME:
        return False
    numbers = pd.to_numeric(pd.Series(sample), errors="coerce")
    return numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing


def _is_counter(cells: pd.Series, sample: list[str]) -> bool:
    """Whether the column numbers the rows, counting up or down and perhaps restarting."""
    if not all_whole(sample):
        return False
    moves = np.diff(pd.to_numeric(cells.head(1000), errors="coerce").to_numpy(dtype=float))
    # pandas and R write row numbers in an unnamed first column. These rise, but may jump where rows
    # were dropped.
    if cells.name == "column 1":
        return bool((moves > 0).all())
    return len(moves) >= 5 and max(np.mean(moves == 1), np.mean(moves == -1)) >= 0.9


def _is_constant(cells: pd.Series, sample: list[str]) -> bool:
    """Whether every row has the same number, as a device's setting would.

    A column that is all 0, or all below a detection limit ('<0.5'), may be a real sensor, so it
    does not count as constant.
    """
    if len(sample) < 10 or len(set(sample)) > 1 or re.fullmatch("[0.,]+|[<≤].*", sample[0]):
        return False
    return cells.nunique() == 1


def _is_flag(cells: pd.Series, sample: list[str]) -> bool:
    return set(sample) <= {"0", "1"} and set(cells[~is_blank(cells)].unique()) == {"0", "1"}


def note_ignored(columns: dict[str, Column], used: list[str], notes: list[str]) -> None:
    """Add a note of the columns that were not used, grouped by the reason."""
    by_reason = defaultdict(list)
    taken = set(used)
    for name, column in columns.items():
        if name not in taken and column.role != PADDING:
            by_reason["not chosen" if column.role == READINGS else column.role].append(name)
    notes.extend(f"Ignored ({reason}): {listing(names)}." for reason, names in by_reason.items())


def read_values(sheet: Sheet, chosen: list[Column], options: ReadOptions) -> Array:
    """Parse the chosen columns into an array of rows by columns."""
    samples = [text for column in chosen[:200] for text in column.sample]
    mark = decimal_mark(samples, options, sheet.separator == ";")
    parsed = [parse_numbers(sheet.cells[column.name], mark, options.missing) for column in chosen]
    if censored := sum(count for _, count in parsed):
        sheet.notes.append(
            f"Readings past a limit: {censored:,}. '<X' is read as half of X, and '>X' as X."
        )
    return np.array([values for values, _ in parsed]).T


def unit_of(column: Column, sheet: Sheet) -> str | None:
    """The column's unit: from its cells ('5 mm'), else the row of units, else its name."""
    in_cells = unit_after_number(column.sample[0]) if column.sample else None
    return in_cells or sheet.units.get(column.name) or vocabulary.unit_in(column.name)
