"""The value of a reading, including laboratory results such as "<15"."""

import math
import re

from service.errors import quoted

CENSORED = "[<>]=?|[≤≥]"
"""A pattern for the sign of a result beyond an instrument's range, such as the "<" of "<15"."""

_PLAIN_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)


def is_plain_number(text: str) -> bool:
    """Whether the text is a decimal number and nothing else."""
    return _PLAIN_NUMBER.fullmatch(text) is not None


def finite_number(raw: object) -> float | None:
    """Read a finite number, given as a number or as text. Anything else gives None."""
    if type(raw) is int or type(raw) is float or (type(raw) is str and is_plain_number(raw)):
        try:
            number = float(raw)
        except OverflowError:
            return None
        return number if math.isfinite(number) else None
    return None


def reading_value(raw: object) -> float | None:
    """Read the value of a reading. None means that the location was polled and did not answer.

    >>> reading_value("21.5"), reading_value("<15"), reading_value(None)
    (21.5, 7.5, None)
    """
    if raw is None:
        return None
    if (value := finite_number(raw)) is not None:
        return value
    censored = re.fullmatch(f"({CENSORED})(.*)", raw.strip()) if isinstance(raw, str) else None
    if censored and (limit := finite_number(censored[2])) is not None:
        return censored_value(censored[1], limit)
    if isinstance(raw, str) and is_plain_number(raw.replace(",", ".")) and "," in raw:
        raise ValueError(f"value {quoted(raw)} has a comma; send a plain number such as 21.5")
    raise ValueError(f"value {quoted(raw)} is not a finite number; send one, or null for no answer")


def censored_value(sign: str, limit: float) -> float:
    """The value to store for a result beyond an instrument's range.

    A result below a positive detection limit counts as half that limit. Treating it as missing
    would drop the lowest readings and bias the data upward. Any other result counts as its limit.

    >>> censored_value("<", 15.0), censored_value(">", 2400.0), censored_value("<", -40.0)
    (7.5, 2400.0, -40.0)
    """
    return limit / 2 if sign[0] in "<≤" and limit > 0 else limit
