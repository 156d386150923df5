"""Several quantities, readings at their own times, and DataFrames."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from replay.datasets import load, load_quantities, load_record
from replay.tables import DataError, ReadOptions

NAN = np.nan
HOURS = pd.date_range("2024-01-01", periods=3, freq="h", tz="UTC")
SECONDS = [time.timestamp() for time in HOURS]
LONG = pd.DataFrame(
    {
        "time": HOURS.repeat(2),
        "site": ["a", "b"] * 3,
        "temp (°C)": [1.5, 2.5, NAN, NAN, 5.5, 6.5],
        "rh": [50.5, NAN, 60.5, NAN, 70.5, NAN],
    }
)
BOTH = ReadOptions(value_column=["temp (°C)", "rh"])
TEMP = [[1.5, 2.5], [NAN, NAN], [5.5, 6.5]]
RH = [[50.5, NAN], [60.5, NAN], [70.5, NAN]]


def assert_both(tables):
    for table, values in zip(tables.values(), (TEMP, RH), strict=True):
        assert (table.locations, table.times.tolist()) == (["a", "b"], SECONDS)
        assert_array_equal(table.values, values)


def test_a_table_for_each_value_column():
    tables = load_quantities(LONG, BOTH)
    assert_both(tables)
    assert {name: table.unit for name, table in tables.items()} == {"temp (°C)": "°C", "rh": None}
    with pytest.raises(DataError, match="only once"):
        load(LONG, BOTH)


def test_a_table_for_each_label():
    rows = LONG.melt(["time", "site"], var_name="field").dropna()
    assert_both(load_quantities(rows, ReadOptions(quantity=["temp (°C)", "rh"])))


def test_a_record_has_a_row_for_each_reading():
    record = load_record(LONG[::-1], BOTH)
    rows = LONG.melt(["time", "site"]).dropna()
    rows = rows.sort_values(["time", "site"], ascending=[True, False], kind="stable")
    assert list(record.columns) == ["time", "location", "quantity", "value"]
    assert record.to_numpy().tolist() == rows.to_numpy().tolist()


def test_a_record_keeps_every_irregular_time():
    seconds = 1_700_000_000 + np.cumsum(np.random.default_rng(0).integers(1, 9000, 414))
    rows = pd.DataFrame({"time": seconds, "site": list("abc") * 138, "value": np.arange(414) / 4})
    record = load_record(rows)
    assert [time.timestamp() for time in record["time"]] == seconds.tolist()
    assert_array_equal(record["value"], rows["value"])
    days = load_record(rows, ReadOptions(resample="1d"))["time"]
    assert days.equals(days.dt.normalize())


WIDE = pd.DataFrame({"a": [0.1 + 0.2, NAN, 3], 7: [1e-9, 2.5, -999]}, index=HOURS)


@pytest.mark.parametrize(
    "frame",
    [
        WIDE,
        WIDE.tz_convert("Asia/Kolkata"),
        WIDE.tz_localize(None).to_period("h"),
        WIDE.reset_index(names="when").set_axis([5, 3, 9]),
        WIDE.convert_dtypes(),
        WIDE.astype(object).fillna("n/a"),
        WIDE.rename_axis(index="time", columns="site").stack().to_frame("level"),
    ],
)
def test_a_dataframe_follows_the_rules_of_a_file(frame):
    table = load(frame)
    assert (table.locations, table.times.tolist()) == (["a", "7"], SECONDS)
    assert_array_equal(table.values, [[0.1 + 0.2, 1e-9], [NAN, 2.5], [3, NAN]])


@pytest.mark.parametrize(
    ("names", "asked"),
    [
        (["temp_a", "temp_b", "rh_a"], ["temperature", "humidity"]),
        (["a Temp (°C)", "b Temp (°C)", "a RH (%)"], ["temp", "rh"]),
        (["a.flow", "b.flow", "a.stage"], ["flow", "stage"]),
    ],
)
def test_quantities_in_the_names_meet_at_their_locations(names, asked):
    wide = pd.DataFrame(np.c_[TEMP, RH][:, :3], HOURS, names)
    assert_both(load_quantities(wide, ReadOptions(quantity=asked)))
    long = wide.rename_axis(index="time", columns="entity_id").stack().to_frame("state")
    assert_both(load_quantities(long, ReadOptions(quantity=asked)))


@pytest.mark.parametrize(
    ("given", "kinds"),
    [("angle", ["angle", "level"]), (["total", "total"], ["total", "total"])],
)
def test_kinds_go_to_the_quantities_in_order(given, kinds):
    tables = load_quantities(LONG, ReadOptions(value_column=BOTH.value_column, kind=given))
    assert [table.kind for table in tables.values()] == kinds


@pytest.mark.parametrize("given", ["degrees", ["level", "angle"]])
def test_a_kind_that_cannot_be_used(given):
    with pytest.raises(DataError, match="`kind` takes level, angle or total"):
        load(WIDE, ReadOptions(kind=given))
