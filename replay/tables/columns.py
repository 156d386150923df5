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
_HOUSEKEEPING = "about the device"


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    """`READINGS`, `TEXT`, or another reason not to take it for a sensor."""
    sample: list[str]

    @property
    def whole_numbers(self) -> bool:
        return bool(self.sample) and all(
            text.removesuffix(".0").isdecimal() for text in self.sample
        )


def survey(sheet: Sheet, options: ReadOptions) -> dict[str, Column]:
    """Sort the columns by their names and by cells from all over them."""
    samples = {
        name: spread_sample(filled(sheet.cells[name], options.missing))
        for name in sheet.cells.columns
    }
    kinds = {name: _kind(name, sample, sheet.cells[name]) for name, sample in samples.items()}
    measured = [name for name in kinds if kinds[name] == READINGS]
    fractional = [name for name in measured if not all(map(str.isdecimal, samples[name]))]
    if 2 * len(fractional) >= len(measured):
        for name in set(measured) - set(fractional):
            if set(samples[name]) <= {"0", "1"} and _only_zero_and_one(sheet.cells[name]):
                kinds[name] = "a flag"
    # A file of battery levels is about batteries.
    housekeeping = [name for name in kinds if kinds[name] == _HOUSEKEEPING]
    if not measured:
        kinds.update(dict.fromkeys(housekeeping, READINGS))
    return {name: Column(name, kinds[name], samples[name]) for name in kinds}


def _kind(name: str, sample: list[str], cells: pd.Series) -> str:
    if not sample:
        return EMPTY
    if name in vocabulary.FLAG or name in vocabulary.QUALITY:
        return "a flag"
    if name in vocabulary.REMARK:
        return "remarks"
    if not mostly(is_number, sample):
        is_time = mostly(dates.is_date, sample) or mostly(dates.is_clock, sample)
        return "another time" if is_time else TEXT
    if name in vocabulary.TIME or name in vocabulary.CALENDAR:
        return "another time"
    if all(text.removesuffix(".0").isdecimal() for text in sample):
        if name in vocabulary.COUNTER or _counts_up(cells):
            return "a counter"
        if name in vocabulary.LOCATION:
            return "an id"
    return _HOUSEKEEPING if name in vocabulary.HOUSEKEEPING else READINGS


def _counts_up(cells: pd.Series) -> bool:
    """Whether the rows are numbered, in either direction and allowing for restarts."""
    moves = np.diff(pd.to_numeric(cells.head(1000), errors="coerce").to_numpy(dtype=float))
    return len(moves) >= 5 and max(np.mean(moves == 1), np.mean(moves == -1)) >= 0.9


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
