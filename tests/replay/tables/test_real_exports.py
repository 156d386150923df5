"""Files as loggers, databases and archives wrote them."""

import numpy as np
import pandas as pd
import pytest

from replay.datasets import load
from replay.tables import DataError, ReadOptions
from replay.wording import spell_time


@pytest.fixture
def export(shared_data):
    def read_export(prefix, **options):
        (path,) = (shared_data / "exports").glob(f"{prefix}*")
        return load(path, ReadOptions(**options))

    return read_export


def test_hoboware(export):
    table = export("hoboware")
    assert (table.values.shape, table.step_seconds, table.unit) == ((2635, 4), 1800, "°C")
    assert (spell_time(table.times[0]), table.values[0, 0]) == ("2024-07-20 21:00:00", 11.589)


def test_campbell(export):
    with pytest.raises(DataError, match=r"mixes units.*`columns"):
        export("campbell")
    table = export("campbell", columns="AirTF_Avg")
    assert (table.values.shape, table.values[0, 0], table.unit) == ((2824, 1), 10.78, "°F")


def test_grafana(export):
    table = export("grafana")
    assert (table.values.shape, table.values[1, 0]) == ((301, 4), 49.3125)
    assert spell_time(table.times[0]) == "2020-05-04 13:29:37"


def test_influxdb(export):
    with pytest.raises(DataError, match=r"'_field'.*`quantity"):
        export("influxdb")
    table = export("influxdb", quantity="co2_ppm")
    assert (table.locations, table.values[0, 0]) == (["indoor", "outdoor"], 2.185)
    assert (~np.isnan(table.values)).sum(axis=0).tolist() == [21, 68]


def test_noaa(export):
    with pytest.raises(DataError, match=r"'PRCP'.*`value_column"):
        export("noaa")
    table = export("noaa", value_column="PRCP")
    assert (len(table.locations), np.count_nonzero(~np.isnan(table.values))) == (4, 4233)
    np.testing.assert_array_equal(table.values[:3, 0], [0, np.nan, 0.35])


@pytest.mark.parametrize("missing", [(), ("-200",)])
def test_uci(export, missing):
    with pytest.raises(DataError, match="mixes quantities"):
        export("uci", missing=missing)
    table = export("uci", columns="CO(GT)", missing=missing)
    assert (len(table.times), table.values[0, 0], np.nanmin(table.values)) == (3516, 2.6, 0.1)
    assert spell_time(table.times[0]) == "2004-03-10 18:00:00"


@pytest.mark.parametrize(
    "name",
    ["beijing_pm25", "era5_uk_t2m", "intel_lab_temperature_preprocessed", "thurston_wa_rain"],
)
def test_clean_tables_are_read_untouched(shared_data, name):
    table = load(shared_data / f"{name}.csv")
    frame = pd.read_csv(shared_data / f"{name}.csv", index_col=0)
    assert (table.locations, table.notes) == (list(frame.columns), [])
    np.testing.assert_array_equal(table.values, frame.to_numpy())


@pytest.mark.parametrize(
    ("name", "options", "shape", "largest"),
    [
        ("rdb_one_site.txt", {}, (40, 1), 260),
        ("rdb_three_sites.txt", {}, (40, 3), 862),
        ("row_id_beats_beach_name.csv", {"value_column": "Water Temperature"}, (36, 3), 20.2),
        ("minute_column_mm.txt", {}, (60, 3), 17.2),
        (
            "epa_one_site_two_methods.csv",
            {"value_column": "Daily Mean PM2.5 Concentration"},
            (32, 4),
            22.8,
        ),
        ("hours_across.csv", {}, (720, 1), 28.2),
        ("ha_energy_times_across.csv", {}, (48, 3), 1.01),
        ("near_code_99999.csv", {}, (40, 3), 0.373),
        ("clock_1970_2036.csv", {}, (46, 3), 17.1),
        ("one_gauge_many_constants.csv", {}, (40, 1), 79),
        ("ha_history_on_change.csv", {"hold": True}, (49, 3), 20.2),
        ("knmi_daily.txt", {}, (40, 3), 121),
        ("one_file_per_sensor", {}, (40, 3), 17.3),
        ("one_csv.zip", {}, (60, 4), 20.67),
        ("readings.jsonl", {}, (36, 3), 17.2),
        ("two_tables.csv", {"columns": "Head (cm)"}, (6, 1), 712),
        ("quality_code_column.csv", {}, (7, 1), 0.45),
        ("year_doy_decimal_hour.txt", {}, (6, 1), 3.1),
    ],
)
def test_awkward_shapes(shared_data, name, options, shape, largest):
    table = load(shared_data / "awkward" / name, ReadOptions(**options))
    assert (table.values.shape, np.nanmax(np.abs(table.values))) == (shape, largest)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("thingspeak_mixed_fields.csv", "`columns"),
        ("twelve_hour_no_ampm.csv", "no AM or PM"),
        ("two_tables.csv", "mixes quantities"),
        ("dotted_month_first.csv", "`date_format='MDY'`"),
    ],
)
def test_awkward_shapes_that_are_asked_about(shared_data, name, words):
    with pytest.raises(DataError, match=words):
        load(shared_data / "awkward" / name)
