import numpy as np
import pandas as pd
import pytest


def log(*times, header="time"):
    return [f"{header},a", *(f"{time},{n}.5" for n, time in enumerate(times))]


def utc(*times):
    return [pd.Timestamp(time, tz="UTC").timestamp() for time in times]


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.000000000+00",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%d.%m.%Y %H.%M.%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y %I:%M\u202f%p",
        "%y/%m/%d %H:%M:%S",
        "%d-%b-%y %H:%M",
        "%d %B %Y %H:%M",
        '"%b %d, %Y %H:%M"',
        '"%a, %d %b %Y %H:%M:%S GMT"',
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d %H:%M",
        "%Y%m%d%H%M",
        "%Y%m%d%H",
    ],
)
def test_spellings_need_no_option(read, spelling):
    times = pd.date_range("2024-01-30", periods=12, freq="6h")
    assert read(log(*times.strftime(spelling))).times.tolist() == utc(*times)


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("Date,Time", "%d/%m/%Y,%H:%M"),
        ("Time,Date", "%H:%M:%S,%Y-%m-%d"),
        ("date,time", "%Y%m%d,%H:%M"),
        ("Date,Time", "%d/%m/%Y,%H.%M.%S"),
        ("Datum,Zeit", "%d.%m.%y,%H.%M.%S"),
        ("date,time", "%Y-%m-%d,%H%M"),
        ("date,hour", "%Y-%m-%d,%-H"),
        ("year,month,day,hour", "%Y,%-m,%-d,%-H"),
        ("date,hour", "%Y-%m-%d,%-H00"),
        ("installed,seen", "2020-05-05,%Y-%m-%d %H:%M"),
    ],
)
def test_time_in_several_columns(read, header, spelling):
    times = pd.date_range("2024-01-30", periods=12, freq="6h")
    table = read(log(*times.strftime(spelling), header=header))
    assert (table.times.tolist(), table.locations) == (utc(*times), ["a"])


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
def test_unix_time_in_any_unit(read, scale):
    seconds = [1706659200, 1706659260, 1706659320]
    assert read(log(*(s * scale for s in seconds), header="ts")).times.tolist() == seconds


@pytest.mark.parametrize(
    ("header", "times", "meant"),
    [
        ("date", [45322, 45322.25], ["2024-01-31", "2024-01-31 06:00"]),
        ("time", [0, 30], ["1970-01-01", "1970-01-01 00:00:30"]),
        ("year", [1999, 2000], ["1999-01-01", "2000-01-01"]),
        ("month", ["1999-12", "2000-01"], ["1999-12-01", "2000-01-01"]),
        ("time", ["2024-01-31 23:00", "2024-01-31 24:00"], ["2024-01-31 23:00", "2024-02-01"]),
        ("time", ["12/31/68", "01/01/69"], ["1968-12-31", "1969-01-01"]),
        ("time", ["1650-01-01", "1650-01-02"], ["1650-01-01", "1650-01-02"]),
        (
            '"Time, GMT-05:00"',
            ["2024-01-01", "2024-01-02"],
            ["2024-01-01 05:00", "2024-01-02 05:00"],
        ),
    ],
)
def test_less_usual_times(read, header, times, meant):
    assert read(log(*times, header=header)).times.tolist() == utc(*meant)


@pytest.mark.parametrize(
    ("order", "first"), [("DMY", "2005-04-03"), ("MDY", "2005-03-04"), ("YMD", "2003-04-05")]
)
def test_an_ambiguous_date_needs_its_order(read, refusal, order, first):
    rows = log("03/04/05", "04/04/05", "05/04/05")
    assert f"`date_format='{order}'`" in refusal(rows)
    assert read(rows, date_format=order).times[0] == utc(first)[0]


def test_firsts_of_months_are_not_taken_for_days_of_january(refusal):
    months = pd.date_range("2020-01-01", periods=36, freq="MS")
    assert "`date_format" in refusal(log(*months.strftime("%m/%d/%Y")))


def test_a_log_that_runs_through_midnight_shows_its_order(read):
    times = pd.date_range("2024-03-04", periods=50, freq="h")
    for spelling in ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"):
        assert read(log(*times.strftime(spelling))).times.tolist() == utc(*times)


