"""Names of locations."""

import math

from service import limits
from service.errors import quoted
from service.values.numbers import is_plain_number

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def location_name(raw: object) -> str:
    """Read a location's name. Text stays as it was typed, and the number 7 or 7.0 becomes "7"."""
    if type(raw) is float and raw.is_integer():
        raw = int(raw)
    name = str(raw) if type(raw) is int or (type(raw) is float and math.isfinite(raw)) else raw
    if not isinstance(name, str) or not name:
        raise ValueError(f"location {quoted(raw)} is not a name; send text or a number")
    if len(name) > limits.NAME_CHARACTERS:
        raise ValueError(f"location is over {limits.NAME_CHARACTERS} characters; shorten it")
    return name


def inert(name: str) -> str:
    """Escape a name for a CSV file, so that a spreadsheet never runs it as a formula.

    >>> inert("=1+1"), inert("-5"), inert("dock")
    ("'=1+1", '-5', 'dock')
    """
    return f"'{name}" if name.startswith(_FORMULA_STARTS) and not is_plain_number(name) else name
