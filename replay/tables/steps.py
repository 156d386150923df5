"""The steps that readings are put on: fixed lengths of time, or calendar months."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from replay.errors import DataError
from replay.tables.dates import DAY, SECOND, to_micros
from replay.tables.limits import check_table_shape
from replay.tables.long_table import distinct_times
from replay.tables.zones import Micros, find_zone
from replay.wording import MONTH_SECONDS, option

MONTH = MONTH_SECONDS * SECOND
_SPELLINGS = {
    "N ?ms": 0.001,
    "N ?(s|secs?|seconds?)?|PTNS": 1,
    "N ?(m|mins?|minutes?)|PTNM": 60,
    "N ?([hH]|hrs?|hours?)|PTNH": 3600,
    "N ?([dD]|days?)|PND": 86_400,
    "N ?([wW]|weeks?)|PNW": 604_800,
    "N ?(mo|months?)|PNM": MONTH_SECONDS,
    "N ?(y|years?)|PNY": 12 * MONTH_SECONDS,
}
"""For each unit of time, a pattern for the ways to write N of it, and its length in seconds.

The last alternative in a pattern, such as PTNH, is the ISO 8601 form.
"""
_ROUND_SECONDS = np.outer([1, 60], [1, 2, 5, 10, 15, 20, 30, 60]).ravel()
# Without the option `resample`, readings are moved onto steps only if the file has at least this
# many distinct times per step.
RAGGED = 1.4


@dataclass(frozen=True)
class Steps:
    """Steps of equal `length`, in microseconds. A multiple of `MONTH` means calendar months.

    Fixed steps fall at `phase` plus multiples of `length`. Months follow the calendar in `zone`.
    """

    length: int
    phase: int = 0
    zone: str | None = None

    @property
    def monthly(self) -> bool:
        return self.length % MONTH == 0

    def of(self, times: Micros) -> Micros:
        """The step that each time belongs to.

        This is the first step at or after the time. With monthly steps, it is instead the start of
        the period that contains the time.
        """
        if not self.monthly:
            return times + (self.phase - times) % self.length
        zone = find_zone(self.zone or "UTC")
        wall = pd.to_datetime(times, unit="us", utc=True).tz_convert(zone).tz_localize(None)
        months = wall.to_numpy().astype("datetime64[M]")
        firsts = pd.DatetimeIndex(months - months.view(np.int64) % (self.length // MONTH))
        summer = np.ones(len(times), dtype=bool)
        return to_micros(firsts.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward"))


def parse_steps(text: str, zone: str | None) -> Steps:
    """The steps that the option `resample` asks for."""
    for spelling, seconds in _SPELLINGS.items():
        number = r"\d+" if seconds >= MONTH_SECONDS else r"\d+(\.\d+)?"
        if re.fullmatch(spelling.replace("N", number), str(text).strip()):
            length = float(re.sub(r"[^\d.]", "", str(text))) * seconds * SECOND
            if 1000 <= length <= 366 * DAY:
                return Steps(round(length), zone=zone)
    raise DataError(
        f"{option('resample', text)} is not a step from 1ms to 1y, "
        "such as 30s, 10min, 1h, 1d or 1mo."
    )


def common_steps(known: pd.DataFrame, gaps: Micros, zone: str | None) -> Steps | None:
    """Common steps for locations that report at different moments, or None if none are needed.

    `known` holds the rows that have a value, and `gaps` comes from `own_gaps`. The step's length is
    the median gap, or a round length such as ten minutes if one is within 10% of the median.
    """
    moments, length = distinct_times(known), median(gaps)
    rounder = np.append(_ROUND_SECONDS * SECOND, max(1, round(length / 3.6e9)) * 3600 * SECOND)
    nearest = int(rounder[np.argmin(np.abs(rounder - length))])
    length = nearest if abs(nearest - length) < 0.1 * length else length
    # End each step where the longest pause between reports begins, so that a step holds one whole
    # round of reports.
    phases = np.unique(moments % length)
    steps = Steps(length, int(phases[np.argmax(np.diff(phases, append=phases[0] + length))]))

    def readings_kept(steps: Steps) -> int:
        moved = known.assign(time=steps.of(known["time"].to_numpy()))
        return len(moved.drop_duplicates(["time", "location", "quantity"]))

    # Visits about a month apart may follow the calendar, or come every four weeks.
    if months := _in_months(length):
        steps = max(Steps(months, zone=zone), steps, key=readings_kept)
    if len(moments) < RAGGED * len(pd.unique(steps.of(moments))):
        return None
    # Steps suit locations that report regularly, or that almost never share a time. Locations
    # that are sampled on shared days, and merely skip many of them, keep their own times.
    periodic = months or np.mean(np.abs(gaps - length) <= length / 5) >= 0.6
    unshared = len(known) < 1.5 * len(moments) and np.diff(moments).min() < DAY / 2
    return steps if periodic or unshared else None


def own_gaps(known: pd.DataFrame) -> Micros:
    """The intervals between each location's successive readings of a quantity."""
    gaps = known.groupby(["quantity", "location"], observed=True)["time"].diff()
    return gaps.dropna().to_numpy(np.int64)


def usual_length(times: Micros) -> int:
    """The median interval between sorted times, in whole months if they follow the calendar."""
    gaps = np.diff(times)
    length = median(gaps)
    # Months differ in length, so their first days lie up to three days off an even spacing.
    astray = np.abs((times - times[0] + MONTH // 2) % MONTH - MONTH // 2)
    by_calendar = (gaps % length).any() and np.mean(astray < 4 * DAY) > 0.9
    return (by_calendar and _in_months(length)) or length


def absent_times(times: Micros, length: int) -> Micros:
    """The times of the steps that are missing from a regular record; none if it is irregular."""
    gaps = np.diff(times) / length
    counts = np.maximum(np.round(gaps), 1).astype(int) - 1
    regular = np.abs(gaps - counts - 1) < 0.15
    # A gap of more steps than the record has rows (and at least 100) is taken to separate two
    # campaigns, so no steps are added in it.
    counts[(counts >= max(len(gaps), 100)) | (regular.sum() < 0.9 * len(gaps))] = 0
    check_table_shape(int(counts.sum()), 1)
    before = times[:-1].repeat(counts)
    ahead = np.arange(len(before)) - (counts.cumsum() - counts).repeat(counts) + 1
    if length % MONTH:
        return np.asarray(before + ahead * length)
    # Adding three days first keeps a record that is dated at month ends on month ends.
    month = (before + 3 * DAY).view("datetime64[us]").astype("datetime64[M]")
    later = month + ahead * (length // MONTH)
    return np.asarray(before + (later.astype("datetime64[us]") - month).view(np.int64))


def median(gaps: Micros) -> int:
    """The lower median, which is a gap that really occurs."""
    return int(np.quantile(gaps, 0.5, method="lower"))


def _in_months(length: int) -> int:
    """Round `length` to a multiple of `MONTH`, or return 0 if that changes it by over 10%."""
    months = round(length / MONTH) * MONTH
    return months if abs(months - length) <= length / 10 else 0