def test_formats_and_rows_as_steps(read, refusal):
    rows = log("2024 day 031", "2024 day 032", header="when")
    table = read(rows, time_column="when", date_format="%Y day %j")
    assert table.times.tolist() == utc("2024-01-31", "2024-02-01")
    apart = read(
        log("2024,31", "2024,32", header="y,n"), time_column=["y", "n"], date_format="%Y %j"
    )
    assert apart.times.tolist() == table.times.tolist()
    ctime = log("Wed Jan 31 00:00:00 2024", "Thu Feb  1 00:00:00 2024")
    assert "`date_format" in refusal(ctime)
    assert read(ctime, date_format="%a %b %d %H:%M:%S %Y").times.tolist() == table.times.tolist()
    bare = ["a,b", "1.5,2", "2.5,3", "0.5,1"]
    assert "`date_format='steps'`" in refusal(bare)
    assert read(bare, date_format="steps").values.tolist() == [[1.5, 2], [2.5, 3], [0.5, 1]]


@pytest.mark.parametrize(
    ("times", "options", "words"),
    [
        (["2024-02-28", "2024-02-30", "2024-03-01"], {}, "row 3"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], {}, "row 4"),
        (["13/01/2024", "01/14/2024", "15/01/2024"], {}, "row 3"),
        (["2024-01-01 10:00", "2024-01-01 25:00"], {}, "row 3"),
        (["2024-01-01 10:00 IST", "2024-01-01 11:00 IST"], {}, "`timezone"),
        (["10:00", "11:00"], {}, "no date"),
        (["2024-01-01", "2024-01-02"], {"timezone": "Mars"}, "`timezone='Mars'`"),
        (["2024-01-01", "2024-01-02"], {"date_format": "%d/%m"}, "`date_format"),
        (["2024-01-01", "2024-01-02"], {"date_format": "%Q"}, "`date_format"),
        (["2024-01-01", "2024-01-02"], {"time_column": "when"}, "'time', 'a'"),
        (["2024-03-31 00:30", "2024-03-31 01:30"], {"timezone": "Europe/Dublin"}, "never happened"),
    ],
)
def test_unusable_times(refusal, times, options, words):
    assert words in refusal(log(*times), **options)


@pytest.mark.parametrize("zone", ["Europe/Dublin", "Europe/Berlin"])
@pytest.mark.parametrize("every", ["20min", "1h"])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_hour_that_happens_twice(read, zone, every, direction):
    times = pd.date_range("2024-10-26 22:00", "2024-10-27 04:00", freq=every, tz="UTC")
    walls = times.tz_convert(zone).strftime("%Y-%m-%d %H:%M")
    rows = [f"{wall},{name},{n}.5" for n, wall in enumerate(walls) for name in "ab"]
    table = read(["time,sensor,value", *rows[::direction]], timezone=zone)
    assert table.times.tolist() == [time.timestamp() for time in times]
    assert (np.arange(len(times)) + 0.5 == table.values.T).all()


def test_offsets_win_over_the_zone(read):
    rows = log("2024-03-31T01:00+01:00", "2024-03-31T03:00+02:00")
    assert read(rows, timezone="Asia/Tokyo").times.tolist() == utc("2024-03-31", "2024-03-31 01:00")


def test_mm_after_the_hour_is_the_minute(read):
    table = read(["#YY MM DD hh mm a", "2024 01 31 23 40 1.5", "2024 01 31 23 50 2.5"])
    assert (table.times.tolist(), table.locations) == (
        utc("2024-01-31 23:40", "2024-01-31 23:50"),
        ["a"],
    )


def test_compact_dates_under_any_heading_with_hours_beside_them(read):
    table = read(log("20240131,23", "20240131,24", header="YYYYMMDD,HH"))
    assert table.times.tolist() == utc("2024-01-31 23:00", "2024-02-01")


def test_a_twelve_hour_clock_with_no_am_or_pm(read, refusal):
    times = pd.date_range("2024-01-30", periods=60, freq="47min")
    assert "no AM or PM" in refusal(log(*times.strftime("%Y-%m-%d %I:%M")))
    mornings = times[(times.hour >= 1) & (times.hour <= 12)]
    assert read(log(*mornings.astype(str))).times.tolist() == utc(*mornings)


