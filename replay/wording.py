"""Numbers as people read them. A figure that could not be measured is a dash."""

import math
from typing import NamedTuple

from replay.tables import Table
from replay.tables.table import MONTH_SECONDS, has_clock

NOT_MEASURED = "-"
UNITS_OF_TIME = {
    "year": 12 * MONTH_SECONDS,
    "month": MONTH_SECONDS,
    "week": 604_800,
    "day": 86_400,
    "hour": 3600,
    "minute": 60,
}


class Grid(NamedTuple):
    """A table of text. Its first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]


def amount(value: float, unit: str | None = None) -> str:
    """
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
    """
    >>> count(1, "spell"), count(1234, "spell")
    ('1 spell', '1,234 spells')
    """
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def polls(per_step: float, table: Table) -> str:
    """A rate of polling, such as "2 polls a day"."""
    rate = "1 poll" if per_step == 1 else f"{round(per_step, 2):,g} polls"
    if not has_clock(table.times):
        return f"{rate} a step"
    step = table.step_seconds
    for unit, seconds in UNITS_OF_TIME.items():
        if step == seconds:
            return f"{rate} {'an' if unit == 'hour' else 'a'} {unit}"
        if step % seconds == 0:
            return f"{rate} every {step / seconds:g} {unit}s"
    return f"{rate} every {step:g} s"


def printable(text: str) -> str:
    """Users' text without the control characters that a terminal or an SVG would act on."""
    return "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
