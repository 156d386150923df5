import numpy as np
import pytest

from service.dashboard.map import project
from tests.service.dashboard.networks import field


def projected(*points):
    """The points without the map's margin, scaled so that the longer side is 1."""
    x, y, width, height = project(*np.array(points, float).T)
    assert 0 < x.min() <= x.max() < width <= 1
    assert 0 < y.min() <= y.max() < height <= 1
    found = np.column_stack([x - x.min(), y - y.min()])
    return found / (found.max() or 1)


def test_north_is_up_and_a_degree_east_is_shorter_at_sixty_north():
    found = projected((59.5, 10), (60.5, 11))
    assert found == pytest.approx(np.array([[0, 1], [0.5, 0]]))


def test_a_floor_plan_keeps_its_proportions():
    assert projected((0, 0), (80, 40)) == pytest.approx(np.array([[0, 1], [0.5, 0]]))
    assert projected((500, 0), (510, 20)) == pytest.approx(np.array([[0, 0.5], [1, 0]]))


def test_neighbours_across_the_date_line_stay_neighbours():
    assert projected((0, 178), (0, 179), (0, -178))[:, 0] == pytest.approx([0, 0.25, 1])


def test_one_position_is_a_map():
    assert projected((51.5, 0)).tolist() == [[0, 0]]


def test_the_surface_has_the_figures_of_the_public_map(api):
    api.configure(below=0)
    field(api)
    surface = api.get("/dashboard/surface")
    features = api.get("/map", at=surface["at"])["features"]
    points = [[lon, lat] for lat in surface["lats"] for lon in surface["lons"]]
    assert np.allclose(points, [each["geometry"]["coordinates"] for each in features])
    for name in "estimate", "low", "high", "chance_below":
        public = [each["properties"][name] for each in features]
        assert surface[name] == pytest.approx(public, abs=1e-3)
