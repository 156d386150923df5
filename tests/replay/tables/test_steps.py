import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

START = 1_700_000_040  # on the minute


def long(readings):
    return ["time,sensor,value", *(f"{START + t},{name},{value}" for t, name, value in readings)]


def test_a_step_takes_the_last_reading_up_to_its_time(read):
    readings = [(0, "a", 1), (10, "a", 2), (50, "a", 3), (55, "a", ""), (61, "b", 4), (300, "b", 5)]
    table = read(long(readings), resample="1min")
    assert (table.times - START).tolist() == [0, 60, 120, 300]
    assert_array_equal(table.values.T, [[1, 3, np.nan, np.nan], [np.nan, np.nan, 4, 5]])
    assert table.step_seconds == 60


@pytest.mark.parametrize("resample", [None, "7s", "5min"])
def test_no_value_is_invented_or_seen_early(read, resample):
    rng = np.random.default_rng(0)
    # Each value is its own time, so it shows where it came from.
    seconds = rng.permutation(20_000)[:900] + 0.5
    table = read(long((t, "abc"[n % 3], t) for n, t in enumerate(seconds)), resample=resample)
    lag = table.times[:, None] - START - table.values
    kept = ~np.isnan(lag)
    assert ((lag[kept] >= 0) & (lag[kept] < table.step_seconds)).all()
    for column, name in enumerate(table.locations):
        assert np.isin(table.values[kept[:, column], column], seconds["abc".index(name) :: 3]).all()


@pytest.mark.parametrize("offsets", [[0, 0, 0], [0, 1], [0, 200, 400], range(0, 80, 2)])
def test_devices_on_their_own_clocks_lose_no_reading(read, offsets):
    rng = np.random.default_rng(1)
    readings = [
        (600 * turn + offset + rng.integers(-3, 4), f"s{n}", turn + 0.5)
        for turn in range(50)
        for n, offset in enumerate(offsets)
    ]
    table = read(long(readings))
    assert table.step_seconds == 600
    assert np.count_nonzero(~np.isnan(table.values)) == len(readings)
    assert len(table.times) <= 51


def test_sparse_days_keep_their_calendar(read):
    rng = np.random.default_rng(2)
    readings = [
        (86400 * d, f"s{n}", 1.5) for d in range(300) for n in range(9) if rng.random() < 0.2
    ]
    table = read(long(readings))
    assert table.step_seconds == 86400
    assert np.count_nonzero(~np.isnan(table.values)) == len(readings)


def test_times_from_an_unset_or_wrapped_clock_are_left_out_and_named(read):
    good = [(t, "a", 2.5) for t in range(20)]
    table = read(long([*good[:7], (7 - START, "a", 1), *good[7:], (2_085_978_496 - START, "a", 1)]))
    assert (table.times - START).tolist() == list(range(20))
    assert "'1970-01-01 00:00:07', '2036-02-07 06:28:16'" in " ".join(table.notes)


def test_an_earlier_campaign_is_kept_and_its_gap_reported(read):
    earlier = [(86_400 * (40 * n - 7000), "a", 1) for n in range(3)]
    table = read(long([*earlier, *((t, "a", 2.5) for t in range(60))]))
    assert len(table.times) == 63
    assert any(note.startswith("Gaps with no rows: 3,") for note in table.notes)


def test_values_logged_on_change_can_be_held(read):
    changes = [(0, "a", 1), (0, "b", 5), (70, "a", 2), (170, "b", "unavailable"), (290, "b", 6)]
    later = [(t, "a", t) for t in (333, 410, 455, 570)]
    assert any("pass `hold=True`" in note for note in read(long([*changes, *later])).notes)
    table = read(long(changes), hold=True, resample="1min")
    assert (table.times - START).tolist() == [0, 60, 120, 180, 240, 300]
    assert_array_equal(table.values.T, [[1, 1, 2, 2, 2, 2], [5, 5, 5, np.nan, np.nan, 6]])


def test_of_two_values_for_one_time_the_later_row_wins(read):
    table = read(long([(0, "a", 1), (0, "b", 2), (0, "a", 3), (0, "a", ""), (9, "a", 4)]))
    assert table.values[0].tolist() == [3, 2]
    assert any("the last in the file is kept" in note for note in table.notes)


