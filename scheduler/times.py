"""Converts the times and durations that callers give to seconds.

A time must have a time zone, here as over HTTP, because a wrong guess would shift every reading by
hours without anyone noticing. numpy's `datetime64` cannot hold a zone, and counts as UTC.
"""

import math
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np

from scheduler.arguments import as_list

Time = float | str | datetime | np.datetime64
"""Unix seconds, RFC 3339 text, a `datetime` or pandas `Timestamp` with a zone, or numpy's time."""
Duration = float | timedelta | np.timedelta64
"""Seconds, or a timedelta of Python, pandas or numpy."""

FURTHEST_TIME = 1e15
"""No time may be further from zero than this many seconds."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


def to_seconds(time: Time, argument: str, endless: bool = False) -> float:
    """Converts a time to Unix seconds. `argument` is the parameter's name, for error messages.

    `endless` also allows ±infinity, for the open end of a span.

    >>> to_seconds(datetime(1970, 1, 2, tzinfo=UTC), "at"), to_seconds("1970-01-01T00:01Z", "at")
    (86400.0, 60.0)
    """
    seconds = time if type(time) is float else _converted(time, argument)
    if -FURTHEST_TIME < seconds < FURTHEST_TIME or (endless and not math.isnan(seconds)):
        return seconds
    if math.isnan(seconds):
        raise ValueError(f"{argument} must not be missing (NaN or NaT)")
    raise ValueError(f"{argument} must be a time within ±{FURTHEST_TIME:g} seconds of 1970")


def each_to_seconds(times: Iterable[Time]) -> list[float]:
    """`to_seconds` for a list, an array, or a pandas Series or Index."""
    dtype = getattr(times, "dtype", np.dtype(object))
    if hasattr(dtype, "tz") or (isinstance(times, np.ndarray) and dtype.kind == "M"):
        times = _numpy_seconds(times)
    elif dtype.kind in "iu":
        times = np.asarray(times, float)  # floats take the short cut below
    # numpy's `tolist` would turn durations into plain numbers, which would pass for times.
    listed = list(times) if dtype.kind == "m" else as_list(times, "times", of="times")
    return [
        time if type(time) is float and abs(time) < FURTHEST_TIME else to_seconds(time, "times")
        for time in listed
    ]


def seconds_in(duration: Duration | str) -> float:
    """A duration as seconds. Text is a number, with or without one of the units s, m, h and d.

    >>> seconds_in("5m"), seconds_in("1.5h"), seconds_in("90"), seconds_in(timedelta(minutes=2))
    (300.0, 5400.0, 90.0, 120.0)
    """
    if isinstance(duration, str) and (found := re.fullmatch(r"(\d*\.?\d+) ?([smhd])", duration)):
        return float(found[1]) * _UNITS[found[2]]
    try:
        if isinstance(duration, timedelta):
            return duration.total_seconds()
        if isinstance(duration, np.timedelta64):
            return float(duration / np.timedelta64(1, "s"))
        return float(duration)
    except (TypeError, ValueError):
        raise ValueError("give seconds, or a duration such as 30s, 5m, 1h or 1d") from None


def _converted(time: Time, argument: str) -> float:
    """Converts any supported kind of time to Unix seconds. NaT becomes NaN."""
    if isinstance(time, np.datetime64):
        return float(_numpy_seconds(time))
    try:
        if isinstance(time, str) and not re.fullmatch(r"[-+]?[\d.]+", time):
            time = datetime.fromisoformat(time)
        if not isinstance(time, date | np.timedelta64):
            return float(time)
    except (TypeError, ValueError):
        pass
    if not isinstance(time, date):
        raise ValueError(f"{argument}: {time!r} is not a time; give Unix seconds or a datetime")
    if time != time:  # pandas' NaT
        return math.nan
    if not isinstance(time, datetime) or time.utcoffset() is None:
        raise ValueError(
            f"{argument}: {time} has no time zone; give it one, with tzinfo=datetime.UTC or "
            "with tz_localize in pandas"
        )
    # Whole microseconds, as for numpy, so that one moment is the same number in every form.
    return (time - _EPOCH) // timedelta(microseconds=1) / 1e6


def _numpy_seconds(times: Any) -> Any:
    """Converts one numpy time, or an array of them, to Unix seconds. NaT becomes NaN."""
    return (np.asarray(times, "datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")
