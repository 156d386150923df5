"""Names, numbers and times as senders write them. Each error names the cause and the cure."""

import math
import re
import reprlib
from datetime import UTC, datetime

from service import limits

EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
LATEST = 1e11
"""Seconds; as milliseconds this is 1973, so anything larger is in a finer unit."""

CENSORED = "[<>]=?|[≤≥]"
"""The signs that come before a limit, as a pattern."""

_PLAIN_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_FINER_UNITS = ((1e9, "nanoseconds"), (1e6, "microseconds"), (1e3, "milliseconds"))


def quoted(value: object) -> str:
    """A sender's value, short enough for a message."""
    return reprlib.repr(value)


def is_plain_number(text: str) -> bool:
    """Whether the text is a decimal number and nothing else."""
    return _PLAIN_NUMBER.fullmatch(text) is not None


def inert(name: str) -> str:
    """A name for a CSV file: a spreadsheet shows it as text, and never runs it as a formula."""
    return f"'{name}" if name.startswith(_FORMULA_STARTS) and not is_plain_number(name) else name


def location_name(raw: object) -> str:
    """Text stays as typed, and the number 7 is "7"."""
    if type(raw) is float and raw.is_integer():
        raw = int(raw)
    name = str(raw) if type(raw) is int or (type(raw) is float and math.isfinite(raw)) else raw
    if not isinstance(name, str) or not name:
        raise ValueError(f"location {quoted(raw)} is not a name; send text or a number")
    if len(name) > limits.NAME_CHARACTERS:
        raise ValueError(f"location is over {limits.NAME_CHARACTERS} characters; shorten it")
    return name


def reading_value(raw: object) -> float | None:
    """A finite number, or None for "polled, no answer".

    A result past an instrument's limit, such as "<15", counts as `censored_value` says.
    """
    if raw is None:
        return None
    if (value := _number(raw)) is not None:
        return value
    censored = re.fullmatch(f"({CENSORED})(.*)", raw.strip()) if isinstance(raw, str) else None
    if censored and (limit := _number(censored[2])) is not None:
        return censored_value(censored[1], limit)
    if isinstance(raw, str) and is_plain_number(raw.replace(",", ".")) and "," in raw:
        raise ValueError(f"value {quoted(raw)} has a comma; send a plain number such as 21.5")
    raise ValueError(f"value {quoted(raw)} is not a finite number; send one, or null for no answer")


def censored_value(sign: str, limit: float) -> float:
    """Half the detection limit for a non-detect, and any other limit as it stands.

    Calling a non-detect missing would drop the lowest readings, and bias the record upward.

    >>> censored_value("<", 15.0), censored_value(">", 2400.0), censored_value("<", -40.0)
    (7.5, 2400.0, -40.0)
    """
    return limit / 2 if sign[0] in "<≤" and limit > 0 else limit


def unix_seconds(raw: object) -> float:
    """RFC 3339 with an offset, or Unix seconds."""
    seconds = _number(raw)
    if seconds is None:
        seconds = _rfc3339(raw)
    else:
        for scale, unit in _FINER_UNITS:
            if LATEST / 1000 <= abs(seconds) / scale < LATEST:
                raise ValueError(
                    f"time {quoted(raw)} looks like {unit}; "
                    f"send seconds ({seconds / scale:.0f}) or RFC 3339"
                )
    if not EARLIEST <= seconds < LATEST:
        raise ValueError(f"time {quoted(raw)} is out of range; send one in the years 1 to 5000")
    return seconds


def moment(seconds: float) -> datetime:
    """A time in the form that replies encode as RFC 3339."""
    return datetime.fromtimestamp(seconds, UTC)


def stamp(seconds: float) -> str:
    """A time for a message, to the second."""
    return moment(seconds).isoformat(timespec="seconds").replace("+00:00", "Z")


def _number(raw: object) -> float | None:
    if type(raw) is int or type(raw) is float or (type(raw) is str and is_plain_number(raw)):
        try:
            number = float(raw)
        except OverflowError:
            return None
        return number if math.isfinite(number) else None
    return None


def _rfc3339(raw: object) -> float:
    try:
        parsed = datetime.fromisoformat(raw.upper() if isinstance(raw, str) else "")
    except ValueError:
        raise ValueError(
            f"time {quoted(raw)} cannot be read; send RFC 3339 (2027-01-01T09:00:00Z) "
            "or Unix seconds"
        ) from None
    if parsed.tzinfo is None:
        raise ValueError(f"time {quoted(raw)} has no UTC offset; add Z or one such as +01:00")
    return parsed.timestamp()
