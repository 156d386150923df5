"""Find the columns that hold the time, read them, and drop the rows that have no time."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
import pandas as pd

from replay.errors import DataError
from replay.tables import dates, vocabulary
from replay.tables.dates import DAY, NO_TIME, SECOND
from replay.tables.numbers import is_blank, is_number, is_unix_time, spread_sample
from replay.tables.options import ReadOptions
from replay.tables.sheet import Sheet
from replay.tables.zones import Micros, Stamps, zone_in_name
from replay.wording import listing, option

_PARTS = {
    "year": ("year", "yr", "yyyy", "yy"),
    "month": ("month", "mon", "mo", "mm"),
    "day": ("day", "dy", "dd"),
    "day of year": ("doy", "do y", "day of year", "dayofyear", "yday", "jday", "julian day"),
    "hour": ("hour", "hr", "hh"),
    "minute": ("minute", "min", "mn"),
    "second": ("second", "sec", "ss"),
}
_PART_OF = {word: part for part, spellings in _PARTS.items() for word in spellings}


def take_times(sheet: Sheet, options: ReadOptions) -> Stamps:
    """Return each row's time, and remove the time columns and rows with no time from `sheet`."""
    given = [sheet.column(name, "time_column") for name in options.time_column]
    if options.date_format == "steps":
        sheet.cells = sheet.cells[(sheet.cells != "").any(axis="columns")].drop(columns=given)
        sheet.notes.append("Each row is a step, taken to last a second.")
        rows = np.arange(len(sheet.cells))
        return Stamps(rows * SECOND, np.zeros(len(rows), dtype=bool))

    names = list(dict.fromkeys(given or _find(sheet.cells)))
    heading = " ".join([*names, *(sheet.units.get(name, "") for name in names)])
    zone = options.timezone or zone_in_name(heading)
    # Blanks are left out, since a single one would stop Arrow's fast parsing of ISO 8601.
    written = (sheet.cells[names[0]] != "").to_numpy()
    micros = np.full(len(written), NO_TIME)
    local = np.zeros(len(written), dtype=bool)
    if written.any():
        stamps = _parse(sheet.cells.loc[written, names], options, zone is not None, sheet.notes)
        micros[written], local[written] = stamps.micros, stamps.local
    timed = micros != NO_TIME
    if not timed.all():
        _check_rows_without_time(sheet, names, timed)
    sheet.cells = sheet.cells.loc[timed].drop(columns=names)
    if "%" not in (options.date_format or ""):
        _refuse_twelve_hour_clock(micros[timed], names[-1])
    return Stamps(micros[timed], local[timed], zone)


def mostly(fits: Callable[[str], bool], sample: list[str]) -> bool:
    """Whether `fits` is true for at least half of the sample."""
    return bool(sample) and 2 * sum(map(fits, sample)) >= len(sample)


