import gzip
import hashlib
import subprocess
import sys

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from replay.datasets import DATASETS, load, load_record
from replay.tables import DataError, ReadOptions
from replay.wording import spell_time

INTEL = """\
2004-03-31 03:38:15.757551 2 1 122.153 -3.91901 11.04 2.03397
2004-02-28 00:59:16.02785 3 1 19.5 37.1 45.0 2.7
2004-02-28 00:59:46 4 1 19.25 38.4
2004-02-28 00:59:20.1 3 54 18.5 38.8 45.0 2.7\x20
2004-02-28 00:59:50.25 4 54
2004-02-28 01:00:20.5 5 54 18.75 38.8 45.0 2.7
2004-02-28 00:59:21.1 3 65407 21.5 38.8 45.0 2.7
"""


def test_intel_lab(tmp_path):
    path = tmp_path / "data.txt.gz"
    path.write_bytes(gzip.compress(INTEL.encode()))
    table = load("intel-lab", copy=path)
    assert (table.locations, table.k, table.unit) == (["mote01", "mote54"], 6, "°C")
    assert (spell_time(table.times[0]), table.step_seconds) == ("2004-02-28 00:59:30", 30)
    assert_array_equal(table.values.T, [[19.5, 19.25, np.nan], [18.5, np.nan, 18.75]])
    one = load("intel-lab", ReadOptions(columns="mote54", resample="1min"), path)
    assert one.values.tolist() == [[18.5], [18.75]]


def test_an_empty_intel_temperature_is_not_taken_from_the_voltage(tmp_path):
    (tmp_path / "data.txt").write_text(INTEL + "2004-02-28 01:00:21.5 5 1    2.69\n")
    record = load_record("intel-lab", copy=tmp_path / "data.txt")
    assert record["value"].tolist() == [19.5, 18.5, 19.25, 18.75]
    assert record["time"][0].timestamp() % 60 == pytest.approx(16.02785)


def test_washington_rain(tmp_path):
    with netCDF4.Dataset(tmp_path / "rain.nc", "w", format="NETCDF3_CLASSIC") as file:
        for name, axis in {"lat": [47.5], "lon": [235.5, 236.0], "time": [0, 1, 2]}.items():
            file.createDimension(name, len(axis))
            file.createVariable(name, "f4", name)[:] = axis
        file["time"].units = "days    since 1949- 1- 1  0: 0: 0"
        data = file.createVariable("data", "i2", ("time", "lat", "lon"))
        data[:] = [[[32767, 125]], [[32767, 0]], [[32767, 32767]]]
        data.setncatts({"scale_factor": np.float32(0.1), "missing_value": np.int16(32767)})
    table = load("washington-rain", copy=tmp_path / "rain.nc")
    assert (table.locations, table.k, table.unit) == (["47.5N 124W"], 2, "mm/day")
    assert (spell_time(table.times[0]), table.step_seconds) == ("1949-01-01 00:00:00", 86400)
    assert_allclose(table.values[:, 0], [12.5, 0, np.nan])


def test_era_from_the_cache_with_final_and_provisional_layers(cache):
    with pytest.raises(DataError, match=r"Copernicus account.*`copy`"):
        load("era")
    kelvin = np.reshape([273.15, np.nan, np.nan, 283.15], (2, 2, 1, 1))
    times = pd.date_range("2024-01-01", periods=2)
    coords = {"valid_time": times, "expver": [1, 5], "latitude": [50.0], "longitude": [1.0]}
    cache.mkdir()
    xr.Dataset({"t2m": (list(coords), kelvin, {"units": "K"})}, coords).to_netcdf(cache / "era.nc")
    table = load("era")
    assert (table.locations, table.unit) == (["50N 1E"], "°C")
    assert_allclose(table.values[:, 0], [0, 10])
    assert any("stand-in" in note for note in table.notes)


@pytest.mark.parametrize(
    ("name", "raw", "reshaped"),
    [("ireland-wind", "ireland/wind.data", "ireland_wind"), ("era", "era5/t2m.nc", "era5_uk_t2m")],
)
def test_real_copies_match_their_reshaped_tables(shared_data, name, raw, reshaped):
    table = load(name, copy=shared_data / "raw" / raw)
    expected = load(shared_data / f"{reshaped}.csv")
    assert_array_equal(table.times, expected.times)
    assert_allclose(table.values, expected.values, atol=0.006)


def test_the_wind_checksum_is_the_real_files(shared_data):
    content = (shared_data / "raw/ireland/wind.data").read_bytes()
    assert hashlib.sha256(content).hexdigest() == DATASETS["ireland-wind"].sha256


@pytest.mark.parametrize("name", ["intel-lab", "era", "ireland-wind", "washington-rain"])
@pytest.mark.parametrize("content", ["", "time,a\n2024-01-01,1\n", "1 " * 30])
def test_a_copy_in_another_format(tmp_path, name, content):
    (tmp_path / "other").write_text(content)
    with pytest.raises(DataError, match=r"publisher's format|as NetCDF"):
        load(name, copy=tmp_path / "other")


def test_simulated_is_labelled_repeatable_and_takes_options():
    table = load("simulated")
    assert "Simulated" in table.describe()[-1]
    assert DATASETS["simulated"].on_disk()
    hourly = load("simulated", ReadOptions(columns="sim-A*", resample="1h"))
    assert_array_equal(hourly.values[:-1], table.values[::6, :6])
    assert any("Simulated" in note for note in hourly.notes)


def test_mistakes():
    with pytest.raises(DataError, match=r"neither a file nor.*ireland-wind"):
        load("ireland")
    with pytest.raises(DataError, match="`copy` goes with a dataset's name"):
        load("a.csv", copy="b.csv")
    with pytest.raises(DataError, match="`timezone` does not apply"):
        load("simulated", ReadOptions(timezone="UTC"))


def test_listing_and_simulating_import_no_table_library():
    code = "import sys, replay.datasets as d; d.load('simulated'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pandas", "pyarrow", "xarray", "pooch"} & set(modules)
