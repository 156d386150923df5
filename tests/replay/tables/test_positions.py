"""Positions, from a long file's columns and from the option `locations`."""

import pandas as pd
import pytest

from replay.datasets import load
from replay.tables import ReadOptions

WIDE = ["time,007,roof", "2024-01-01,1.5,2.5", "2024-01-02,3.5,4.5"]
PLACED = {"007": (53.25, -6.5), "roof": (0, 0)}


@pytest.fixture
def listed(tmp_path):
    def write(*lines):
        (tmp_path / "sites.csv").write_text("\n".join(lines))
        return tmp_path / "sites.csv"

    return write


@pytest.mark.parametrize("heading", ["lat,lon", "Latitude (deg),Longitude (deg)", "lat,long"])
def test_a_long_file_places_each_location_at_its_usual_fix(read, heading):
    fixes = ["53.25,-6.5", "53.25,-6.5", "53.3,-6.4", "-999,-999", "-999,-999", ","]
    rows = [f"2024-01-0{n + 1},007,{fix},1.5" for n, fix in enumerate(fixes)]
    table = read([f"time,site,{heading},temp", *rows, *(f"2024-01-0{n},roof,0,0,2" for n in "12")])
    assert table.positions == PLACED


def test_positions_that_cannot_be_read_do_not_stop_the_readings(read):
    rows = [f"2024-01-0{day},{site},53N,6W,1.5" for day in "12" for site in "ab"]
    table = read(["time,site,lat,lon,temp", *rows])
    assert (table.locations, table.positions) == (["a", "b"], None)
    assert any("No positions" in note and "'53N'" in note for note in table.notes)


@pytest.mark.parametrize(
    "lines",
    [
        ["location,lat,lon", "007,53.25,-6.5", "roof,0,0", "", "roof,0,0", "shed,1,1"],
        ["location,lat,lon", "shed,n/a,1", "007,53.25,-6.5", "roof,0,0"],
        ["x,y,location", "-6.5,53.25,007", "0,0,roof"],
        ["Our sites", "Site;Longitude;Latitude;owner", "007;-6,5;53,25;us", "roof;0;0;us"],
    ],
)
def test_a_table_of_locations(read, listed, lines):
    table = read(WIDE, locations=listed(*lines))
    assert (table.locations, table.positions) == (["007", "roof"], PLACED)


def test_a_dataframe_places_a_named_dataset():
    sites = pd.DataFrame({"location": ["sim-A1", "sim-A2"], "lat": [1.5, None], "lon": [2, None]})
    table = load("simulated", ReadOptions(locations=sites))
    assert table.located()[:2] == [
        {"location": "sim-A1", "lat": 1.5, "lon": 2},
        {"location": "sim-A2"},
    ]
    assert any(note.startswith("No position: 'sim-A2'") for note in table.notes)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["location,lat", "roof,1"], "needs the columns location, lat and lon"),
        (["location,lat,lon", "Roof,1,2"], "'Roof', but the data has none"),
        (["location,lat,lon", "roof,1,2", "roof,1,3"], "'roof' more than one position"),
        (["location,lat,lon", "007,1,2", "roof,1,west"], "row 3, column 'lon'"),
    ],
)
def test_mistakes(refusal, listed, lines, words):
    message = refusal(WIDE, locations=listed(*lines))
    assert "`locations" in message
    assert words in message


def test_a_table_that_is_not_there(refusal):
    assert "`locations`: No such file" in refusal(WIDE, locations="nowhere.csv")
