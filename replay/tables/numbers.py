"""Cells of text to numbers, in the spellings that spreadsheets and loggers use."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from replay.errors import DataError
from replay.tables.options import ReadOptions
from replay.tables.table import Array
from replay.tables.vocabulary import UNIT_PATTERN
from service.values.numbers import CENSORED, censored_value

_WORDS = ("na", "n/a", "nan", "null", "none", "nil", "missing", "unknown", "unavailable")
_NO_READING = [
    *["", "-", "--", "---", "–", "—", "?", ".", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!"],
    *["#NUM!", "#NAME?", "#NULL!", "#NV", "NaN", "-nan", "<NA>", "NaT"],
    *(spelling for word in _WORDS for spelling in (word, word.upper(), word.title())),
]
_GROUPING = " \u00a0\u202f'’"
_SPELLING = {
    mark: rf"[-+−]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for mark, other in (".,", ",.")
}
_NUMBER = {
    mark: re.compile(rf"(?:(?:{CENSORED}) ?)?(?:{spelling})\s*({UNIT_PATTERN}|[KVWAm])?")
    for mark, spelling in _SPELLING.items()
}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


def is_number(text: str) -> bool:
    """Whether a cell is a number under either decimal mark, with or without a unit."""
    point, comma = _NUMBER.values()
    return bool(point.fullmatch(text) or comma.fullmatch(text) or _INFINITY.fullmatch(text))


def is_unix_time(text: str) -> bool:
    """Whether a number is the size of a time since 2001, in seconds or a finer unit."""
    return re.fullmatch(r"1\d{9}(\d{3}){0,3}(\.\d+)?", text) is not None


def unit_after_number(text: str) -> str | None:
    matches = (number.fullmatch(text) for number in _NUMBER.values())
    return next((found[1] for found in matches if found), None)


def is_blank(cells: pd.Series, missing: Sequence[str] = ()) -> NDArray[np.bool_]:
    """Which cells are empty, or hold a word for 'no reading'."""
    return np.asarray(pc.is_in(_arrow(cells), _blank_words(tuple(missing))))


def filled(cells: pd.Series, missing: Sequence[str] = ()) -> pd.Series:
    blank = is_blank(cells, missing)
    return cells[~blank] if blank.any() else cells


@cache
def _blank_words(missing: tuple[str, ...]) -> pa.Array:
    words = [*_NO_READING, *(code for code in missing if not is_number(code))]
    return pa.array(words, pa.large_string())


def _arrow(cells: pd.Series) -> pa.Array:
    # Going to Arrow directly is several times quicker than pandas over thousands of columns.
    return pa.array(cells.array)


def spread_sample(cells: pd.Series, size: int = 100) -> list[str]:
    """Cells from all over a column."""
    picks = np.linspace(0, len(cells) - 1, min(size, len(cells))).astype(int)
    return list(_arrow(cells).take(picks).to_pylist())


def decimal_mark(samples: Sequence[str], options: ReadOptions, semicolons: bool) -> str:
    """The mark that the numbers themselves give away."""
    if options.decimal:
        if options.decimal not in _NUMBER:
            raise DataError(f"--decimal is {options.decimal!r}; it takes '.' or ','.")
        return options.decimal
    marked = [text for text in samples if "," in text or "." in text]
    point, comma = ({text for text in marked if _NUMBER[mark].fullmatch(text)} for mark in ".,")
    if point != comma:
        return "." if len(point - comma) >= len(comma - point) else ","
    # Every mark has three digits after it. A point is then doubtful only where semicolons
    # hint at a decimal comma and other numbers stop just short of a thousand.
    hundreds = semicolons and any(re.fullmatch(r"-?\d{3}", text) for text in samples)
    doubtful = sorted(text for text in point if "," in text or hundreds)
    if doubtful:
        raise DataError(
            f"{doubtful[0]!r} could hold a decimal mark or a thousands mark. "
            "Name the decimal mark with --decimal . or --decimal ,"
        )
    return "."


def parse_numbers(cells: pd.Series, mark: str, missing: Sequence[str]) -> tuple[Array, int]:
    """A column's numbers, NaN where there is none, and how many were limits such as '<15'."""
    present = ~is_blank(cells, missing)
    values = np.full(len(cells), np.nan)
    values[present], censored = _parse_filled(cells if present.all() else cells[present], mark)
    return values, censored


def _parse_filled(cells: pd.Series, mark: str) -> tuple[Array, int]:
    if mark == ".":
        try:
            return _cast(cells), 0
        except pa.ArrowInvalid:
            pass
    # Readings repeat, so each spelling is looked at once.
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct).str.normalize("NFKC")
    unit = unit_after_number(texts.iloc[0]) if len(texts) else None
    if unit:
        texts = texts.str.removesuffix(unit).str.rstrip()
    bare = texts.str.replace(f"^(?:{CENSORED}) ?", "", regex=True)
    readable = bare.str.fullmatch(f"(?:{_SPELLING[mark]}|(?i:{_INFINITY.pattern}))").to_numpy()
    if not readable.all():
        bad = np.flatnonzero(~readable[codes])
        text = cells.iloc[bad[0]][:80]
        others = f" ({len(bad):,} cells are like it)" if len(bad) > 1 else ""
        kind = f"in {unit}" if unit else f"with the decimal mark {mark!r} (--decimal)"
        raise DataError(
            f"row {cells.index[bad[0]]}, column {cells.name!r}: {text!r} is not a number "
            f"{kind}{others}. Correct it or, if it means no reading, pass --missing {text!r}."
        )
    grouping = f"[{_GROUPING}{'.' if mark == ',' else ','}]"
    plain = bare.str.replace(grouping, "", regex=True).str.replace(",", ".").str.replace("−", "-")
    numbers, censored = _cast(plain).copy(), (bare != texts).to_numpy()
    numbers[censored] = list(map(censored_value, texts[censored], numbers[censored]))
    return numbers[codes], int(np.count_nonzero(censored[codes]))


def _cast(cells: pd.Series) -> Array:
    return np.asarray(pc.cast(_arrow(cells), pa.float64()))
