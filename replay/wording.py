"""Format options, names, numbers and times for messages and reports."""

import math
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

NOT_MEASURED = "-"
MONTH_SECONDS = 2_629_746
"""The mean length of a month. A step of N times this length stands for N calendar months."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_on_command_line = ContextVar("on_command_line", default=False)


class TextTable(NamedTuple):
    """A table for the terminal or the report. Its first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]


@contextmanager
def on_command_line() -> Iterator[None]:
    """Within this block, `option` formats options as command-line flags."""
    token = _on_command_line.set(True)
    try:
        yield
    finally:
        _on_command_line.reset(token)


def option(name: str, *values: object) -> str:
    """An option, with any values, as the user would type it: in Python or on the command line.

    Every message that names an option uses this.

    >>> option("time_column"), option("columns", "a", "b c"), option("sparse", False)
    ('`time_column`', "`columns=['a', 'b c']`", '`sparse=False`')
    >>> with on_command_line():
    ...     option("time_column"), option("columns", "a", "b c"), option("sparse", False)
    ('--time-column', "--columns a --columns 'b c'", '--no-sparse')
    """
    if not _on_command_line.get():
        value = list(values) if len(values) != 1 else values[0]
        return f"`{name}={value!r}`" if values else f"`{name}`"
    flag = "from" if name == "copy" else name.replace("_", "-")  # Python reserves `from`
    if values and isinstance(values[0], bool):
        return f"--{flag}" if values[0] else f"--no-{flag}"
    return " ".join(f"--{flag} {shlex.quote(str(value))}" for value in values) or f"--{flag}"


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, and cut the list short if it is long.

    >>> listing(["a", "b", "c"], most=2)
    "'a', 'b' and 1 more"
    """
    quoted = [repr(str(name)[:80]) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def joined(phrases: list[str]) -> str:
    """Phrases as part of a sentence, such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))


def amount(value: float, unit: str | None = None) -> str:
    """A number to three significant digits, or a dash if it was not measured.

    >>> amount(5.7512, "knots"), amount(12345.6), amount(0.2), amount(float("nan"))
    ('5.75 knots', '12,346', '0.200', '-')
    """
    if math.isnan(value):
        return NOT_MEASURED
    digits = f"{value:,.0f}" if 99.95 <= abs(value) < 1e9 else f"{value:#.3g}"
    return f"{digits} {unit}" if unit else digits


def percent(share: float) -> str:
    return NOT_MEASURED if math.isnan(share) else f"{share:.1%}"


def times(ratio: float) -> str:
    return NOT_MEASURED if math.isnan(ratio) else f"{amount(ratio)}×"


def count(number: float, noun: str) -> str:
    """A number with its noun, in the singular or the plural.

    >>> count(1, "spell"), count(1234, "spell")
    ('1 spell', '1,234 spells')
    """
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def spell_time(seconds: float) -> str:
    """Format a Unix time as a date and time in UTC.

    >>> spell_time(-60.0)
    '1969-12-31 23:59:00'
    """
    return (_EPOCH + timedelta(seconds=float(seconds))).strftime("%Y-%m-%d %H:%M:%S")


def spell_duration(seconds: float) -> str:
    """Format a duration in the largest unit that divides it, as the option `resample` accepts it.

    >>> spell_duration(1800), spell_duration(86400), spell_duration(0.25)
    ('30min', '1d', '0.25s')
    """
    units = {"y": 12 * MONTH_SECONDS, "mo": MONTH_SECONDS, "d": 86400, "h": 3600, "min": 60}
    for unit, length in units.items():
        if seconds >= length and seconds % length == 0:
            return f"{seconds / length:g}{unit}"
    return f"{seconds:g}s"


def printable(text: str) -> str:
    """Replace control characters in users' text with spaces, so it is safe in a terminal or SVG."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