def test_times_that_run_across(read, refusal):
    days = ["2024-01-30", "2024-01-31"]
    table = read(["date,08:00,16:00,24:00", f"{days[0]},1,2,3", f"{days[1]},4,5,6.5"])
    assert table.values[:, 0].tolist() == [1, 2, 3, 4, 5, 6.5]
    assert table.times[-1] == utc("2024-02-01")[0]
    table = read(["where,2024-01-29," + ",".join(days), "dock,1,2,3", "roof,4,5,6.5"])
    assert (table.locations, table.values[2].tolist()) == (["dock", "roof"], [3, 6.5])
    hours = [
        "date," + ",".join(f"H{n:02}" for n in range(1, 25)),
        *(day + ",1.5" * 24 for day in days),
    ]
    assert "run across" in refusal(hours)
    assert len(read(hours, columns="*").locations) == 24


def test_six_digit_readings_are_not_times_of_day(read):
    table = read(["date,a,b", "2024-01-30,101325.5,1.5", "2024-01-31,101410.25,2.5"])
    assert (table.times.tolist(), table.locations) == (utc("2024-01-30", "2024-01-31"), ["a", "b"])


@pytest.mark.parametrize(
    ("header", "hour"),
    [("date,MST", 19), ("date,Time (CEST)", 10), ("date,time [Asia/Tokyo]", 3), ("date,LAST", 12)],
)
def test_a_zone_that_heads_the_times(read, header, hour):
    rows = log("2024-07-01,12:00", "2024-07-01,12:30", header=header)
    assert read(rows).times[0] == utc(f"2024-07-01 {hour}:00")[0]
    assert read(rows, timezone="UTC").times[0] == utc("2024-07-01 12:00")[0]


@pytest.mark.parametrize("header", ["Time CST", "time (CET/CEST)"])
def test_a_heading_that_fits_several_offsets_is_asked_about(refusal, header):
    assert "`timezone" in refusal(log("2024-07-01 12:00", "2024-07-01 13:00", header=header))


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Year,DoY,Hour", ["2024,60,23.5", "2024,60,24", "2024,61,0.1667"]),
        ("year,day of year,hour", ["2024,60,23.500", "2024,61,0.000", "2024,61,0.167"]),
        ("Year,Day,Time", ["2024,60,2330", "2024,60,2400", "2024,61,10"]),
        ("year,jday,hour,minute", ["2024,60,23,30", "2024,61,0,0", "2024,61,0,10"]),
        ("year,doy", ["2024,60.97917", "2024,61", "2024,61.00694"]),
        ("date,hour", ["2024-02-29,23.5", "2024-03-01,0", "2024-03-01,0.167"]),
        ("time", ["2024-02-29T23:30Z/PT30M", "2024-03-01T00:00Z/PT10M", "2024-03-01T00:10Z/P1D"]),
        (
            "period",
            [
                "2024-03-01T00:30+01:00/2024-03-01T01:00+01:00",
                "2024-03-01/2024-03-02",
                "2024-03-01T00:10:00.000Z/2024-03-01T00:20:00.000Z",
            ],
        ),
    ],
)
def test_days_of_the_year_decimal_hours_and_periods(read, header, cells):
    table = read(log(*cells, header=header))
    assert table.times.tolist() == utc("2024-02-29 23:30", "2024-03-01", "2024-03-01 00:10")
    assert table.locations == ["a"]


def test_iso_weeks(read):
    assert read(log("2020-W53", "2021-W01-3")).times.tolist() == utc("2020-12-28", "2021-01-06")


@pytest.mark.parametrize(
    ("header", "cells"),
    [("date,hour", ["2024-01-01,9.3", "2024-01-01,9.45"]), ("year,doy", ["2023,365", "2023,366"])],
)
def test_doubtful_hours_and_days_are_refused(refusal, header, cells):
    assert "cannot be read as a time" in refusal(log(*cells, header=header))


@pytest.mark.parametrize("year", ["%y", "%Y"])
def test_dots_with_the_month_first_are_offered_but_not_assumed(read, refusal, year):
    times = pd.date_range("2022-03-06 22:00", periods=5, freq="h")
    rows = log(*times.strftime(f"%m.%d.{year} %H:%M"))
    assert all(f"`date_format='{order}'`" in refusal(rows) for order in ("DMY", "MDY"))
    assert read(rows, date_format="MDY").times.tolist() == utc(*times)
    assert read(log("03.06.2022", "04.07.2022")).times[0] == utc("2022-06-03")[0]
    assert read(log("03.06.2022", "03.25.2022")).times[0] == utc("2022-03-06")[0]
