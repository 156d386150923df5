"""Read cells of text as times. A date that could mean two things is refused, never guessed."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from replay.errors import DataError
from replay.tables.zones import Micros, Stamps, offset_micros
from replay.wording import option

# While a file is read, times and durations are whole microseconds.
SECOND = 1_000_000
DAY = 86_400 * SECOND
NO_TIME = np.iinfo(np.int64).min
"""pandas' NaT as an integer. It marks a cell that cannot be read as a time."""

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"\d{1,4}-\d{1,2}-\d{1,4}|\d{1,4}/\d{1,2}/\d{1,4}|\d{1,4}\.\d{1,2}\.\d{2,4}|"
    rf"\d{{1,4}}[-/ ]{_MONTH}[-/ ,]+\d{{2,4}}|{_MONTH}\.? \d{{1,2}},? \d{{4}}|"
    r"\d{4}-[01]\d|\d{4}-W[0-5]\d(?:-[1-7])?|\d{8}[T _]"
)
_CLOCK = r"(?:\d{1,2}(?::\d\d){1,2}|\d{1,2}\.\d\d\.\d\d|\d{6})(?:[.,]\d+)?(?: ?[ap]m)?"
_STAMP = (
    rf"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{_DATE})"
    rf"(?:[T_, ]*(?P<clock>{_CLOCK}) ?(?P<zone>[a-z]{{0,5}} ?(?:[-+]\d\d?(?::?\d\d)?)?))?"
    # An ISO 8601 period continues with its end or its length, as in /PT1H.
    r"(?P<end>/(?:P[\dT][\w.]+|\d{4}-\d\d[-\w:.+ ]*))?$"
)
_CLOCK_PARTS = (
    r"(?i)^(?P<h>\d\d?)[:.]?(?P<m>\d\d)(?:[:.]?(?P<s>\d\d(?:[.,]\d+)?))? ?(?P<half>[ap]?)m?$"
)
_IS_STAMP = re.compile(_STAMP)
_IS_CLOCK = re.compile(rf"(?i)(?=.*:|.*\..*\.){_CLOCK} ?(z|utc|[-+]\d\d:?\d\d)?")
_ORDERS = ("YMD", "DMY", "MDY")
_UNIX = {"unix": 1e6, "unix-ms": 1e3, "unix-us": 1.0, "unix-ns": 1e-3}  # microseconds in each
_EXCEL_1970 = 25_569  # a spreadsheet's day number for 1970-01-01
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_YEAR_1, _YEAR_10000 = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND


def is_date(text: str) -> bool:
    return _IS_STAMP.match(" ".join(text.split())) is not None


def is_clock(text: str) -> bool:
    """Whether a cell is a time of day with no date."""
    return _IS_CLOCK.fullmatch(text) is not None


def has_time_of_day(text: str) -> bool:
    """Whether a cell is a date with a time other than midnight."""
    stamp = _IS_STAMP.match(" ".join(text.split()))
    return bool(stamp and re.search("[1-9]", stamp["clock"] or ""))


def parse_dates(
    cells: pd.Series, date_format: str | None, zone_given: bool, notes: list[str]
) -> Stamps:
    """Parse dates written as text, with or without a time of day and a UTC offset.

    `zone_given` says whether the time zone is already known. If it is not, a time that ends in an
    abbreviation such as 'CST' is an error.
    """
    if date_format and "%" in date_format:
        return _by_strptime(cells, date_format)
    if date_format and date_format.upper() not in _ORDERS:
        raise DataError(
            f"{option('date_format', date_format)} does not fit {cells.iloc[0][:80]!r}. "
            "Pass DMY, MDY, YMD or a strptime format such as '%d/%m/%Y %H:%M'."
        )
    # Arrow reads ISO 8601 fastest, provided that either every time has an offset or none has.
    texts = pa.array(cells)
    for zone in (None, "UTC"):
        try:
            pc.cast(texts[:1], pa.timestamp("us", zone))  # fails sooner than the whole column
            iso = pc.cast(pc.cast(texts, pa.timestamp("us", zone)), pa.int64())
        except pa.ArrowInvalid:
            continue
        return Stamps(np.array(iso), np.full(len(cells), zone is None))

    codes, distinct = pd.factorize(cells)
    parts = _extract(pd.Series(distinct).str.replace("[ \u00a0\u202f]+", " ", regex=True), _STAMP)
    if (parts["end"] != "").any():
        notes.append("Each period is read as the time at which it starts.")
    zone_codes, zones = pd.factorize(parts["zone"])
    offsets = [offset_micros(zone, zone_given) for zone in zones]
    local = np.array([offset is None for offset in offsets])[zone_codes]
    shift = np.array([offset or 0 for offset in offsets])[zone_codes]
    clock = _times_of_day(parts["clock"])
    days = _days(parts["date"], clock, date_format, notes)
    micros = np.where((days == NO_TIME) | (clock == NO_TIME), NO_TIME, days + clock - shift)
    return Stamps(micros[codes], local[codes])


