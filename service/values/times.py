"""Times. Inside the service every time is in Unix seconds."""

from datetime import UTC, datetime

from service import limits
from service.errors import quoted
from service.values.numbers import finite_number

EARLIEST = datetime(1, 1, 2, tzinfo=UTC).timestamp()
LATEST = 1e11
"""The latest valid time, in the year 5138. A time in milliseconds exceeds it from 1973 onwards."""

_FINER_UNITS = ((1e9, "nanoseconds"), (1e6, "microseconds"), (1e3, "milliseconds"))


def unix_seconds(raw: object) -> float:
    """Read a time that was sent as Unix seconds, or as RFC 3339 with an offset."""
    seconds = finite_number(raw)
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


def too_far_ahead(time: float | None, now: float) -> str | None:
    """Why a time is too far in the future to be recorded, or None if it is not."""
    if time is None or time <= now + limits.SECONDS_AHEAD:
        return None
    return f"{stamp(time)} is more than ten minutes ahead of the server's clock, {stamp(now)}"


def moment(seconds: float) -> datetime:
    """Convert Unix seconds to a UTC datetime, which replies encode as RFC 3339."""
    return datetime.fromtimestamp(seconds, UTC)


def stamp(seconds: float) -> str:
    """Write a time for a message, to the second: "2027-01-01T09:00:00Z"."""
    return moment(seconds).isoformat(timespec="seconds").replace("+00:00", "Z")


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
