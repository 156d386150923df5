"""Decodes InfluxDB line protocol."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from line_protocol_parser import LineFormatError, parse_line

from service import limits
from service.errors import check_count
from service.formats.messages import (
    MEASUREMENT_TAG,
    RECENT,
    BadItem,
    Message,
    Messages,
    WireSettings,
)
from service.values.times import LATEST

_Version1 = Literal["m", "h", "n", "u", "µ", ""]
_Version3 = Literal["auto", "nanosecond", "microsecond", "millisecond", "second"]
Precision = Literal["ns", "us", "ms", "s", _Version1, _Version3]

LINE_CHARACTERS = 256 * 1024
LINE_TAGS = 500
"""Tags are limited because the parser's time grows with the square of their number."""

_NANOSECONDS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "m": 60 * 10**9, "h": 3600 * 10**9}
_SPELLINGS = {"": "ns", "n": "ns", "u": "us", "µ": "us"}
_SPELLINGS |= {"nanosecond": "ns", "microsecond": "us", "millisecond": "ms", "second": "s"}
_LINE_HEAD = re.compile(r"[ \t]*(?:[^ \n\\]+|\\[^\n]?)*")
"""Matches a line's measurement and tags. Quotation marks have no special meaning there."""
_THROUGH_STRINGS = re.compile(
    _LINE_HEAD.pattern + r'(?:[^\n=\\]+|\\[^\n]?|="[^"\\]*(?:\\.[^"\\]*)*"|=)*', re.DOTALL
)
"""Matches a whole point, including any line breaks inside its quoted strings."""


def decode(data: bytes, settings: WireSettings, now: float, precision: str = "ns") -> Messages:
    """Yield a message for each line, with the line's index."""
    check_count(data.count(b"\n", 0, -1) + 1, "lines")
    # With surrogateescape, bytes that are not UTF-8 spoil only their own line.
    text = data.decode("utf-8-sig", "surrogateescape")
    step = _NANOSECONDS.get(_SPELLINGS.get(precision, precision))
    location_tags = settings.location_tags
    for index, point in _points(text):
        if isinstance(point, BadItem):
            yield index, point
            continue
        tags, ticks = point["tags"], point["time"]
        location = tags.get("location") or tags.get("device_id")
        time = None if ticks is None else ticks * (step or _auto_step(ticks)) / 10**9
        if time is not None and not RECENT <= time < LATEST and (meant := _unit_of(ticks, now)):
            reason = f"time {ticks} looks like {meant}; add precision={meant}"
            yield index, BadItem(reason, location)
            continue
        unit = "" if "unit" in location_tags else tags.get("unit", "")
        measurement = tags[MEASUREMENT_TAG] = point["measurement"]
        yield index, Message(location, tags, point["fields"], time, measurement, unit)


def _auto_step(ticks: int) -> int:
    """Guess the nanoseconds per tick from the size of a time, as InfluxDB 3 does."""
    return next((step for step in (10**9, 10**6, 10**3) if abs(ticks) * step < 5e18), 1)


def _points(text: str) -> Iterator[tuple[int, dict[str, Any] | BadItem]]:
    """Yield each point with its line's index.

    A quoted string may span lines, so a line that fails to parse is tried again together with the
    lines after it. If that fails too, only the first line is rejected, so an unclosed quote loses
    no good lines.
    """
    end = resume = 0
    search_allowance = 4 * len(text)  # keeps the cost linear however many quotes are left open
    for index, line in enumerate(text.split("\n")):
        start, end = end, end + len(line) + 1
        if start < resume or not line or line.isspace():
            continue
        point = _point(line)
        if isinstance(point, BadItem) and '="' in line and search_allowance > 0:
            whole = _THROUGH_STRINGS.match(text, start, start + LINE_CHARACTERS + 1)
            assert whole is not None  # it matches the empty text too
            search_allowance -= len(whole[0])
            if whole.end() >= end and isinstance(joined := _point(whole[0]), dict):
                point, resume = joined, whole.end()
        if point is not None:
            yield index, point


def _point(line: str) -> dict[str, Any] | BadItem | None:
    """Parse one point. A comment gives None."""
    if len(line) > 4 * LINE_TAGS:
        if len(line) > LINE_CHARACTERS:
            return BadItem(f"the line is over {LINE_CHARACTERS:,} characters; send fewer fields")
        if (head := _LINE_HEAD.match(line)) and head[0].count(",") > LINE_TAGS:
            return BadItem(f"the line has over {LINE_TAGS} tags; send fewer")
    try:
        point: dict[str, Any] | None = parse_line(line)
    except UnicodeError:
        return BadItem(f"unable to parse {line[:80]!r}: it is not UTF-8; send UTF-8")
    except LineFormatError as error:
        cause = str(error).rstrip(".").lower()
        return BadItem(
            f"unable to parse {line[:80]!r}: {cause}; "
            "send lines like air,location=dock value=4.5, with finite numbers"
        )
    return point


def _unit_of(ticks: int, now: float) -> str | None:
    """The precision that the sender probably meant: one that gives a time from 2001 until now."""
    for name in ("s", "ms", "us", "ns"):
        if RECENT <= ticks * _NANOSECONDS[name] / 10**9 <= now + limits.SECONDS_AHEAD:
            return name
    return None
