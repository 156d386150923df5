import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from replay.fill import fill
from scheduler import Network


@pytest.fixture
def truth():
    """Four probes that share most of their weather."""
    rng = np.random.default_rng(0)
    values = rng.normal(0, 2, (200, 1)) + rng.normal(0, 0.1, (200, 4)) + [10, 20, 30, 40]
    times = pd.date_range("2024-01-01", periods=200, freq="h", tz="UTC", name="time", unit="us")
    return pd.DataFrame(values, times, list("abcd"))


@pytest.fixture
def gappy(truth):
    return truth.mask(np.random.default_rng(1).random(truth.shape) < 0.15)


def test_gaps_are_filled_from_the_other_locations(truth, gappy):
    filled = fill(gappy, intervals=True, marks=True)
    assert list(filled.columns[:5]) == ["a", "a low", "a high", "a measured", "b"]
    estimate, low, high, measured = (filled.iloc[:, part::4].to_numpy() for part in range(4))
    assert_array_equal(measured, gappy.notna())
    errors = (estimate - truth.to_numpy())[~measured]
    assert np.median(np.abs(errors)) < 0.3  # a neighbour in time is off by about 2
    assert np.mean(((low <= truth) & (truth <= high)).to_numpy()[~measured]) > 0.75


def test_estimates_are_the_networks_own(walks):
    table = walks(missing=0.2)
    network = Network(table.locations, step_seconds=60)
    steps, places = np.nonzero(~np.isnan(table.values))
    names = [table.locations[place] for place in places]
    network.observe_many(names, table.values[steps, places].tolist(), table.times[steps].tolist())
    series, gaps = network.series(table.times[0], table.times[-1], 60), np.isnan(table.values)
    assert_allclose(
        ((fill(table).to_numpy() - series.estimate) / series.sd.clip(1e-9))[gaps], 0, atol=0.01
    )


def test_measured_cells_come_back_exactly_even_a_spike(cli, gappy, tmp_path):
    gappy.iloc[100] = [5000.125, 0.1 + 0.2, 12, 1e-7]
    gappy.to_csv(tmp_path / "in.csv")
    assert cli("fill", "in.csv", "--out", "out.csv").code == 0
    out = pd.read_csv(tmp_path / "out.csv", index_col="time", dtype=str).map(float)
    assert (out.index[1], out.notna().all(axis=None)) == ("2024-01-01T01:00:00Z", True)
    assert_array_equal(out.where(gappy.notna().to_numpy()), gappy)


@pytest.mark.slow
def test_gauges_that_start_years_late_are_filled(shared_data):
    assert fill(shared_data / "thurston_wa_rain.csv").notna().all(axis=None)


def test_absent_rows_are_gaps_but_a_pause_between_campaigns_is_not(truth):
    assert fill(truth.drop(truth.index[50:53])).index.equals(truth.index)
    later = truth.set_axis(truth.index + pd.Timedelta(days=300))
    assert len(fill(pd.concat([truth, later]))) == 400


def test_irregular_times_stay_as_they_are(walks):
    table = walks(missing=0.1)
    times = table.times[0] + np.random.default_rng(0).integers(20, 200, 120).cumsum() + 0.25
    filled = fill(replace(table, times=times))
    assert [time.timestamp() for time in filled.index] == times.tolist()
    assert filled.notna().all(axis=None)


def test_several_quantities(cli, gappy, tmp_path):
    rows = gappy.rename_axis(columns="site").stack().to_frame("temp")
    rows["rh"] = (100 - rows["temp"]).where(rows.index.get_level_values("site") != "d")
    rows.to_csv(tmp_path / "in.csv")
    cli("fill", "in.csv", "--value-column", "temp", "--value-column", "rh", "--out", "out.csv")
    out = pd.read_csv(tmp_path / "out.csv", index_col="time")
    assert list(out.columns) == ["a temp", "b temp", "c temp", "d temp", "a rh", "b rh", "c rh"]
    assert (out["a temp"] + out["a rh"] - 100).abs().median() < 0.1
    assert out.notna().all(axis=None)


