"""Which locations are picked."""

import numpy as np
import pytest

from scheduler import Network
from scheduler.field import Field
from tests.scheduler.field.feeding import START, choose, rooms, round_robin, tell, wander

END = START + 300 * 60


@pytest.fixture(scope="module")
def two_groups():
    """Even locations move as one, and odd ones as another."""
    truth = np.tile(wander(300, 2, 2), 6) + 0.1 * wander(300, 12, 2, seed=1)
    return tell(Field(), *round_robin(truth, k=5))


def test_each_pick_is_made_given_the_ones_before(two_groups):
    rows, gains = choose(two_groups, 12, 3, END)
    assert rows[0] % 2 != rows[1] % 2
    assert gains[2] < gains[1] / 3


@pytest.mark.parametrize("taken", [0, 1])
def test_a_group_already_being_polled_is_left_alone(two_groups, taken):
    assert choose(two_groups, 12, 1, END, taken=[taken])[0][0] % 2 != taken


@pytest.mark.parametrize("group", [0, 1])
def test_weights_steer_the_polls(two_groups, group):
    weights = np.where(np.arange(12) % 2 == group, 10.0, 1.0)
    assert choose(two_groups, 12, 1, END, weights=weights)[0][0] % 2 == group


def test_a_bonus_is_added_to_the_gain(two_groups):
    plain, raised = (choose(two_groups, 12, 1, END, bonus=np.full(12, each)) for each in (0, 2.0))
    assert raised[1] == pytest.approx(plain[1] + 2)
    assert choose(two_groups, 12, 1, END, bonus=5.0 * (np.arange(12) == 7))[0] == [7]


def test_k_may_be_every_location_of_a_large_network():
    field = tell(Field(), *round_robin(rooms(5, 400), k=400))
    rows, gains = choose(field, 410, 1000, END, taken=[3])
    assert sorted(rows) == [row for row in range(410) if row != 3]
    assert np.isfinite(gains).all()


def polls(truth, stamp=lambda location, time: time):
    """Who is polled when the model alone chooses, after a warm-up."""
    field, picked = Field(), []
    for step, row in enumerate(truth):
        at = START + 60 * step
        rows = (2 * step + np.arange(2)) % 12 if step < 30 else choose(field, 12, 2, at)[0]
        tell(field, rows, [stamp(each, at) for each in rows], row[rows])
        picked.append(rows)
    return np.array(picked)


def test_picks_do_not_depend_on_units():
    truth = rooms(120)
    for other in (truth + 273.15, truth * 1e-9, truth * 1e9):
        assert (polls(other) == polls(truth)).all()


@pytest.mark.parametrize("start", [0, 60])
def test_garbage_takes_a_bounded_share(start):
    truth = rooms(300)
    truth[start:, 0] = np.random.default_rng(0).uniform(-1e6, 1e6, 300 - start)
    assert (polls(truth)[100:] == 0).mean() < 0.25


def test_a_clock_stuck_in_1970_takes_a_bounded_share():
    picked = polls(rooms(300), lambda location, time: time - START * (location == 0))
    assert (picked[100:] == 0).mean() < 0.25


@pytest.mark.parametrize("fast", [[0], range(8)])
@pytest.mark.parametrize("skew", [5, 35, 300])
def test_fast_clocks_neither_hog_nor_starve(fast, skew):
    names, truth = list("abcdefgh"), 20 + wander(300, 8, 30)
    network, counts = Network(names, k=1, policy="evar-field", step_seconds=10), np.zeros(8)
    for step, row in enumerate(truth):
        at = START + 10 * step
        picked = names.index(network.schedule(at).locations[0])
        network.observe(names[picked], row[picked], at + skew * (picked in fast))
        counts[picked] += step >= 100
    assert counts.min() >= 12
    assert counts.max() <= 50


def test_choosing_for_a_time_before_every_reading_still_takes_turns():
    field, picked = Field(), []
    for step, row in enumerate(20 + wander(120, 8, 30)):
        location = choose(field, 8, 1, START - 1000)[0][0]
        tell(field, location, START + step, row[location])
        picked.append(location)
    assert np.bincount(picked[40:], minlength=8).min() >= 4