def test_a_table_that_would_explode_is_refused(refusal):
    rows = np.arange(30_000)
    frame = pd.DataFrame({"time": START + rows, "sensor": rows % 5000, "value": 0.5})
    message = refusal(frame.to_csv(index=False), resample="1s")
    assert "30,000 steps by 5,000 locations" in message


@pytest.mark.parametrize("step", ["0s", "-1h", "1M", "often", "9999999999d"])
def test_a_bad_step(refusal, step):
    assert "`resample" in refusal(long([(0, "a", 1), (9, "a", 2)]), resample=step)


def test_describe_and_head(read):
    table = read(
        [
            "time,a (mm),b (mm)",
            *(f"2024-01-0{d}T00:00Z,{d}.5," for d in "123"),
            "2024-01-04T00:00Z,0,9",
        ]
    )
    assert table.describe() == [
        "Locations: 2 ('a (mm)', 'b (mm)')",
        "Steps: 4, every 1d",
        "Span: 2024-01-01 00:00:00 to 2024-01-04 00:00:00 UTC",
        "Values: 0 to 9 mm",
        "Missing: 37.5%",
    ]
    assert table.head(2).describe()[1:4:2] == ["Steps: 2, every 1d", "Values: 1.5 to 2.5 mm"]


def test_notes_count_the_readings_that_steps_move_and_leave_out(read):
    readings = [(0, "a", 1), (10, "a", 2), (50, "a", 3), (55, "a", ""), (61, "b", 4), (300, "b", 5)]
    notes = " ".join(read(long(readings), resample="1min").notes)
    assert "Moved: 2 readings to the times of their steps, by up to 59s." in notes
    assert "Left out: 1 readings" in notes


def dated(dates, names="a"):
    rows = (f"{date:%Y-%m-%d},{name},{n}.5" for n, date in enumerate(dates) for name in names)
    return ["time,sensor,value", *rows]


def days_of(table, zone="UTC"):
    return list(pd.to_datetime(table.times, unit="s", utc=True).tz_convert(zone).strftime("%F %H"))


@pytest.mark.parametrize(
    ("every", "step"),
    [("MS", "1mo"), ("ME", "1mo"), ("QS", "3mo"), ("YS", "1y"), ("28D", "28d"), ("30D", "30d")],
)
def test_months_are_told_from_fixed_lengths(read, every, step):
    table = read(dated(pd.date_range("1990-01-01", periods=30, freq=every)))
    assert table.describe()[1] == f"Steps: 30, every {step}"


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Auckland", "America/Denver"])
@pytest.mark.parametrize("step", ["1mo", "1 month", "P1M"])
def test_a_month_takes_its_own_last_reading(read, step, zone):
    days = pd.to_datetime(["2024-01-01", "2024-01-31", "2024-02-01", "2024-04-30"])
    table = read(dated(days), resample=step, timezone=zone)
    assert days_of(table, zone) == ["2024-01-01 00", "2024-02-01 00", "2024-04-01 00"]
    assert table.values[:, 0].tolist() == [1.5, 2.5, 3.5]
    held = read(dated(days), resample=step, timezone=zone, hold=True)
    assert (days_of(held, zone)[2], held.values[2, 0]) == ("2024-03-01 00", 2.5)


def test_monthly_visits_on_each_sites_own_days_are_a_step_a_month(read):
    rng = np.random.default_rng(0)
    months = pd.date_range("2010-01-01", periods=120, freq="MS")
    rows = [
        f"{month + pd.Timedelta(days=rng.integers(28)):%F},{site},{n}.5"
        for n, month in enumerate(months)
        for site in "abcdef"
    ]
    table = read(["time,site,value", *rows])
    assert days_of(table) == list(months.strftime("%F %H"))
    assert (np.arange(120) + 0.5 == table.values.T).all()


def test_visits_every_four_weeks_are_not_put_on_months(read):
    table = read(long((86_400 * (28 * n + d), f"s{d}", 1.5) for n in range(60) for d in range(5)))
    assert (table.step_seconds, np.isnan(table.values).any()) == (28 * 86_400, False)


@pytest.mark.parametrize(("step", "seconds"), [("PT15M", 900), ("PT1H", 3600), ("P1D", 86_400)])
def test_a_step_as_iso_8601_writes_it(read, step, seconds):
    assert read(long([(0, "a", 1), (10**6, "a", 2)]), resample=step).step_seconds == seconds