def test_names_stay_text_in_a_spreadsheet(cli, as_csv, walks, tmp_path):
    names = ["=1+1", "@sum", 'a,"b"', "Küche", "-x", "b"]
    cli("fill", as_csv(walks(names=names, steps=20)), "--out", "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        assert next(csv.reader(file)) == ["time", "'=1+1", "'@sum", 'a,"b"', "Küche", "'-x", "b"]


def test_a_location_with_no_reading_keeps_its_column(walks):
    table = walks(steps=30)
    table.values[:, 1] = np.nan
    filled = fill(table)
    assert list(filled.columns) == list(table.locations)
    assert filled.isna().any().tolist() == [place == 1 for place in range(len(table.locations))]


def test_no_estimate_is_below_the_lowest(gappy):
    gaps = gappy["a"].isna()
    free, floored = (fill(gappy, intervals=True, lowest=it)["a low"][gaps] for it in (None, 10))
    assert free.min() < 10 <= floored.min()


def test_the_data_is_never_overwritten(cli, as_csv, walks):
    path = as_csv(walks(steps=20))
    before = path.read_bytes()
    assert cli("fill", path, "--out", path).code == 1
    assert path.read_bytes() == before


def test_no_estimate_is_above_the_highest(cli, gappy, tmp_path):
    gappy.to_csv(tmp_path / "in.csv")
    cli("fill", "in.csv", "--out", "out.csv", "--highest", 40, "--intervals")
    out = pd.read_csv(tmp_path / "out.csv", index_col="time")
    gaps = gappy["d"].isna().to_numpy()
    assert out["d high"][gaps].max() == 40 < out["d"][~gaps].max()
    refused = cli("fill", "in.csv", "--out", "out.csv", "--lowest", 2, "--highest", 1)
    assert (refused.code, "--lowest the smaller" in refused.err) == (1, True)


def measured_cells(filled):
    """The cells of `fill(marks=True)` that are marked as measured, by time and location."""
    values, marks = filled.iloc[:, ::2], filled.iloc[:, 1::2].to_numpy()
    return values.where(marks).stack().dropna().to_dict()


def test_samples_keep_their_own_dates(shared_data):
    rows = pd.read_csv(shared_data / "fraser_water_quality.csv")
    rows = rows[["time", "location", "phosphorus_total"]].dropna()
    samples = rows.assign(time=pd.to_datetime(rows["time"], utc=True))
    expected = samples.set_index(["time", "location"])["phosphorus_total"].to_dict()
    filled = fill(rows, marks=True)
    assert measured_cells(filled) == expected
    assert filled.notna().all(axis=None)


@pytest.fixture
def own_clocks():
    """Three devices that report every ten minutes, and one report in between."""
    rows = [
        (600 * turn + 40 * n, name, turn + n / 4)
        for turn in range(30)
        for n, name in enumerate("abc")
    ]
    frame = pd.DataFrame([*rows, (2900, "a", 7.125)], columns=["time", "sensor", "value"])
    return frame.assign(time=1_700_000_000 + frame["time"])


def test_devices_are_put_on_steps_and_lose_no_reading(own_clocks, caplog):
    filled = fill(own_clocks, marks=True)
    assert len(filled) == 31
    assert sorted(measured_cells(filled).values()) == sorted(own_clocks["value"])
    assert "Moved: 60 readings to the times of their steps, by up to 80s" in caplog.text


def test_resampling_says_how_many_readings_it_leaves_out(cli, own_clocks, tmp_path):
    own_clocks.to_csv(tmp_path / "in.csv", index=False)
    said = cli("fill", "in.csv", "--resample", "1h", "--marks", "--out", "out.csv").err
    kept = len(measured_cells(pd.read_csv(tmp_path / "out.csv", index_col="time")))
    assert f"Left out: {len(own_clocks) - kept} readings" in said


@pytest.mark.parametrize("every", ["MS", "ME", "QS", "YE"])
def test_absent_months_fall_on_the_calendar(truth, every):
    months = truth[:40].set_axis(pd.date_range("1980-01-01", periods=40, freq=every, tz="UTC"))
    filled = fill(months.drop(months.index[[1, 5, 13, 14]]))
    assert list(filled.index) == list(months.index)


def test_added_rows_are_counted_and_count_as_missing(cli, truth, tmp_path):
    truth.iloc[[*range(0, 100, 10), *range(100, 200)]].to_csv(tmp_path / "in.csv")
    said = cli("fill", "in.csv", "--out", "out.csv").err
    assert "Added: 90 rows to the data's 110" in said
    assert "Missing: 45.0%" in said


def test_empty_and_listed_locations_get_columns(cli, gappy, tmp_path):
    gappy.assign(b=np.nan, remarks=None).to_csv(tmp_path / "in.csv")
    (tmp_path / "sites.csv").write_text("location,lat,lon\na,1,2\nshed,,\n")
    said = cli("fill", "in.csv", "--locations", "sites.csv", "--out", "out.csv").err
    out = pd.read_csv(tmp_path / "out.csv", index_col="time")
    assert list(out.columns) == ["a", "b", "c", "d", "shed"]
    assert list(out.columns[out.isna().all()]) == ["b", "shed"]
    assert "Left blank, since they have no reading: 'b', 'shed'" in said
    assert cli("fill", "in.csv", "--locations", "sites.csv", "--out", "sites.csv").code == 1


@pytest.fixture
def slope():
    """Long rows of a grid of nine sensors, on a field that warms to the east."""
    weather = np.random.default_rng(0).normal(0, 1, 60).cumsum()
    return pd.DataFrame(
        {
            "time": 1_700_000_000 + 3600 * hour,
            "location": f"s{north}{east}",
            "lat": 50 + north / 100,
            "lon": east / 100,
            "temp": round(weather[hour] + 2 * east, 2),
        }
        for hour in range(60)
        for north in range(3)
        for east in range(3)
    )


@pytest.mark.parametrize("given", ["in the long file", "in degrees", "on a floor plan"])
def test_a_place_with_no_sensor_is_estimated_from_those_around_it(cli, slope, tmp_path, given):
    hidden = slope["location"] == "s12"
    readings, options = slope.assign(temp=slope["temp"].mask(hidden)), []
    if given != "in the long file":
        readings, options = slope[~hidden].drop(columns=["lat", "lon"]), ["--locations", "at.csv"]
        sites = slope[["location", "lat", "lon"]].drop_duplicates()
        if given == "on a floor plan":
            sites = sites[["location"]].assign(x=9000 * sites["lon"], y=9000 * (sites["lat"] - 50))
        sites.to_csv(tmp_path / "at.csv", index=False)
    readings.to_csv(tmp_path / "in.csv", index=False)
    said = cli("fill", "in.csv", *options, "--intervals", "--marks", "--out", "out.csv").err

    out, truth = pd.read_csv(tmp_path / "out.csv"), slope["temp"][hidden].to_numpy()
    # The mean of the other sensors is 2.25 too low.
    assert np.abs(out["s12"] - truth).max() < 1
    assert (out["s12 low"] < out["s12 high"]).all()
    assert not out["s12 measured"].any()
    assert "from their positions, since they have no reading: 's12'" in said


def test_a_visit_with_no_result_is_filled_on_its_own_date():
    days = pd.to_datetime(1_700_006_400 + 86_400 * np.array([0, 9, 20, 29, 42, 51]), unit="s")
    visits = pd.DataFrame({"date": days, "site": "a", "iron": [1.5, 2.5, np.nan, 3.5, 2.5, 1.5]})
    filled = fill(visits)
    assert list(filled.index.tz_localize(None)) == list(days)
    assert filled.notna().all(axis=None)


def test_directions_are_recognised_and_filled_across_north(cli, shared_data, tmp_path):
    source = shared_data / "awkward" / "wind_north.csv"
    assert "Recognised as an angle" in cli("fill", source, "--out", "out.csv").err
    filled = pd.read_csv(tmp_path / "out.csv", index_col="time").to_numpy()
    assert ((filled >= 0) & (filled < 360) & ((filled < 40) | (filled > 320))).all()
    assert "Recognised" not in cli("fill", source, "--kind", "level", "--out", "out.csv").err


def test_a_filled_total_never_falls(cli, gappy, truth, tmp_path):
    totals = (truth.abs().cumsum().round(3) + 1000).where(gappy.notna())
    totals.to_csv(tmp_path / "in.csv")
    assert "Recognised as a meter's total" in cli("fill", "in.csv", "--out", "out.csv").err
    assert (pd.read_csv(tmp_path / "out.csv", index_col="time").diff()[1:] >= 0).all(axis=None)
