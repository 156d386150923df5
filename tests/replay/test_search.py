import math

import pytest

from replay.comparing.search import matching_k, smallest_k


def round_robin_on_walks(k, locations=1000):
    return math.sqrt((locations / k - 1) / 2)


@pytest.mark.parametrize("k", [1, 7, 33, 450, 1000])
def test_matching_k_inverts_the_error_curve_in_few_replays(k):
    tried = set()

    def error_at(each):
        tried.add(each)
        return round_robin_on_walks(each)

    assert matching_k(error_at, round_robin_on_walks(k), 1000) == pytest.approx(k, rel=0.015)
    assert len(tried) <= 8


def test_between_two_k_the_squared_error_is_interpolated():
    assert matching_k({1: 5.0, 2: 1.0, 3: 0.0}.get, math.sqrt(13), 3) == pytest.approx(1.5)


def test_an_error_worse_than_one_poll_a_step_has_no_match():
    assert math.isnan(matching_k(round_robin_on_walks, 99.0, 1000))


def test_one_unlucky_k_does_not_hide_a_smaller_one_that_is_enough():
    errors = {1: 9.0, 2: 6.0, 3: 4.0, 4: 5.0, 5: 3.0, 6: 2.0, 7: 0.0}
    assert smallest_k(errors.get, 4.0, 7) == matching_k(errors.get, 4.0, 7) == 3


def test_smallest_k_is_exact():
    assert smallest_k(round_robin_on_walks, round_robin_on_walks(333), 1000) == 333
    assert smallest_k(round_robin_on_walks, 0.0, 1000) == 1000
    assert smallest_k(lambda k: 1.0, 0.5, 10) is None
