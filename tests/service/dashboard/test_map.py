import numpy as np
import pytest

from service.dashboard.map import project


def projected(*points):
    x, y = project(*np.array(points, float).T)
    return np.column_stack([x, y])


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
