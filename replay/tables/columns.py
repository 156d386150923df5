"""What each column holds: readings, labels, or something to leave out."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from replay.errors import DataError
from replay.tables import dates, vocabulary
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
from replay.wording import listing

READINGS = "numbers"
TEXT = "text"
EMPTY = "empty"
PADDING = "empty, with no name"
ID = "an id"
FLAG = "a flag"
COUNTER = "a counter"
HOUSEKEEPING = "about the device"


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    """`READINGS`, or the reason not to take it for a sensor."""
    sample: list[str]


def measured(columns: dict[str, Column]) -> list[str]:
    return [name for name, column in columns.items() if column.kind == READINGS]


def all_whole(sample: list[str]) -> bool:
    return bool(sample) and all(text.removesuffix(".0").isdecimal() for text in sample)


def survey(sheet: Sheet, options: ReadOptions) -> dict[str, Column]:
    """Sort the columns by their names and by cells from all over them."""
    samples = {
        name: spread_sample(filled(sheet.cells[name], options.missing))
        for name in sheet.cells.columns
    }
    kinds = {name: _kind(name, sample) for name, sample in samples.items()}
    numeric = [name for name in kinds if kinds[name] == READINGS]
    # Cells give a column away only where it differs from the others: ramps may all be readings.
    for kind, fits in ((COUNTER, _is_counter), ("constant", _is_constant), (FLAG, _is_flag)):
        found = [name for name in numeric if fits(sheet.cells[name], samples[name])]
        if len(found) < (len(numeric) if kind != FLAG else (len(numeric) + 1) / 2):
            kinds.update(dict.fromkeys(found, kind))
    last = [name for name in kinds if kinds[name] in (READINGS, HOUSEKEEPING)][-1:]
    if sheet.separator == " " and last and (short := sheet.cells[last[0]].iloc[:-1] == "").any():
        raise DataError(
            f"row {short.idxmax()} lacks a value, and spaces do not show which. "
            "Write NA in each gap, or save the file with commas or tabs."
        )
    if not numeric:  # a file of battery levels is about batteries
        kinds.update({name: READINGS for name in kinds if kinds[name] == HOUSEKEEPING})
    return {name: Column(name, kinds[name], samples[name]) for name in kinds}


def _kind(name: str, sample: list[str]) -> str:
    if not sample and name.startswith("column "):
        return PADDING
    if name in vocabulary.FLAG or (name in vocabulary.MAYBE_FLAG and "." not in "".join(sample)):
        return FLAG
    if name in vocabulary.CALENDAR:
        return "another time"
    if name in vocabulary.REMARK:
        return "remarks"
    if not sample:
        return "about the device, and empty" if name in vocabulary.HOUSEKEEPING else EMPTY
    numbers = [text for text in sample if is_number(text)]
    if len(numbers) < len(sample):
        if mostly(dates.is_date, sample) or mostly(dates.is_clock, sample):
            return "another time"
        # Fractions among words, such as 'ERR', are a sensor's, and must not be lost.
        fractions = len({text for text in numbers if "." in text or "," in text}) > 1
        if name in vocabulary.LOCATION or not (fractions or 2 * len(numbers) >= len(sample)):
            return TEXT
    if name in vocabulary.PLAIN_TIME or _is_clock(name, sample):
        return "another time"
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
    """Whether numbers look like Unix time, or run one way under a name such as 'run time'."""
    if all(map(is_unix_time, sample)):
        return True
    if name not in vocabulary.TIME:
        return False
    numbers = pd.to_numeric(pd.Series(sample), errors="coerce")
    return numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing


def _is_counter(cells: pd.Series, sample: list[str]) -> bool:
    """Whether the rows are numbered, in either direction and allowing for restarts."""
    if not all_whole(sample):
        return False
    moves = np.diff(pd.to_numeric(cells.head(1000), errors="coerce").to_numpy(dtype=float))
    if cells.name == "column 1":  # pandas and R write row numbers first, unnamed, and with holes
        return bool((moves > 0).all())
    return len(moves) >= 5 and max(np.mean(moves == 1), np.mean(moves == -1)) >= 0.9


def _is_constant(cells: pd.Series, sample: list[str]) -> bool:
    """One number in every row is a setting or a position, unless it says 'none found'."""
    if len(sample) < 10 or len(set(sample)) > 1 or re.fullmatch("[0.,]+|[<≤].*", sample[0]):
        return False
    return cells.nunique() == 1


def _is_flag(cells: pd.Series, sample: list[str]) -> bool:
    return set(sample) <= {"0", "1"} and set(filled(cells).unique()) == {"0", "1"}


def note_ignored(columns: dict[str, Column], used: list[str], notes: list[str]) -> None:
    by_reason = defaultdict(list)
    taken = set(used)
    for name, column in columns.items():
        if name not in taken and column.kind != PADDING:
            by_reason["not chosen" if column.kind == READINGS else column.kind].append(name)
    notes.extend(f"Ignored ({reason}): {listing(names)}." for reason, names in by_reason.items())


def read_values(sheet: Sheet, chosen: list[Column], options: ReadOptions) -> Array:
    """The chosen columns' numbers, as rows by columns."""
    samples = [text for column in chosen[:200] for text in column.sample]
    mark = decimal_mark(samples, options, sheet.separator == ";")
    parsed = [parse_numbers(sheet.cells[column.name], mark, options.missing) for column in chosen]
    if censored := sum(count for _, count in parsed):
        sheet.notes.append(
            f"Readings past a limit: {censored:,}. '<X' is read as half of X, and '>X' as X."
        )
    return np.array([values for values, _ in parsed]).T


def unit_of(column: Column, sheet: Sheet) -> str | None:
    in_cells = unit_after_number(column.sample[0]) if column.sample else None
    return in_cells or sheet.units.get(column.name) or vocabulary.unit_in(column.name)
