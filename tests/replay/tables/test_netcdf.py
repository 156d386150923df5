import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from replay.datasets import load
from replay.tables import DataError, ReadOptions

TIMES = pd.date_range("2024-01-01", periods=3, freq="h")
CUBE = np.arange(24.0).reshape(3, 2, 4)


def grid(**more):
    coords = {"time": TIMES, "lat": [51.5, -10], "lon": [0, 90, 180, 350]}
    return xr.Dataset({"rain": (("time", "lat", "lon"), CUBE, {"units": "mm"}), **more}, coords)


@pytest.fixture
def saved(tmp_path):
    def read_saved(dataset, format="NETCDF4", **options):
        dataset.to_netcdf(tmp_path / "a.nc", format=format)
        return load(tmp_path / "a.nc", ReadOptions(**options))

    return read_saved


@pytest.mark.parametrize("format", ["NETCDF3_CLASSIC", "NETCDF4"])
def test_every_point_is_a_location(saved, format):
    table = saved(grid().transpose("lat", "time", "lon"), format)
    assert table.locations[::7] == ["51.5N 0E", "10S 10W"]
    assert table.positions["10S 10W"] == (-10, -10)
    assert_array_equal(table.values, CUBE.reshape(3, 8))
    assert (table.times[0], table.step_seconds, table.unit) == (1704067200, 3600, "mm")


def test_parts_of_a_grid(saved):
    assert saved(grid(), area="0,-20,60,20").locations == ["51.5N 0E", "51.5N 10W"]
    assert_array_equal(saved(grid(), thin="2").values, CUBE[:, 0, ::2])
    assert_array_equal(saved(grid(), columns="10S*").values, CUBE[:, 1])
    with pytest.raises(DataError, match="no point"):
        saved(grid(), area="60,0,70,10")


def test_several_variables_need_a_choice(saved):
    both = grid(snow=(("time", "lat", "lon"), -CUBE))
    with pytest.raises(DataError, match="'rain', 'snow' with `quantity`"):
        saved(both)
    assert saved(both, quantity="snow").values[0, 1] == -1


def test_stations(saved):
    coords = {
        "time": TIMES,
        "name": ("n", ["dock", "roof"]),
        "lat": ("n", [1, 2]),
        "lon": ("n", [3, 4]),
    }
    stations = xr.Dataset({"t": (("n", "time"), CUBE[:, :, 0].T)}, coords)
    table = saved(stations)
    assert table.positions == {"dock": (1, 3), "roof": (2, 4)}
    assert_array_equal(table.values, CUBE[:, :, 0])
    assert saved(stations, area="1.5,0,9,9").locations == ["roof"]


def test_a_calendar_with_no_leap_days(saved):
    assert saved(grid().convert_calendar("noleap")).times[0] == 1704067200


def test_a_huge_grid_is_refused_unread_and_can_be_thinned(tmp_path):
    import netCDF4

    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name, size in {"time": 200, "lat": 721, "lon": 1440}.items():
            file.createDimension(name, size)
            file.createVariable(name, "f8", name)[:] = np.arange(size) / 8
        file["time"].units = "days since 2024-01-01"
        cube = file.createVariable("t", "f4", ("time", "lat", "lon"), chunksizes=(200, 8, 8))
        cube[:, 0, 0] = 1.5
    with pytest.raises(DataError, match=r"1,038,240 locations.*`area.*`thin"):
        load(tmp_path / "a.nc")
    # The other points were never written, and hold NetCDF's default fill.
    assert load(tmp_path / "a.nc", ReadOptions(thin="400")).locations == ["0N 0E"]
