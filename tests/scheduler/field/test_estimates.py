"""What the estimates are worth on fields of known kinds."""

import numpy as np
import pytest

from scheduler.field import Field
from tests.scheduler.field.feeding import (
    START,
    error,
    estimate,
    follow,
    last_value_error,
    rooms,
    round_robin,
    tell,
    wander,
)


@pytest.fixture(scope="module")
def tidy():
    return follow(rooms())


def test_locations_that_move_together_inform_each_other(tidy):
    assert error(tidy, rooms()) < 0.4 * last_value_error(rooms())


def test_intervals_hold_nine_truths_in_ten(tidy):
    _, sd, low, high = tidy[200:].transpose(1, 0, 2)
    inside = (low <= rooms()[200:]) & (rooms()[200:] <= high)
    assert 0.85 < inside[sd > 0].mean() < 0.95


def test_a_location_just_read_is_estimated_at_its_reading(tidy):
    assert tidy[-1, 0, -3:].tolist() == rooms()[-1, -3:].tolist()


@pytest.mark.parametrize("span", [10, 1e9])
def test_an_uncorrelated_field_is_no_worse_than_its_last_values(span):
    truth = wander(800, 12, span)
    assert error(follow(truth), truth) < 1.02 * last_value_error(truth)


def test_trends_are_followed():
    truth = wander(500, 12, 100).cumsum(axis=0)
    assert error(follow(truth), truth) < 0.6 * last_value_error(truth)


def test_each_locations_own_rush_hour_is_learned():
    hours = np.arange(1500)[:, None] / 2 % 24
    truth = 10 * np.exp(-((hours - np.linspace(3, 21, 14)) ** 2) / 2) + 0.3 * wander(1500, 14, 3)
    assert error(follow(truth, k=2, step=1800), truth) < 0.4 * last_value_error(truth, k=2)


@pytest.mark.parametrize(
    ("scale", "offset", "step"), [(1, 273.15, 60), (1e-9, 0, 60), (1e9, 0, 60), (1, 0, 0.25)]
)
def test_units_and_pace_do_not_matter(tidy, scale, offset, step):
    answers = follow(rooms()[:200] * scale + offset, step=step)
    assert (answers[20:, 0] - offset) / scale == pytest.approx(tidy[20:200, 0], abs=1e-3)


def test_readings_at_uneven_times_are_about_as_good_as_rounds():
    fine = np.repeat(rooms(1, 12), 4000, axis=0) + wander(4000, 1, 50) + 0.2 * wander(4000, 12, 200)
    random, errors = np.random.default_rng(0), []
    for delays in (np.zeros((400, 3), int), -np.sort(random.integers(0, 10, (400, 3)))[:, ::-1]):
        field, answers = Field(), []
        for step in range(400):
            ids, ticks = (3 * step + np.arange(3)) % 12, 10 * step + 9 + delays[step]
            for location, tick in zip(ids, ticks, strict=True):
                tell(field, location, tick, fine[tick, location])
            answers.append(estimate(field, 12, ticks.max()) - fine[ticks.max()])
        errors.append(error(np.array(answers), np.zeros((400, 12))))
    assert errors[1] < 1.3 * errors[0]


def test_rain_is_never_negative_and_is_believed_after_a_dry_spell():
    truth = np.maximum(wander(400, 1, 1) + 0.1 * wander(400, 12, 1), 0) ** 2
    truth[330:399], truth[399] = 0, 8
    suspect = truth == 8
    answers = follow(truth, step=86400, suspect=suspect)
    assert np.nanmin(answers) == 0
    assert answers[398, 0].max() < 0.2
    assert answers[399, 0].min() > 3


def test_a_constant_field_is_known_exactly():
    answers = follow(np.full((60, 12), 20.31))
    assert (answers[-1] == [[20.31], [0], [20.31], [20.31]]).all()


def test_doubt_grows_with_time_and_estimates_stay_in_range_for_years():
    field = tell(Field(), *round_robin(rooms()))
    soon, later = (estimate(field, 12, START + 399 * 60 + ahead) for ahead in (10, 3e8))
    assert (later[1] > 2 * soon[1]).all()
    assert later[0] == pytest.approx(rooms().mean(axis=0), abs=1)


def test_a_late_joiner_is_soon_estimated_from_the_others():
    truth = rooms(400, 13)
    field = tell(Field(), *round_robin(truth[:200, :12]))
    answers = follow(truth[200:], start=START + 200 * 60, field=field)
    assert error(answers, truth[200:], 12) < 0.3


def test_later_blocks_learn_from_their_own_locations():
    truth, random = rooms(60, 288), np.random.default_rng(0)
    field, last = tell(Field(), np.arange(288), START, truth[0]), truth[0].copy()
    squares = np.zeros(2)
    for step in range(1, 60):
        ids = random.choice(288, 48, replace=False)
        last[ids] = truth[step, ids]
        tell(field, ids, START + 60 * step, last[ids])
        if step >= 40:
            guesses = np.array([estimate(field, 288, START + 60 * step)[0], last])
            squares += ((guesses - truth[step])[:, 256:] ** 2).sum(axis=1)
    assert squares[0] < 0.6**2 * squares[1]


def test_a_jump_of_the_whole_network_is_seen_from_one_round():
    truth = 60 + 5 * wander(900, 40, 30)
    truth[300:][np.arange(600) % 150 < 12] = 0
    assert error(follow(truth, k=5), truth) < 0.42 * last_value_error(truth, k=5)


@pytest.mark.parametrize("size", [1, 3, 8])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_young_trend_does_not_run_backwards(size, noise):
    truth = 20 + 0.5 * np.arange(61)[:, None] + noise * wander(61, size, 1)
    field, covered = Field(), []
    for step in range(60):
        tell(field, np.arange(size), START + 60 * step, truth[step])
        middle, _, low, high = estimate(field, size, START + 60 * (step + 1))
        assert np.abs(middle - truth[step + 1]).max() < 0.8
        covered.append((low <= truth[step + 1]) & (truth[step + 1] <= high))
    assert np.mean(covered[2:]) > 0.8


def test_a_long_unread_location_is_not_forecast_past_all_that_is_seen():
    truth = 20 + wander(400, 1, 30) * np.r_[np.ones(11), 3] + 0.05 * wander(400, 12, 5, seed=1)
    field = tell(Field(), *round_robin(truth))
    rising = truth[-1, :11] + np.linspace(0, 8, 60)[:, None]
    tell(field, *round_robin(rising, start=START + 400 * 60))
    assert rising.max() - 1 < estimate(field, 12, START + 459 * 60)[0, 11] <= rising.max()