def parse_counted(numbers: np.ndarray, date_format: str | None, notes: list[str]) -> Stamps:
    """Parse times written as numbers: 20240131, Unix time, spreadsheet day numbers, or seconds."""
    numbers = np.where(np.abs(numbers) < 1e20, numbers, np.nan)
    known = numbers[~np.isnan(numbers)]
    typical = float(np.median(known)) if known.size else 0.0
    form = (date_format or "").lower()
    compact = _COMPACT.get(len(f"{typical:.0f}")) if f"{typical:.0f}"[:2] in ("19", "20") else None
    if compact and form in ("", "ymd"):
        digits = pd.Series(numbers).round().astype("Int64").astype("str")
        stamps = _by_strptime(digits, compact)
        if np.count_nonzero(stamps.micros != NO_TIME) > 0.9 * known.size:
            notes.append(f"Times are read as {compact}.")
            return stamps
    if not form:
        sizes = {"unix-ns": 1e17, "unix-us": 1e14, "unix-ms": 1e11}
        form = next((name for name, size in sizes.items() if abs(typical) >= size), "unix")
        if known.size and known.min() > 15_000 and known.max() < 60_000:
            # Read as day numbers, these are dates from 1941 to 2064. Read as seconds, they would
            # all fall on 1 January 1970.
            form = "excel"
            notes.append(
                "Times are read as a spreadsheet's day numbers "
                f"({option('date_format', 'unix')} if they are seconds)."
            )
        elif abs(typical) < 1e8:
            notes.append("Times are small numbers, read as seconds from 1970.")
    if form == "excel":
        micros = np.round((numbers - _EXCEL_1970) * 86_400) * SECOND
    elif form in _UNIX:
        micros = np.round(numbers * _UNIX[form])
    else:
        raise DataError(
            f"{option('date_format', date_format)} does not fit times such as {typical:.0f}. "
            f"Pass {', '.join(_UNIX)}, excel, steps or a strptime format such as %Y%m%d."
        )
    usable = (micros > _YEAR_1) & (micros < _YEAR_10000)
    whole = np.where(usable, micros, NO_TIME).astype(np.int64)
    return Stamps(whole, np.full(len(numbers), form == "excel"))


def to_micros(times: pd.Series | pd.Index) -> Micros:
    return np.array(pd.DatetimeIndex(times).to_numpy("datetime64[us]").view(np.int64))


def _by_strptime(cells: pd.Series, date_format: str) -> Stamps:
    try:
        times = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise DataError(f"{option('date_format', date_format)} cannot be used: {error}") from error
    return Stamps(to_micros(times), np.full(len(cells), "%z" not in date_format.lower()))


def _extract(texts: pd.Series, pattern: str) -> pd.DataFrame:
    """A faster `str.extract`, which gives empty text where the pattern does not match."""
    groups = pc.extract_regex(pa.array(texts), pattern)
    columns = {part.name: pc.struct_field(groups, part.name) for part in groups.type}
    return pd.DataFrame(pa.table(columns).to_pandas()).fillna("")


def _times_of_day(clocks: pd.Series) -> Micros:
    codes, distinct = pd.factorize(clocks)
    parts = _extract(pd.Series(distinct), _CLOCK_PARTS)
    hour, minute, second = (
        parts[part].replace("", "0").str.replace(",", ".").astype(float).to_numpy()
        for part in "hms"
    )
    half = parts["half"].str.lower().to_numpy()
    twelve = half != ""
    seconds = np.where(twelve, hour % 12 + 12 * (half == "p"), hour) * 3600 + minute * 60 + second
    # Loggers write the end of a day as 24:00.
    valid = (minute < 60) & (second < 61) & (seconds <= 86_400) & ~(twelve & (hour > 12))
    return np.where(valid, np.round(seconds * SECOND), NO_TIME).astype(np.int64)[codes]


