"""What each column holds: readings, labels, or something to leave out."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from replay.tables import dates, vocabulary
from replay.tables.errors import listing
from replay.tables.numbers import (
    decimal_mark,
    filled,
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

READINGS = "numbers"
TEXT = "text"
EMPTY = "empty"
ID = "an id"
HOUSEKEEPING = "about the device"


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    """`READINGS`, `TEXT`, or another reason not to take it for a sensor."""
    sample: list[str]

    @property
    def whole_numbers(self) -> bool:
        return _all_whole(self.sample)


def _all_whole(sample: list[str]) -> bool:
    return bool(sample) and all(text.removesuffix(".0").isdecimal() for text in sample)


def survey(sheet: Sheet, options: ReadOptions) -> dict[str, Column]:
    """Sort the columns by their names and by cells from all over them."""
    samples = {
        name: spread_sample(filled(sheet.cells[name], options.missing))
        for name in sheet.cells.columns
    }
    kinds = {name: _kind(name, sample) for name, sample in samples.items()}
    measured = [name for name in kinds if kinds[name] == READINGS]
    whole = [name for name in measured if _all_whole(samples[name])]
    # Cells give a counter or a flag away only where the other columns differ from it.
    counting = [name for name in whole if _counts_up(sheet.cells[name])]
    if len(counting) < len(measured):
        kinds.update(dict.fromkeys(counting, "a counter"))
    if 2 * len(whole) <= len(measured) + len(counting):
        for name in whole:
            if set(samples[name]) <= {"0", "1"} and _only_zero_and_one(sheet.cells[name]):
                kinds[name] = "a flag"
    # A file of battery levels is about batteries.
    housekeeping = [name for name in kinds if kinds[name] == HOUSEKEEPING]
    first = sheet.cells.columns[0] if kinds else None
    if first == "column 1" and first in measured and _is_row_index(sheet.cells[first]):
        kinds[first] = "a counter"
    if not measured:
        kinds.update(dict.fromkeys(housekeeping, READINGS))
    return {name: Column(name, kinds[name], samples[name]) for name in kinds}


def _kind(name: str, sample: list[str]) -> str:
    if not sample:
        return EMPTY
    if name in vocabulary.FLAG or (name in vocabulary.MAYBE_FLAG and "." not in "".join(sample)):
        return "a flag"
    if name in vocabulary.REMARK:
        return "remarks"
    numbers = [text for text in sample if is_number(text)]
    if len(numbers) < len(sample):
        if mostly(dates.is_date, sample) or mostly(dates.is_clock, sample):
            return "another time"
        # Fractions among words, such as '<0.5' or 'ERR', are a sensor's, and must not be lost.
        fractions = len({text for text in numbers if "." in text or "," in text}) > 1
        if name in vocabulary.LOCATION or not (fractions or 2 * len(numbers) >= len(sample)):
            return TEXT
    if name in vocabulary.CALENDAR or name in vocabulary.PLAIN_TIME or _is_clock(name, sample):
        return "another time"
    if _all_whole(sample):
        if name in vocabulary.COUNTER:
            return "a counter"
        if name in vocabulary.LOCATION and name not in vocabulary.PLACE:
            return ID
    return HOUSEKEEPING if name in vocabulary.HOUSEKEEPING else READINGS


def _is_clock(name: str, sample: list[str]) -> bool:
    """Whether numbers look like Unix time, or run one way under a name such as 'run time'."""
    if all(map(is_unix_time, sample)):
        return True
    if name not in vocabulary.TIME:
        return False
    numbers = pd.to_numeric(pd.Series(sample), errors="coerce")
    return numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing


def _counts_up(cells: pd.Series) -> bool:
    """Whether the rows are numbered, in either direction and allowing for restarts."""
    moves = np.diff(pd.to_numeric(cells.head(1000), errors="coerce").to_numpy(dtype=float))
    return len(moves) >= 5 and max(np.mean(moves == 1), np.mean(moves == -1)) >= 0.9


def _is_row_index(cells: pd.Series) -> bool:
    """pandas and R write their row numbers first and unnamed, with holes after a filter."""
    return bool(cells.str.isdecimal().all()) and cells.astype(float).diff().min() > 0


def _only_zero_and_one(cells: pd.Series) -> bool:
    return set(filled(cells).unique()) == {"0", "1"}


def note_ignored(columns: dict[str, Column], used: list[str], notes: list[str]) -> None:
    by_reason = defaultdict(list)
    taken = set(used)
    for name, column in columns.items():
        padding = column.kind == EMPTY and name.startswith("column ")
        if name not in taken and not padding:
            by_reason["not chosen" if column.kind == READINGS else column.kind].append(name)
    notes.extend(f"Ignored ({reason}): {listing(names)}." for reason, names in by_reason.items())


def read_values(sheet: Sheet, chosen: list[Column], options: ReadOptions) -> Array:
    """The chosen columns' numbers, as rows by columns."""
    samples = [text for column in chosen[:200] for text in column.sample]
    mark = decimal_mark(samples, options, sheet.semicolons)
    values = np.empty((len(chosen), len(sheet.cells)))
    for row, column in zip(values, chosen, strict=True):
        row[:] = parse_numbers(sheet.cells[column.name], mark, options.missing)
    return values.T


def unit_of(column: Column, sheet: Sheet) -> str | None:
    in_cells = unit_after_number(column.sample[0]) if column.sample else None
    return in_cells or sheet.units.get(column.name) or vocabulary.unit_in(column.name)
