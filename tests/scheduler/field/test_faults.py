"""Wild readings, wrong clocks, outages and changes of pace."""

import numpy as np
import pytest

from scheduler.field import Field
from tests.scheduler.field.feeding import START, error, follow, rooms, round_robin, tell

OTHERS = slice(1, None)


@pytest.fixture(scope="module")
def usual():
    """The error with no fault. Location 0 is read at every fourth step."""
    return error(follow(rooms(300)), rooms(300))


@pytest.mark.parametrize("wild", [85, -999, 1e100])
@pytest.mark.parametrize("step", [0, 4, 8, 200])
def test_one_wild_reading_leaves_estimates_sane(usual, wild, step):
    truth = rooms(300)
    sent, suspect = truth.copy(), np.zeros(truth.shape, bool)
    sent[step, 0] = wild
    suspect[step or 4, 0] = True  # after a wild first reading, it is the second that looks odd
    answers = follow(sent, suspect=suspect)
    assert np.abs(answers[4:, 0] - truth[4:]).max() < 4
    assert error(answers, truth) < 1.3 * usual


@pytest.mark.parametrize("wild", [-999, 1e100])
def test_an_absurd_reading_needs_no_hint(wild):
    sent = rooms(300)
    sent[200, 0] = wild
    assert np.abs(follow(sent)[4:, 0] - rooms(300)[4:]).max() < 4


@pytest.mark.parametrize(
    ("shift", "hinted"), [(8, False), (8, True), (40, True), (1e6, False), (1e6, True)]
)
def test_a_shift_is_believed_from_its_second_reading(usual, shift, hinted):
    truth, suspect = rooms(300), np.zeros((300, 12), bool)
    truth[200:, 0] += shift
    suspect[200, 0] = hinted
    answers = follow(truth, suspect=suspect)
    assert np.abs(answers[204:, 0, 0] - truth[204:, 0]).max() < 3
    assert error(answers, truth, OTHERS) < 1.5 * usual


@pytest.mark.parametrize("size", [100, 1e6, 1e100])
@pytest.mark.parametrize("start", [0, 100])
def test_endless_garbage_leaves_the_others_sound(usual, size, start):
    sent = rooms(300)
    sent[start:, 0] = np.random.default_rng(0).uniform(-size, size, 300 - start)
    assert error(follow(sent), sent, OTHERS) < 1.5 * usual


def test_a_stuck_sensor_is_estimated_at_what_it_reads(usual):
    truth = rooms(400)
    truth[80:, 0] = 20.31
    answers = follow(truth)
    assert error(answers, truth, 0) < 0.25
    assert error(answers, truth, OTHERS) < 1.5 * usual


@pytest.mark.parametrize("skew", [590, -590, -START])
def test_one_wrong_clock_does_not_harm_the_others(usual, skew):
    answers = follow(rooms(300), skew=np.r_[skew, np.zeros(11)])
    assert error(answers, rooms(300), OTHERS) < 1.5 * usual
    assert error(answers, rooms(300), 0) < 1.2


def test_a_clock_stuck_in_1970_recovers_once_set(usual):
    skew = np.zeros((300, 12))
    skew[:80, 0] = -START
    assert error(follow(rooms(300), skew=skew), rooms(300), 0) < 1.5 * usual


def test_a_week_offline_distorts_nothing(usual):
    truth = rooms(300)
    field = tell(Field(), *round_robin(truth[:200]))
    answers = follow(truth[200:240], start=START + 7 * 86400, field=field)
    assert error(answers, truth[200:240]) < 1.5 * usual


def test_history_loaded_location_by_location_warms_the_model(usual):
    truth = rooms(300)
    field = Field()
    for location in range(12):
        tell(field, location, START + 60 * np.arange(200), truth[:200, location])
    answers = follow(truth[200:240], start=START + 200 * 60, field=field)
    assert error(answers, truth[200:240]) < 1.5 * usual


def test_a_new_pace_is_learned_promptly(usual):
    field = tell(
        Field(), *round_robin(20 + np.random.default_rng(0).normal(size=(200, 12)), 12, 86400)
    )
    answers = follow(rooms(300), step=10, start=START + 200 * 86400, field=field)
    assert error(answers, rooms(300)) < 1.5 * usual


def test_garbage_that_is_believed_comes_with_a_wide_interval():
    sent = rooms(400)
    sent[100:, 0] = np.random.default_rng(0).uniform(-1e4, 1e4, 300)
    middle, sd = follow(sent)[101::4, :2, 0].T
    believed = np.abs(middle - 20) > 100
    assert believed.any()
    assert np.median(sd[believed]) > 500