def _days(dates: pd.Series, clock: Micros, date_format: str | None, notes: list[str]) -> Micros:
    """Midnight of each date, read in the one order of day, month and year that fits the column.

    `clock` has each row's time of day, which helps to choose between orders that all fit.
    """
    codes, distinct = pd.factorize(dates)
    example = next((str(date) for date in distinct if date), "")
    orders: tuple[str, ...] = _ORDERS
    if date_format:
        orders = (date_format.upper(),)
    elif re.search("(?i)[a-z]{3}", example):
        orders = ("DMY",)
    candidates = {order: _in_order(pd.Series(distinct), order)[codes] for order in orders}
    misses = {order: np.count_nonzero(days == NO_TIME) for order, days in candidates.items()}
    fitting = [order for order in orders if misses[order] == min(misses.values())]
    order = _evident_order({order: candidates[order] for order in fitting}, clock)
    if "." in example and len(fitting) > 1:
        # Dates with dots seldom put the month first, so MDY is never chosen for them automatically.
        # The error below still offers it.
        usual = {order: candidates[order] for order in fitting if order != "MDY"}
        order = None if order == "MDY" else _evident_order(usual, clock)
    if order is None:
        raise DataError(
            f"dates such as {example!r} fit more than one order of day, month and year. "
            f"Pass {' or '.join(option('date_format', each) for each in fitting)}."
        )
    if re.fullmatch(r"\d\d?\W\d\d?\W\d+", example) and not date_format:
        notes.append(f"Dates such as {example!r} are read as {order} ({option('date_format')}).")
    return candidates[order]


def _in_order(dates: pd.Series, order: str) -> Micros:
    """Midnight of each date, reading dates such as 03/04/05 in `order`, such as "DMY"."""
    plain = dates.str.replace(r"[-/., ]+", "-", regex=True).str.rstrip("Tt_-")
    plain = plain.str.replace(r"([A-Za-z]{3})[A-Za-z]+", r"\1", regex=True)
    plain = plain.str.replace(r"(W\d\d)$", r"\1-1", regex=True)  # a week starts on Monday
    asked = "-".join({"Y": "%Y", "M": "%m", "D": "%d"}[part] for part in order)
    long_years = [asked, "%Y-%m-%d", "%d-%b-%Y", "%b-%d-%Y", "%Y-%b-%d", "%Y-%m", "%Y%m%d"]
    short_years = [asked.replace("Y", "y"), "%y-%b-%d" if order == "YMD" else "%d-%b-%y"]
    days = np.full(len(dates), NO_TIME)
    for layout in (*long_years, "%G-W%V-%u", *short_years):
        unread = days == NO_TIME
        parsed = pd.to_datetime(plain[unread], format=layout, errors="coerce")
        if layout in short_years:
            # strptime reads the year 61 as 2061, but readings do not come from the future.
            ahead = parsed.dt.year > pd.Timestamp.now().year + 10
            parsed = parsed.mask(ahead, parsed - pd.DateOffset(years=100))
        days[unread] = to_micros(parsed)
    return days


def _evident_order(candidates: dict[str, Micros], clock: Micros) -> str | None:
    """The order of day, month and year that clearly makes the dates one continuous log, or None.

    `candidates` has the dates as read in each order. For example, hourly rows dated 03/04, 03/05
    and 03/06 span three days with the month first, but two months with the day first. An order is
    chosen only if its span is under a fifth of every other order's. Its times must also have no gap
    longer than 12 hours, or else go out of sequence less often than under any other order.
    """
    first, *rest = candidates
    if all((candidates[other] == candidates[first]).all() for other in rest):
        return first
    read = np.all([days != NO_TIME for days in (*candidates.values(), clock)], axis=0)
    days = {order: all_days[read] for order, all_days in candidates.items()}
    if not read.any():
        return None
    best, *others = sorted(days, key=lambda order: int(np.ptp(days[order])))
    if not 0 < 5 * np.ptp(days[best]) < np.ptp(days[others[0]]):
        return None

    def turns(order: str) -> int:
        moves = np.diff(days[order])
        return int(min(np.count_nonzero(moves > 0), np.count_nonzero(moves < 0)))

    through_midnight = np.diff(np.unique(days[best] + clock[read])).max() <= DAY / 2
    return best if through_midnight or all(turns(best) < turns(o) for o in others) else None
