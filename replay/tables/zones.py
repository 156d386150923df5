"""Find the zone that a file's times are in, and convert wall-clock times to UTC."""

import re
from dataclasses import dataclass
from datetime import timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from replay.errors import DataError
from replay.wording import option, spell_time

_OFFSET = re.compile(r"(?:z|utc|gmt)? ?(?:([-+])([01]?\d)(?::?([0-5]\d))?)?", re.IGNORECASE)
_ABBREVIATIONS = {
    **{"HST": -10, "AKST": -9, "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6},
    **{"EST": -5, "EDT": -4, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3},
    **{"SAST": 2, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **dict.fromkeys(["CST", "CDT", "AST", "ADT", "BST", "IST"]),
}
"""Each abbreviation's hours ahead of UTC, or None if its meaning differs between countries."""
_HOUR = 3600 * 1_000_000

Micros = NDArray[np.int64]


@dataclass(frozen=True)
class Stamps:
    """A column of times as they were written, before any zone is applied."""

    micros: Micros
    """Microseconds since 1970, or `dates.NO_TIME` where a cell holds no time."""
    local: NDArray[np.bool_]
    """True for each time that was written with no offset, and so is wall-clock time in `zone`."""
    zone: str | None = None


def _fixed_offset(text: str) -> timedelta | None:
    found = _OFFSET.fullmatch(text.strip())
    if not found or not text.strip():
        return None
    size = timedelta(hours=int(found[2] or 0), minutes=int(found[3] or 0))
    return -size if found[1] == "-" else size


def offset_micros(suffix: str, zone_given: bool) -> int | None:
    """The UTC offset that `suffix` states, such as '+02:00', or None for a wall-clock time.

    An abbreviation such as 'CST' is an error, unless `zone_given` says that the zone is known.
    """
    offset = _fixed_offset(suffix)
    if offset is not None:
        return offset // timedelta(microseconds=1)
    if suffix.strip() and not zone_given:
        raise DataError(
            f"times end in {suffix!r}, and such abbreviations differ from country to country. "
            f"Name the zone, as in {option('timezone', 'Europe/Dublin')}."
        )
    return None


def zone_in_name(name: str) -> str | None:
    """The zone that a column's name states.

    >>> zone_in_name("Date Time, GMT-05:00"), zone_in_name("MST"), zone_in_name("t (Asia/Tokyo)")
    ('GMT-05:00', 'UTC-7', 'Asia/Tokyo')
    """
    offset = r"(?i:(?<![a-z])(?:utc|gmt)(?![a-z]))(?: ?[-+]\d\d?(?::?\d\d)?)?"
    place = r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific)/[\w/-]+"
    if found := re.search(f"{offset}|{place}", name):
        return found[0]
    stated = [word for word in re.findall("[A-Za-z]+", name) if word in _ABBREVIATIONS]
    hours = {_ABBREVIATIONS[word] for word in stated}
    if None in hours or len(hours) > 1:
        raise DataError(
            f"the times are headed {'/'.join(stated)}, which can mean more than one offset. "
            f"Name the zone, as in {option('timezone', 'America/Chicago')} or "
            f"{option('timezone', '-06:00')}."
        )
    return f"UTC{hours.pop():+}" if hours else None


def find_zone(name: str) -> tzinfo:
    offset = _fixed_offset(name)
    try:
        return ZoneInfo(name) if offset is None else timezone(offset)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise DataError(
            f"{option('timezone', name)} is not a zone. Pass a name such as Europe/Dublin, "
            "or an offset such as +02:00."
        ) from error


def in_utc(stamps: Stamps, series: NDArray[np.intp], notes: list[str]) -> Micros:
    """Convert the times to UTC.

    `series` gives each row's location as a number. When the clocks go back, the order of a
    location's rows shows which of the two repeated hours each row is in.
    """
    micros, local = stamps.micros.copy(), stamps.local
    if local.any():
        notes.append(
            f"Times with no offset are read as {stamps.zone or 'UTC'} ({option('timezone')})."
        )
    if stamps.zone:
        micros[local] = _localize(micros[local], series[local], stamps.zone)
    return micros


def _localize(wall: Micros, series: NDArray[np.intp], zone: str) -> Micros:
    times = pd.DatetimeIndex(wall.view("datetime64[us]"))
    summer, winter = (
        times.tz_localize(
            find_zone(zone), ambiguous=np.full(len(wall), dst), nonexistent="NaT"
        ).to_numpy("datetime64[us]")
        for dst in (True, False)
    )
    if (skipped := np.isnat(summer)).any():
        raise DataError(
            f"{spell_time(wall[skipped][0] / 1e6)} never happened in {zone}, as the clocks went "
            "forward. If the logger ignores daylight saving, pass its fixed offset, "
            f"as in {option('timezone', '+01:00')}."
        )
    earlier, later = (side(summer, winter).view(np.int64) for side in (np.minimum, np.maximum))
    twice = np.flatnonzero(earlier != later)
    if twice.size:
        # When the clocks go back, one hour happens twice. Its second occurrence begins at the row
        # where a location's times stop rising. A file with the newest row first is read backwards.
        logs = pd.Series(wall).groupby(series).diff()
        if (logs < 0).sum() > (logs > 0).sum():
            twice = twice[::-1]
        # Rows are grouped by night. Some zones change at midnight, so each night starts at 21:00.
        night = [series[twice], (wall[twice] + 3 * _HOUR) // (24 * _HOUR)]
        turned = (pd.Series(wall[twice]).groupby(night).diff() <= 0).groupby(night).cummax()
        second_pass = twice[turned.to_numpy()]
        earlier[second_pass] = later[second_pass]
    return np.asarray(earlier)
