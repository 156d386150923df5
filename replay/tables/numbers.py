"""Read cells of text as numbers, in the spellings that spreadsheets and loggers use."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from replay.errors import DataError
from replay.tables.options import ReadOptions
from replay.tables.table import Array
from replay.tables.vocabulary import UNIT_PATTERN
from replay.wording import option
from service.values.numbers import CENSORED, censored_value

_WORDS = ("na", "n/a", "nan", "null", "none", "nil", "missing", "unknown", "unavailable")
_NO_READING = [
    *["", "-", "--", "---", "–", "—", "?", ".", "\\N", "#N/A", "#DIV/0!", "#VALUE!", "#REF!"],
    *["#NUM!", "#NAME?", "#NULL!", "#NV", "NaN", "-nan", "<NA>", "NaT"],
    *(spelling for word in _WORDS for spelling in (word, word.upper(), word.title())),
]
# Thousands may be marked with a space of any width, or with an apostrophe.
_GROUPING = " \u00a0\u202f'’"
# For each decimal mark ('.' or ','), a pattern for a plain number such as -1,200.5 or 1.2e3.
_SPELLING = {
    mark: rf"[-+−]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GROUPING}][0-9]{{3}})+)"
    rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    for mark, other in (".,", ",.")
}
# Like `_SPELLING`, but allowing a detection limit's sign before the number and a unit after it, as
# in '<0.5 mg/L'.
_NUMBER = {
    mark: re.compile(rf"(?:(?:{CENSORED}) ?)?(?:{spelling})\s*({UNIT_PATTERN}|[KVWAm])?")
    for mark, spelling in _SPELLING.items()
}
_INFINITY = re.compile(r"[-+]?inf(inity)?", re.IGNORECASE)


@lru_cache(maxsize=2**14)  # readings repeat
def is_number(text: str) -> bool:
    """Whether a cell is a number under either decimal mark, with or without a unit."""
    point, comma = _NUMBER.values()
    return bool(point.fullmatch(text) or comma.fullmatch(text) or _INFINITY.fullmatch(text))


def is_unix_time(text: str) -> bool:
    """Whether a number could be a Unix time from 2001 to 2033, in seconds or a finer unit."""
    return re.fullmatch(r"1\d{9}(\d{3}){0,3}(\.\d+)?", text) is not None


def unit_after_number(text: str) -> str | None:
    matches = (number.fullmatch(text) for number in _NUMBER.values())
    return next((found[1] for found in matches if found), None)


def is_blank(cells: pd.Series, missing: Sequence[str] = ()) -> NDArray[np.bool_]:
    """Which cells are empty, or hold a word for 'no reading'."""
    return np.asarray(pc.is_in(_arrow(cells), _blank_words(tuple(missing))))


@cache
def _blank_words(missing: tuple[str, ...]) -> pa.Array:
    words = [*_NO_READING, *(code for code in missing if not is_number(code))]
    return pa.array(words, pa.large_string())


def _arrow(cells: pd.Series) -> pa.Array:
    # Over thousands of columns, calling Arrow directly is several times faster than pandas.
    return pa.array(cells.array)


def spread_sample(
    cells: pd.Series, size: int = 100, among: NDArray[np.bool_] | None = None
) -> list[str]:
    """Up to `size` cells, evenly spaced down a column. The mask `among` limits the rows used."""
    rows = np.arange(len(cells)) if among is None else np.flatnonzero(among)
    picks = np.linspace(0, len(rows) - 1, min(size, len(rows))).astype(int)
    return list(_arrow(cells).take(rows[picks]).to_pylist())


def decimal_mark(samples: Sequence[str], options: ReadOptions, semicolons: bool) -> str:
    """The decimal mark: the option `decimal`, or else the mark that fits more of the samples.

    `semicolons` says whether the file's cells are separated by semicolons.
    """
    if options.decimal:
        if options.decimal not in _NUMBER:
            raise DataError(f"{option('decimal')} is {options.decimal!r}; it takes '.' or ','.")
        return options.decimal
    marked = [text for text in samples if "," in text or "." in text]
    point, comma = ({text for text in marked if _NUMBER[mark].fullmatch(text)} for mark in ".,")
    if point != comma:
        return "." if len(point - comma) >= len(comma - point) else ","
    # Both marks fit every sample, as with '1,250' or '1.250'. A comma is then always ambiguous. A
    # point is taken as the decimal mark, unless the file uses semicolons, which suggest decimal
    # commas, and also has numbers such as 987, which suggest that '1.250' means 1250.
    hundreds = semicolons and any(re.fullmatch(r"-?\d{3}", text) for text in samples)
    doubtful = sorted(text for text in point if "," in text or hundreds)
    if doubtful:
        raise DataError(
            f"{doubtful[0]!r} could hold a decimal mark or a thousands mark. "
            f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}"
        )
    return "."


def parse_numbers(cells: pd.Series, mark: str, missing: Sequence[str]) -> tuple[Array, int]:
    """Parse a column, and return its numbers and the count of censored cells such as '<15'.

    `mark` is the decimal mark, '.' or ','. Blank cells, and cells that hold a word for 'no reading'
    such as those in `missing`, become NaN.
    """
    filled = ~is_blank(cells, missing)
    values = np.full(len(cells), np.nan)
    if mark == ".":
        with suppress(pa.ArrowInvalid):  # Arrow reads plain numbers many times faster
            values[filled] = _cast(_arrow(cells).filter(filled))
            return values, 0
    values[filled], censored = _parse_any_spelling(cells[filled], mark)
    return values, censored


def _parse_any_spelling(cells: pd.Series, mark: str) -> tuple[Array, int]:
    """Like `parse_numbers`, for non-blank cells that may have units, limits or thousands marks."""
    # Readings repeat, so each distinct text is parsed only once.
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
        how = f"in {unit}" if unit else f"with the decimal mark {mark!r} ({option('decimal')})"
        raise DataError(
            f"row {cells.index[bad[0]]}, column {cells.name!r}: {text!r} is not a number "
            f"{how}{others}. Correct it or, if it means no reading, pass {option('missing', text)}."
        )
    grouping = f"[{_GROUPING}{'.' if mark == ',' else ','}]"
    plain = bare.str.replace(grouping, "", regex=True).str.replace(",", ".").str.replace("−", "-")
    numbers, censored = _cast(_arrow(plain)).copy(), (bare != texts).to_numpy()
    numbers[censored] = list(map(censored_value, texts[censored], numbers[censored]))
    return numbers[codes], int(np.count_nonzero(censored[codes]))


def _cast(texts: pa.Array) -> Array:
    return np.asarray(pc.cast(texts, pa.float64()))