def _is_day(text: str) -> bool:
    return dates.is_date(text) or bool(re.fullmatch(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d", text))


def _find(cells: pd.DataFrame) -> list[str]:
    """Find the columns that together give each row's time.

    The first choice is a column of written dates, joined if need be with a column of times of day.
    Next come separate year, month and day columns, and then a column of numbers such as Unix time.
    The last resorts are any column named like a time, a year alone, and a rising first column with
    a name such as 'step'.
    """
    samples = {str(name): list(filter(None, spread_sample(it, 16))) for name, it in cells.items()}
    dated = [name for name in samples if mostly(_is_day, samples[name])]
    clocks = [name for name in samples if mostly(dates.is_clock, samples[name])]
    # 10.03.04 could be a date or a time of day. It is the date only if no other column is one.
    dated = [name for name in dated if name not in clocks] or dated[:1]
    clocks = [name for name in clocks if name not in dated]
    numeric = [name for name in samples if mostly(is_number, samples[name])]
    numeric = [name for name in numeric if name not in dated]
    counted = [name for name in numeric if name in vocabulary.TIME]
    if not counted and not dated:
        counted = [name for name in numeric if mostly(is_unix_time, samples[name])][:1]
    parts = _calendar_parts(numeric)

    # Dates that hardly vary, such as the day when a sensor was installed, are not the time.
    variety = {name: cells[name].nunique() for name in dated + counted}
    unix = [name for name in counted if mostly(lambda text: len(text) >= 9, samples[name])]
    if dated and not any(variety[name] > 2 * max(map(variety.__getitem__, dated)) for name in unix):
        timed = [name for name in dated if any(map(dates.has_time_of_day, samples[name]))]
        most = max(variety[name] for name in dated)
        varied = [name for name in dated if 2 * variety[name] > most]
        _refuse_side_by_side(cells, varied, [n for n in numeric if n not in vocabulary.TIME])
        best = max(varied, key=lambda name: (name in timed, name in vocabulary.PLAIN_TIME))
        if best in timed:
            return [best]
        hours = [parts[part] for part in ("hour", "minute") if part in parts and "hour" in parts]
        hhmm = [name for name in counted if name in vocabulary.PLAIN_TIME and name not in unix]
        return [best, *(clocks[:1] or hours or hhmm[:1])]
    if "year" in parts and parts.keys() & {"month", "day", "day of year"} and not unix:
        hhmm = [name for name in counted if name in vocabulary.PLAIN_TIME and "hour" not in parts]
        return [*parts.values(), *(clocks or hhmm)[:1]]
    if counted:
        return [max(unix or counted, key=variety.__getitem__), *([] if unix else clocks[:1])]
    if named := clocks or [name for name in samples if name in vocabulary.TIME and samples[name]]:
        return named[:1]
    if list(parts) == ["year"] and cells[parts["year"]].is_unique:
        return [parts["year"]]
    if numeric and numeric[0] == cells.columns[0] and numeric[0] in vocabulary.ELAPSED:
        first = pd.to_numeric(cells[numeric[0]], errors="coerce").dropna()
        if first.is_monotonic_increasing:
            return numeric[:1]
    raise DataError(
        f"no column of times was found. Name it with {option('time_column')}, and its spelling "
        f"with {option('date_format')}. If the rows have no times but are in order, pass "
        f"{option('date_format', 'steps')}."
    )


def _refuse_side_by_side(cells: pd.DataFrame, dated: list[str], numeric: list[str]) -> None:
    """Raise an error if several logs were pasted side by side, each with its own times."""
    followed = [
        name for name, after in pairwise(cells.columns) if name in dated and after in numeric
    ]
    if any((cells[name] != cells[followed[0]]).any() for name in followed[1:]):
        raise DataError(
            f"{listing(followed)} hold different times, each beside its own readings. Stack the "
            "logs as rows of time, location and value or, if one column serves for all, "
            f"name it with {option('time_column')}."
        )


def _calendar_parts(names: list[str]) -> dict[str, str]:
    """The columns that hold parts of a date, as in {'year': 'YY', 'month': 'MM'}."""
    found: dict[str | None, str] = {}
    for name in names:
        word = vocabulary.words(name)
        found.setdefault("minute" if word == "mm" and "hour" in found else _PART_OF.get(word), name)
    return {part: found[part] for part in _PARTS if part in found}


def _parse(cells: pd.DataFrame, options: ReadOptions, zoned: bool, notes: list[str]) -> Stamps:
    """Join the time columns into one text for each row, and parse that text.

    `zoned` says whether the time zone is known, from an option or a column's name.
    """
    date_format = options.date_format
    by_format = "%" in (date_format or "")
    undated = [name for name in cells.columns if not dates.is_date(cells[name].iloc[0])]
    parts = {} if by_format else _calendar_parts(undated)
    texts = [cells[name] for name in cells.columns if name not in parts.values()]
    if "year" in parts:
        texts.insert(0, _date({part: cells[name] for part, name in parts.items()}))
        date_format = "YMD"
    if not texts:
        texts, parts = [cells.iloc[:, 0]], {}
    if len(texts) == 2 and not by_format and mostly(str.isdecimal, spread_sample(texts[1])):
        texts[1] = _clock(texts[1], "00", "00")
    if "hour" in parts:
        minute, second = (
            cells[parts[part]].str.zfill(2) if part in parts else "00"
            for part in ("minute", "second")
        )
        texts.append(_clock(cells[parts["hour"]], minute, second))

    if not by_format:
        texts.sort(key=lambda column: mostly(dates.is_clock, spread_sample(column)[:9]))
        sample = spread_sample(texts[0])
        if len(texts) > 1:
            # A workbook's dates end in 00:00:00, which must go before a time of day is added.
            texts[0] = texts[0].str.replace(r"[ T]00:00(:00(\.0+)?)?$", "", regex=True)
            texts[0] = texts[0].str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
        elif mostly(is_number, sample):
            return dates.parse_counted(_decimals(texts[0]).to_numpy(float), date_format, notes)
        elif mostly(dates.is_clock, sample) and not mostly(dates.is_date, sample):
            raise DataError(
                f"{cells.columns[0]!r} holds times of day with no date. Name the date's column too "
                f"with {option('time_column')} or, for a single day, pass "
                f"{option('date_format', '%H:%M:%S')}."
            )
    joined = texts[0]
    for more in texts[1:]:
        joined = joined + " " + more
    return dates.parse_dates(joined.str.strip(), date_format, zoned, notes)


def _date(parts: dict[str, pd.Series]) -> pd.Series:
    """Dates from a year and its month and day. A day with no month is the day of the year."""
    day = parts.get("day of year", parts.get("day"))
    if "month" in parts or day is None:
        return parts["year"] + "-" + parts.get("month", "1") + "-" + parts.get("day", "1")
    first = pd.to_datetime(parts["year"], format="%Y", errors="coerce")
    days = _decimals(day)
    # In day 60.5 with hour 12, the fraction repeats the hour and must not be added to it.
    days = days // 1 if "hour" in parts else days
    days = days.where((days >= 1) & (days < 366 + first.dt.is_leap_year))
    return (first + pd.to_timedelta(days - 1, "D").dt.round("min")).astype("str").fillna("")


def _decimals(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells.str.replace(",", "."), errors="coerce")


def _clock(hour: pd.Series, minute: pd.Series | str, second: pd.Series | str) -> pd.Series:
    """Build times of day as text, from hours, minutes and seconds.

    Loggers may also put the whole time in the `hour` column, so that 09:30 is 930, 093000 or 9.5.
    `minute` and `second` are then ignored.
    """
    if _is_decimal(hour):
        minutes = 60 * _decimals(hour).where(lambda hours: hours.between(0, 24))
        # 9.17 hours is 09:10 rounded to two decimals, so such hours snap to whole minutes.
        if (minutes - minutes.round()).abs().max() < 0.31:
            minutes = minutes.round()
        seconds = (60 * minutes).round().astype("Int64")
        hhmmss = seconds // 3600 * 10_000 + seconds // 60 % 60 * 100 + seconds % 60
        return hhmmss.astype("str").str.zfill(6).fillna(hour)
    digits = hour.str.isdecimal()
    longest = hour[digits].str.len().max()
    if longest > 4:
        return hour.mask(digits, hour.str.zfill(6))
    return hour.mask(
        digits, hour.str.zfill(4) + "00" if longest > 2 else hour + ":" + minute + ":" + second
    )


def _is_decimal(hours: pd.Series) -> bool:
    """Whether hours are surely decimal, as 9.75 is. 9.30 and 9.45 may mean 9:30 and 9:45."""
    found = (re.fullmatch(r"\d\d?[.,](\d+)", text) for text in hours.unique())
    fractions = {each[1].ljust(2, "0") for each in found if each}
    like_minutes = all(re.fullmatch(r"[0-5]\d", fraction) for fraction in fractions)
    return bool(fractions) and (not like_minutes or fractions <= {"00", "50"})


def _check_rows_without_time(sheet: Sheet, names: list[str], timed: np.ndarray) -> None:
    """Raise an error unless each row with no time is blank, a comment, a header or a footer.

    `names` are the time columns, and `timed` marks the rows whose time could be read. A blank time
    is also allowed, in up to 1% of the rows.
    """
    rows = sheet.cells.loc[~timed]
    filled = (rows != "").any(axis="columns").to_numpy()
    rows = rows[filled]
    if rows.empty and timed.any():
        return
    undated = ~rows[names[0]].str.match(r"\d").to_numpy()
    footer = (np.cumsum(timed) == timed.sum())[~timed][filled] & timed.any()
    lone = ((rows != "").sum(axis="columns") == 1).to_numpy()
    repeated = [sheet.repeats_heading(list(row)) for row in rows.head(10_000).to_numpy()]
    harmless = rows.iloc[:, 0].str.startswith("#").to_numpy() | (lone & undated)
    harmless |= footer & (lone | undated)
    harmless[: len(repeated)] |= np.array(repeated, dtype=bool)
    unstamped = is_blank(rows[names[0]])
    if np.count_nonzero(unstamped) <= max(1, len(timed) // 100):
        harmless |= unstamped
    if not timed.any() and harmless.all():
        raise DataError(
            f"no row has a time. Name the column of times with {option('time_column')}."
        )
    if not harmless.all():
        row = rows.index[~harmless][0]
        text = " ".join(rows.loc[~harmless, names].iloc[0])[:80]
        cells = [cell for cell in rows[~harmless].iloc[0] if cell]
        if timed.any() and len(cells) > 1 and not any(cell[0].isdigit() for cell in cells):
            raise DataError(
                f"row {row} seems to head a second table: {listing(cells, 6)}. To read that one, "
                f"pass {option('header_row', str(row))}; to read the first, delete the rest."
            )
        raise DataError(
            f"row {row}, column {names[0]!r}: {text!r} cannot be read as a time. Correct it, "
            f"give the spelling with {option('date_format')}, or name another column with "
            f"{option('time_column')}."
        )
    sheet.notes.append(f"Skipped rows with no time: {len(rows):,}, from row {rows.index[0]}.")


def _refuse_twelve_hour_clock(times: Micros, name: str) -> None:
    """Raise an error if the hours run 12, 1, 2 within one date, which shows a lost AM or PM."""
    days, hours = times // DAY, times % DAY // (3600 * SECOND)
    if hours.min() < 1 or hours.max() != 12 or len(np.unique(hours)) < 6:
        return
    if ((np.diff(days) == 0) & (np.abs(np.diff(hours)) > 9)).any():
        raise DataError(
            f"{name!r} is on a 12-hour clock with no AM or PM, so mornings and afternoons cannot "
            "be told apart. Export it again with 24-hour times, or with AM and PM."
        )
