"""The map: its grid, its figures and its limits."""

import numpy as np
import pytest

from scheduler import MAP_CELLS, MAX_MAP_CELLS, LimitError, Network
from scheduler.field.places import Places
from tests.scheduler.field.feeding import START, figures
from tests.scheduler.field.test_places import (
    HOUR,
    at_places,
    landscape,
    placed,
    scattered,
    surveyed,
)

SPOTS = scattered(12)
SEEN = landscape(SPOTS, 30)
NOW = START + 29 * HOUR


def test_a_cell_has_the_figures_of_a_virtual_sensor_in_its_middle():
    options = {"above": 11, "below": 9, "within": 3 * HOUR}
    found = surveyed(SEEN, SPOTS).map(NOW, cells=30, **options)
    virtual = at_places(surveyed(SEEN, SPOTS, np.c_[found.lat, found.lon]), 29, **options)
    chances = [f"chance_{side}{span}" for span in ("", "_within") for side in ("above", "below")]
    assert list(found.to_frame()) == ["estimate", "sd", "low", "high", *chances]
    for name in found.to_frame():
        np.testing.assert_allclose(getattr(found, name), getattr(virtual, name), atol=1e-9)


@pytest.mark.parametrize(("at", "again"), [(NOW + 600, False), (NOW - 5.5 * HOUR, True)])
def test_looking_ahead_krigs_the_time_itself_again_only_to_use_later_readings(
    monkeypatch, at, again
):
    network, krige, calls = surveyed(SEEN, SPOTS, above=11), Places._krige, []
    plain = network.map(at, 30)
    monkeypatch.setattr(Places, "_krige", lambda *args: calls.append(args) or krige(*args))
    ahead = network.map(at, 30, within=3 * HOUR)
    assert len(calls) == 1 + again
    for name in plain.to_frame():
        np.testing.assert_allclose(getattr(ahead, name), getattr(plain, name), atol=1e-5)


def test_chances_follow_the_settings_of_the_quantity_and_not_of_a_location():
    network = surveyed(SEEN, SPOTS, below=9, warn_within_seconds=2 * HOUR)
    network.put_locations([{"location": "0", "above": 10, "below": 50}])
    found, asked = network.map(NOW, 9), surveyed(SEEN, SPOTS).map(NOW, 9, below=9, within=2 * HOUR)
    assert found.chance_above is None
    np.testing.assert_array_equal(found.chance_below_within, asked.chance_below_within)


@pytest.mark.parametrize("cells", [1, 2, 10, 400, None])
@pytest.mark.parametrize("size", [(1, 1), (300, 20), (0, 50)])
def test_cells_is_the_most_points_in_all(cells, size):
    found, most = surveyed(SEEN, SPOTS * size).map(NOW, cells), cells or MAP_CELLS
    assert 0.85 * most <= len(found.estimate) <= most
    lat, lon = found.lat.reshape(found.shape), found.lon.reshape(found.shape)
    assert (np.diff(lat, axis=0) > 0).all()
    assert (np.diff(lon, axis=1) > 0).all()
    west, south, east, north = found.bounds
    assert (((south, west) < SPOTS * size) & ((north, east) > SPOTS * size)).all()
    assert most < 400 or 0.8 < found.aspect < 1.25


def test_cells_are_square_on_the_ground_in_the_far_north():
    rows, columns = surveyed(SEEN, [75, 10] + SPOTS * [1, 4]).map(NOW).shape
    assert 0.8 < rows / columns < 1.25


def test_a_map_across_the_date_line_stays_with_its_network():
    positions = np.c_[SPOTS[:, 0], (SPOTS[:, 1] + 359.5) % 360 - 180]
    found, usual = surveyed(SEEN, positions).map(NOW), surveyed(SEEN, SPOTS).map(NOW)
    assert ((np.abs(found.lon) > 179.4) & (np.abs(found.lon) <= 180)).all()
    assert found.bounds[0] > 0 > found.bounds[2]
    np.testing.assert_allclose(figures(found), figures(usual), atol=0.01)


def test_a_map_around_the_pole_stays_on_the_globe():
    found = surveyed(SEEN, [80, -180] + SPOTS * [10, 360]).map(NOW)
    assert found.lat.max() < 90
    assert np.abs(found.lon).max() <= 180
    assert np.isfinite(figures(found)).all()


def test_a_map_is_empty_without_positions_and_blank_without_readings():
    assert Network(["dock"]).map(0).to_frame().empty
    blank = Network(placed([[50, 4]]), above=1).map(0, cells=9, within=60)
    assert blank.shape == (3, 3)
    assert np.isnan([*figures(blank), blank.chance_above, blank.chance_above_within]).all()


@pytest.mark.parametrize("cells", [0, -1, 2.5, "many", MAX_MAP_CELLS + 1, 10**30])
def test_a_wrong_number_of_cells_is_refused(cells):
    with pytest.raises(ValueError, match="cells must be a whole number from 1 to 40,000"):
        Network().map(0, cells)


def test_a_large_map_cannot_also_look_far_ahead():
    with pytest.raises(LimitError, match="for 1,000 steps, ask for 1,500 cells"):
        surveyed(SEEN, SPOTS).map(NOW, 10_000, below=9, within=1000 * HOUR)
