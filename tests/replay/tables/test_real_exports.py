"""Files as loggers, databases and archives wrote them."""

import numpy as np
import pandas as pd
import pytest

from replay.tables import DataError, ReadOptions, read_table
from replay.tables.table import spell_time


@pytest.fixture
def export(shared_data):
    def read_export(prefix, **options):
        (path,) = (shared_data / "exports").glob(f"{prefix}*")
        return read_table(path, ReadOptions(**options))

    return read_export


def test_hoboware(export):
    table = export("hoboware")
    assert (table.values.shape, table.step_seconds, table.unit) == ((2635, 4), 1800, "°C")
    assert (spell_time(table.times[0]), table.values[0, 0]) == ("2024-07-20 21:00:00", 11.589)


def test_campbell(export):
    with pytest.raises(DataError, match=r"mixes units.*--columns"):
        export("campbell")
    table = export("campbell", columns="AirTF_Avg")
    assert (table.values.shape, table.values[0, 0], table.unit) == ((2824, 1), 10.78, "°F")


def test_grafana(export):
    table = export("grafana")
    assert (table.values.shape, table.values[1, 0]) == ((301, 4), 49.3125)
    assert spell_time(table.times[0]) == "2020-05-04 13:29:37"


def test_influxdb(export):
    with pytest.raises(DataError, match=r"'_field'.*--quantity"):
        export("influxdb")
    table = export("influxdb", quantity="co2_ppm")
    assert (table.locations, table.values[0, 0]) == (["indoor", "outdoor"], 2.185)
    assert (~np.isnan(table.values)).sum(axis=0).tolist() == [21, 68]


def test_noaa(export):
    with pytest.raises(DataError, match=r"'PRCP'.*--value-column"):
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
    table = read_table(shared_data / f"{name}.csv")
    frame = pd.read_csv(shared_data / f"{name}.csv", index_col=0)
    assert (table.locations, table.notes) == (list(frame.columns), [])
    np.testing.assert_array_equal(table.values, frame.to_numpy())
