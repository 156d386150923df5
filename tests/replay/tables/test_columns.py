"""Which columns are sensors, and which rows belong together."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from service.values.numbers import reading_value

HOURS = pd.date_range("2024-01-01", periods=8, freq="h")
A = [4.5, 3.25, 6.0, 5.5, 4.0, 7.5, 2.0, 3.0]
B = [1.5, 0.25, 1.0, 2.5, 3.0, 0.5, 2.0, 1.0]


def wide(**columns):
    return pd.DataFrame({"time": HOURS, **columns}).to_csv(index=False)


def long(names=("a", "b"), key="sensor", **columns):
    frame = {"time": HOURS.repeat(2), key: list(names) * 8, "value": np.ravel([A, B], "F")}
    return pd.DataFrame(frame).assign(**columns)


def csv(*frames):
    return pd.concat(frames).to_csv(index=False)


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("RECORD", [0, 0, 1, 2, 3, 0, 1, 2], "a counter"),
        ("n", range(100, 108), "a counter"),
        ("a_qc", [1, 1, 3, 1, 1, 1, 9, 1], "a flag"),
        ("State of value", [40, 40, 80, 40, 40, 40, 80, 80], "a flag"),
        ("door", [0, 1, 1, 0, 0, 0, 1, 0], "a flag"),
        ("epoch", 1704067200 + 3600 * np.arange(8), "another time"),
        ("created", 1704067200 + 3600 * np.arange(8), "another time"),
        ("hour", [0, 1, 2, 3, 4, 5, 6, 7], "another time"),
        ("Battery (V)", np.linspace(3.3, 3.2, 8), "about the device"),
        ("logger id", [4711] * 8, "an id"),
        ("site", ["farm"] * 8, "text"),
        ("weather", ["sun", "sun", "fog", "sun"] * 2, "text"),
        ("spare", [None] * 8, "empty"),
    ],
)
def test_what_is_not_a_sensor_is_left_out_and_said_so(read, name, cells, reason):
    table = read(wide(a=A, b=B, **{name: cells}))
    assert table.locations == ["a", "b"]
    assert f"Ignored ({reason}): {name!r}." in table.describe()


@pytest.mark.parametrize(
    "names",
    [
        ["sensor 1", "sensor 2"],
        ["Flag Pond", "Time Square"],
        ["Battery Park", "Central Park"],
        ["NO", "SE", "CO", "ID"],
        ["Wind River", "Snow Lake", "Rain Creek", "a", "b", "c", "d"],
        ["Probe (A)", "Probe (C)", "Probe (F)"],
    ],
)
def test_places_with_misleading_names_are_sensors(read, names):
    assert read(wide(**dict.fromkeys(names, A))).locations == names


def test_a_column_called_room_may_hold_readings(read):
    assert read(wide(room=[400, 410, 400, 410] * 2, hall=A)).locations == ["room", "hall"]


def test_a_dry_gauge_is_a_sensor_and_a_named_counter_may_be(read):
    assert read(wide(a=A, dry=[0] * 8)).locations == ["a", "dry"]
    assert read(wide(a=A, n=range(8)), columns=["a", "n"]).locations == ["a", "n"]


def test_a_sensor_that_mostly_says_words_is_not_dropped(read, refusal):
    content = wide(a=A, b=["ERR"] * 6 + [1.5, 2.5])
    assert "`missing='ERR'`" in refusal(content)
    assert_array_equal(read(content, missing="ERR").values[5:, 1], [np.nan, 1.5, 2.5])


@pytest.mark.parametrize(
    ("names", "quantity"),
    [
        (["temp_dock", "temp_roof", "humidity_dock"], "temperature"),
        (["T1", "T2", "RH1"], "temperature"),
        (["dock (°C)", "roof [degC]", "cellar (°F)"], "°C"),
        (["dock_temp_C", "roof_temp_C", "cellar_temp_F"], "_C"),
    ],
)
def test_quantities_are_not_mixed_unless_chosen(read, refusal, names, quantity):
    content = wide(**dict.fromkeys(names, A))
    assert "`quantity" in refusal(content)
    assert read(content, quantity=quantity).locations == names[:2]
    assert any("mix" in note for note in read(content, columns=names).notes)


def test_columns_take_names_lists_and_patterns(read, refusal):
    content = wide(**{"T, north": A, "T, south": B, "x": A, "y": B})
    assert read(content, columns="T, north").locations == ["T, north"]
    assert read(content, columns="x,y").locations == ["x", "y"]
    assert read(content, columns=["t*", "Y"]).locations == ["T, north", "T, south", "y"]
    assert "'z' matches none" in refusal(content, columns="x,z")


def test_missing_codes(read):
    coded = wide(a=[-999, *A[1:]], b=[85, *B[1:]])
    assert_array_equal(read(coded).values[0], [np.nan, 85])
    assert_array_equal(read(coded, missing="85.0").values[0], [np.nan, np.nan])
    assert_array_equal(read(coded, missing="none").values[0], [-999, 85])
    assert read(wide(hpa=[999, 1001, 1003, 1013, 1010, 1002, 1005, 1004])).values[0, 0] == 999
    assert read(wide(pm=[999, 3, 700, 12, 80, 450, 20, 9])).values[0, 0] == 999


@pytest.mark.parametrize(
    ("frame", "names"),
    [
        (long(), ["a", "b"]),
        (long(key="variable"), ["a", "b"]),
        (long(["007", "7"], key="station_id"), ["007", "7"]),
        (long(["101", "B7"], key="room"), ["101", "B7"]),
        (long([12, 40], key="kanal"), ["12", "40"]),
        (long(["NA", "EU"], key="wo"), ["NA", "EU"]),
        (long(["1.1", "1.2"], key="sensor"), ["1.1", "1.2"]),
        (long(city="Cork", lat=[51.9, 51.8] * 8, id=range(16)), ["a", "b"]),
        (long(type=["indoor", "outdoor"] * 8), ["a", "b"]),
        (long(sensor=["a b", "c", "a\u00a0b", "c"] * 4), ["a b", "c"]),
        (long().sort_values("sensor"), ["a", "b"]),
    ],
)
def test_long_files_need_no_option(read, frame, names):
    table = read(csv(frame))
    assert table.locations == names
    assert table.values.T.tolist() == [A, B]


@pytest.mark.parametrize("label", ["_field", "type", "what", "unit"])
def test_a_long_file_of_two_quantities(read, refusal, label):
    content = csv(long(**{label: "x"}), long(**{label: "y"}, value=9.5))
    assert "`quantity='x'`" in refusal(content)
    assert "`quantity='z'`" in refusal(content, quantity="z")
    assert read(content, quantity="x").values.T.tolist() == [A, B]
    assert read(content, location_column=["sensor", label]).locations[::3] == ["a/x", "b/y"]


def test_locations_named_after_their_quantities(read, refusal):
    content = csv(
        long(["dock_temp", "roof_temp"]), long(["dock_rh", "door"], value=["50", "on"] * 8)
    )
    assert "`quantity" in refusal(content)
    assert read(content, quantity="temperature").values.T.tolist() == [A, B]


def test_several_value_columns(read, refusal):
    content = csv(long(rain=B + A).rename(columns={"value": "temp"}))
    assert "`value_column" in refusal(content)
    assert read(content, value_column="temp").values.T.tolist() == [A, B]
    assert read(content, quantity="temperature", columns="b").values.T.tolist() == [B]


def test_rows_that_nothing_tells_apart_are_not_merged(read, refusal):
    content = csv(long().drop(columns="sensor"))
    assert "`location_column" in refusal(content)
    assert read(content, resample="1h").values.T.tolist() == [B]


def test_locations_named_by_two_columns(read, refusal):
    assert read(csv(long(site="x"), long(site="y"))).locations == ["a/x", "b/x", "a/y", "b/y"]
    assert read(csv(long([51.5, 52.5], key="lat", lon=4))).locations == ["51.5/4", "52.5/4"]
    depths = csv(long(depth=0.1), long(depth=0.5, value=8.5))
    assert "`location_column=['sensor', 'depth']`" in refusal(depths)


def test_logs_side_by_side_do_not_borrow_each_others_times(read, refusal):
    assert "different times" in refusal(wide(a=A, later=HOURS.shift(3), b=B))
    assert read(wide(a=A, again=HOURS, b=B)).locations == ["a", "b"]


def test_sizes_far_apart_are_pointed_out(read):
    table = read(wide(luft=A, druck=np.add(B, 1010)))
    assert any("'druck' reads over ten times 'luft'" in note for note in table.notes)


def test_ramps_in_every_column_are_readings(read):
    assert read(wide(a=range(8), b=range(5, 13))).locations == ["a", "b"]


def test_a_label_that_only_might_name_locations_is_asked_about(read, refusal):
    content = wide(level=A, grade=list("AAAAAPPP"))
    assert "`location_column='grade'`" in refusal(content)
    assert read(content, columns="level").values.T.tolist() == [A]
    assert read(content, location_column="grade").locations == ["A", "P"]


def test_two_labels_that_could_each_name_locations_are_asked_about(refusal):
    content = csv(long(key="wo", shift=["x", "y", "y", "x"] * 4))
    assert "'wo', 'shift'" in refusal(content)


def test_devices_that_take_turns_need_no_known_heading(read):
    assert read(wide(wo=["x", "y"] * 4, level=A)).locations == ["x", "y"]


def test_an_id_of_each_row_names_no_location(read):
    rows = long(key="Lake", **{"Sample Key": [f"s{n}" for n in range(16)]})
    assert read(csv(rows, rows[:1])).values.T.tolist() == [A, B]


def test_a_second_instrument_at_one_site_of_many_is_not_overwritten(read, refusal):
    sites = [long([f"a{n}", f"b{n}"], method=1) for n in range(20)]
    content = csv(*sites, long(["a0", "c"], method=2, value=8.5))
    assert "`location_column=['sensor', 'method']`" in refusal(content)
    assert len(read(content, location_column=["sensor", "method"]).locations) == 42


def test_a_renamed_station_stays_one_and_sensors_on_own_clocks_stay_apart(read):
    renamed = long(key="station").assign(name=["Quay", "Hill"] * 4 + ["Pier", "Hill"] * 4)
    assert read(csv(renamed)).locations == ["a", "b"]
    later = long(site="y", time=HOURS.repeat(2) + pd.Timedelta("7s"))
    assert len(read(csv(long(site="x"), later)).locations) == 4


def test_a_reading_heard_by_two_gateways_is_one(read):
    assert read(csv(long(via="g1"), long(via="g2"))).values.T.tolist() == [A, B]


def test_constants_are_left_out(read):
    frame = pd.DataFrame({"time": range(12), "a": A + B[:4], "x": 600100.25, "dry": 0})
    assert read(csv(frame)).locations == ["a", "dry"]
    assert read(csv(frame), columns="a,x", missing="none").locations == ["a", "x"]


def test_numbered_channels_far_apart_are_asked_about(read, refusal):
    content = wide(field1=A, field2=np.add(B, 40))
    assert "`columns" in refusal(content)
    assert read(content, columns="field*").locations == ["field1", "field2"]
    assert read(wide(field1=A, field2=A[::-1])).locations == ["field1", "field2"]


@pytest.mark.parametrize("code", [-99999.992, -9999.9004, 999.9, -32767, 999999])
def test_a_usual_code_give_or_take_rounding_is_missing(read, code):
    assert_array_equal(read(wide(a=[code, *A[1:]], b=B)).values[0], [np.nan, B[0]])


def test_any_other_far_repeated_value_is_asked_about(read, refusal):
    content = wide(a=[-5555] * 3 + A[3:], b=B)
    assert "`missing='-5555'`" in refusal(content)
    assert np.isnan(read(content, missing="-5555").values).sum() == 3
    assert read(content, missing="none").values[0, 0] == -5555


@pytest.mark.parametrize(
    ("text", "number"), [("<15", 7.5), ("< 0.5", 0.25), ("≤4", 2), (">=24", 24), ("<-4", -4)]
)
def test_a_result_past_a_limit_counts_as_it_does_in_the_service(read, text, number):
    table = read(wide(a=[text] * 7 + [3], b=B))
    assert table.values[0, 0] == reading_value(text) == number
    assert any(note.startswith("Readings past a limit: 7.") for note in table.notes)


def test_numbered_rooms_on_their_own_clocks_are_not_taken_for_readings(read, refusal):
    content = csv(pd.DataFrame({"time": range(32), "room": [101, 102] * 16, "level": A * 4}))
    assert "`location_column='room'`" in refusal(content)
    assert read(content, location_column="room").locations == ["101", "102"]


def test_weekdays_name_no_locations_and_a_clean_well_is_one(read):
    days = pd.date_range("2024-01-01", periods=16)
    frame = pd.DataFrame({"time": days, "weekday": days.day_name(), "a": A + B, "b": "<0.5"})
    assert read(csv(frame)).locations == ["a", "b"]


@pytest.mark.parametrize(
    "names", [("speed", "direction"), ("WS", "WD"), ("wind", "dir"), ("Stage", "Discharge")]
)
def test_quantities_with_no_units_are_not_locations(refusal, names):
    assert "it mixes" in refusal(wide(**dict(zip(names, (A, B), strict=True))))


def test_a_code_under_an_unknown_name_is_pointed_out(read):
    notes = read(wide(level=A, kwaliteit=[10, 10, 20, 10, 10, 20, 20, 10])).notes
    assert any(note.startswith("'kwaliteit' holds a few whole numbers") for note in notes)


@pytest.mark.parametrize("names", [("Roof", "Roof."), ("W 17", "w-17")])
def test_names_that_may_be_one_are_pointed_out(read, names):
    table = read(csv(long(names)))
    assert table.locations == list(names)
    assert any("{!r}, {!r}".format(*names) in note for note in table.notes)
    assert not any("Kept apart" in note for note in read(csv(long(["1.1", "11"]))).notes)


@pytest.mark.parametrize("scale", [1, 100])
def test_the_suggested_value_column_holds_readings(refusal, scale):
    rows = long(instrument=[4711, 4712] * 8, count=np.ravel([A, B], "F") * scale)
    assert "`value_column='count'`" in refusal(csv(rows.drop(columns="value")))
