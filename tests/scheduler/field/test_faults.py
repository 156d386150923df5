"""Wild readings, wrong clocks, outages and changes of pace."""

import numpy as np
import pytest

from tests.scheduler.field.feeding import (
    START,
    error,
    follow,
    in_turn,
    load,
    network,
    rooms,
    wander,
)

OTHERS = slice(1, None)


@pytest.fixture(scope="module")
def usual():
    """The error with no fault. Location 0 is read at every fourth step."""
    return error(follow(in_turn(rooms(300)))[0], rooms(300))


@pytest.mark.parametrize("wild", [85, -999, 1e300])
@pytest.mark.parametrize("step", [0, 4, 220])
def test_one_wild_reading_leaves_estimates_sane(usual, wild, step):
    sent = rooms(300)
    sent[step, 0] = wild
    estimates = follow(in_turn(sent))[0]
    assert np.abs(estimates - rooms(300)[200:]).max() < 4
    assert error(estimates, rooms(300)) < 1.3 * usual


def test_an_unconfirmed_reading_widens_only_its_own_interval():
    truth = rooms(100) / 10 - 20
    truth[-1, 0] = -2
    found = load(truth).estimates(START + 60 * 100, above=-10)
    assert found.status[0] == "suspect"
    assert found.low[0] < -17.9
    assert found.high[0] >= -2
    assert found.chance_above[0] >= 0.5
    assert found.high[1:].max() < -17
    assert found.chance_above[1:].max() < 0.01


@pytest.mark.parametrize("shift", [8, 40, 1e6])
@pytest.mark.parametrize("step", [120, 220])
def test_a_shift_is_believed_from_its_second_reading(usual, shift, step):
    truth = rooms(300)
    truth[step:, 0] += shift
    estimates = follow(in_turn(truth))[0]
    assert np.abs(estimates[24:, 0] - truth[224:, 0]).max() < 5
    assert error(estimates, truth, OTHERS) < 2.5 * usual


@pytest.mark.parametrize("size", [100, 1e6, 1e300])
@pytest.mark.parametrize("start", [0, 100])
def test_endless_garbage_leaves_the_others_sound(usual, size, start):
    sent = rooms(300)
    sent[start:, 0] = np.random.default_rng(0).uniform(-size, size, 300 - start)
    assert error(follow(in_turn(sent))[0], sent.clip(-99, 99), OTHERS) < 2 * usual


def test_a_stuck_sensor_is_estimated_from_the_others_while_a_front_passes(usual):
    truth = rooms(400) - np.linspace(-24, 8, 400).clip(0)[:, None]
    sent = truth.copy()
    sent[240:, 0] = sent[240, 0]
    estimates = follow(in_turn(sent))[0]
    assert error(estimates, truth, 0) < 1
    assert error(estimates, truth, OTHERS) < 1.5 * usual


@pytest.mark.parametrize("skew", [590, -590, -START])
def test_one_wrong_clock_does_not_harm_the_others(usual, skew):
    truth, skewed, estimates = rooms(300), network(), []
    for step, row in enumerate(in_turn(truth)):
        at = START + 60 * step
        load(np.r_[np.nan, row[1:]][None], skewed, start=at)
        load(row[None, :1], skewed, start=at + skew)
        if step >= 200:
            estimates.append(skewed.estimates(at).estimate)
    assert error(np.array(estimates), truth, OTHERS) < 1.5 * usual


def test_a_week_offline_distorts_nothing(usual):
    seen = in_turn(rooms(260))
    answers = follow(seen[200:], load(seen[:200]), last=50, start=START + 7 * 86400)
    assert error(answers[0], rooms(260)) < 1.5 * usual


def test_a_new_pace_is_learned(usual):
    daily = load(20 + wander(30, 12, 0.1), step=86400)
    answers = follow(in_turn(rooms(400)), daily, step=10, start=START + 30 * 86400)
    assert error(answers[0], rooms(400)) < 1.5 * usual


@pytest.mark.parametrize("seed", range(24))
def test_any_numbers_at_any_times_give_ordered_finite_figures(seed):
    random = np.random.default_rng(seed)
    size, count = random.choice([1, 2, 5, 70]), random.choice([1, 3, 20, 300])
    sizes = 10.0 ** random.choice([-300, 0, 0, 9, 307], random.choice([1, size]))
    rows = random.integers(size, size=count)
    values = random.normal(size=count).round(random.choice([0, 9])) * np.resize(sizes, size)[rows]
    gaps = 10.0 ** random.uniform(*np.sort(random.uniform(-9, 12, 2)), count)
    odd = network(size)
    odd.observe_many([str(row) for row in rows], values.tolist(), gaps.cumsum().tolist())
    for at in -9e14, gaps.sum() / 2, gaps.sum(), 9e14:
        found = odd.estimates(at, locations=[str(row) for row in rows], above=0)
        assert np.isfinite([found.estimate, found.sd, found.low, found.high]).all()
        assert ((found.low <= found.estimate) & (found.estimate <= found.high)).all()
        assert ((found.chance_above >= 0) & (found.chance_above <= 1)).all()
        assert odd.schedule(at, preview=True).locations
