"""Surprising readings are believed once anything supports them, in whatever order they come."""

import numpy as np
import pandas as pd
import pytest

from scheduler import Engine
from tests.scheduler.field.feeding import (
    START,
    coverage,
    error,
    figures,
    follow,
    in_turn,
    last_values,
    load,
    network,
    wander,
)


def thermometers(steps=600, size=10):
    return 10 + 0.5 * wander(steps, 1, 30) + 0.15 * wander(steps, size, 10, 1)


def believed(loaded):
    return np.concatenate([table["believed"] for table in loaded.snapshot(START).readings()])


def test_successive_readings_that_move_the_same_way_are_believed():
    seen = thermometers()
    seen[-3:, 0] = 29, 69, 159
    found = load(seen).estimates(START + 60 * 599.5)
    assert found.status[0] == "ok"
    assert 100 < found.estimate[0] < 260
    assert found.estimate[1:] == pytest.approx(seen[-1, 1:], abs=0.6)


@pytest.mark.parametrize("length", [2, 3, 5])
def test_the_first_sound_reading_after_a_dropout_is_believed(length):
    seen = thermometers()
    seen[-1 - length : -1, 0] -= 20
    found = load(seen).estimates(START + 60 * 599.5, below=0)
    assert found.status[0] == "ok"
    assert found.estimate[0] == pytest.approx(seen[-1, 0], abs=1)
    assert found.chance_below[0] < 0.1


@pytest.mark.parametrize(("jumping", "status"), [(1, "suspect"), (3, "ok"), (10, "ok")])
def test_several_locations_that_jump_at_once_are_believed(jumping, status):
    seen = thermometers()
    seen[-1, :jumping] -= 13
    found = load(seen).estimates(START + 60 * 599.5, below=0)
    assert set(found.status[:jumping]) == {status}
    assert (found.chance_below[:jumping] >= 0.5).all()
    assert (found.estimate[:jumping] < 0).all() == (jumping > 1)
    assert (found.chance_below[jumping:] < 0.2).all()


@pytest.mark.slow
def test_a_lab_that_warms_is_followed(shared_data):
    table = pd.read_csv(shared_data / "intel_lab_temperature_preprocessed.csv", index_col=0)
    truth = table.to_numpy()[:800]
    seen = in_turn(truth, 6)
    estimates = follow(seen, last=300, step=30)[0]
    assert error(estimates, truth) < 1.2 * error(last_values(seen, 300), truth)


def test_a_gauge_that_rests_at_its_top_may_still_be_beyond_its_threshold():
    seen = thermometers() - 3
    seen[-20:, 0] = np.minimum(7 + np.arange(20) * 2, 15)
    found = load(seen, above=14).estimates(START + 60 * 599.5)
    assert found.status[0] == "stuck"
    assert found.low[0] <= 15 <= found.high[0]
    assert found.chance_above[0] >= 0.5


@pytest.mark.parametrize("stopped", [12, 100])
def test_a_pump_that_reads_zero_is_estimated_between_that_and_its_neighbours(stopped):
    seen = 40 + 5 * thermometers()
    seen[-stopped:, 0] = 0
    found = load(seen).estimates(START + 60 * 599.5)
    assert found.status[0] == "stuck"
    assert found.low[0] <= 0 <= found.estimate[0] <= seen.max()


def test_a_coarse_sensor_is_stuck_only_after_a_long_run():
    seen = np.round(20 + 1.5 * wander(700, 8, 40))
    seen[-120:, 0] = 20
    assert load(seen[:-100]).estimates(START + 60 * 599).status[0] == "ok"
    assert load(seen).estimates(START + 60 * 699).status[0] == "stuck"


@pytest.mark.parametrize("order", ["backwards", "shuffled"])
def test_readings_that_come_late_one_at_a_time_give_the_same_answers(order):
    seen = thermometers()
    seen[300:400, 0] += 30 * np.sin(np.linspace(0, np.pi, 100))
    seen[450, 0], seen[500:530, 0] = 85, 10.5
    steps = np.r_[300:400, 440:540][::-1]
    steps = np.random.default_rng(0).permutation(steps) if order == "shuffled" else steps
    early = seen.copy()
    early[steps, 0] = np.nan
    late, whole = load(early), load(seen)
    for step in steps.tolist():
        late.observe("0", seen[step, 0], START + 60 * step)
        if step % 50 == 0:
            late.estimates(START + 60 * step)

    assert (believed(late) == believed(whole)).all()
    assert believed(whole).reshape(seen.shape)[:, 0].tolist() == [
        step != 450 and not 500 < step < 530 for step in range(600)
    ]
    until = START + 60 * 610
    np.testing.assert_equal(*(figures(it.series(START, until, 90)) for it in (late, whole)))


def test_the_status_the_export_and_the_series_agree_on_what_is_believed():
    seen = thermometers(1000)
    seen[100, 0] = seen[-1, 1] = 85
    seen[-15:, 2] = 10.5
    loaded = load(seen)
    kept = believed(loaded).reshape(seen.shape)
    assert (loaded.series(START, START + 60 * 999, 60).measured == kept).all()
    assert np.count_nonzero(~kept) == 16
    assert loaded.estimates(START + 60 * 999).status[:4].tolist() == [
        "ok",
        "suspect",
        "stuck",
        "ok",
    ]


@pytest.mark.parametrize("rounds", [6, 12, 24])
def test_intervals_are_wide_until_the_spread_is_known(rounds):
    shares = []
    for seed in range(40):
        truth = 20 + np.random.default_rng(seed).normal(size=(rounds, 6))
        shares.append(coverage(follow(in_turn(truth, 1), last=1), truth))
    # There are 200 trials, so true intervals fall three standard errors short of 90% at worst.
    assert np.mean(shares) > 0.9 - 3 * np.sqrt(0.9 * 0.1 / 200)


def test_one_reading_says_little_about_the_next():
    found = load(np.array([[1.0]])).estimates(START + 60)
    assert found.low[0] < 0.5 < 1.5 < found.high[0]


def test_a_later_fault_does_not_spoil_an_earlier_gap(shared_data):
    gauge = pd.read_csv(shared_data / "awkward" / "spikes_then_stuck.csv", index_col=0)
    seen = gauge.to_numpy()
    filled = load(seen, step=3600).series(START, START + 3600 * 155, 3600).estimate
    gaps = np.isnan(seen[:156])
    assert gaps.sum() > 10
    assert filled[gaps] == pytest.approx(gauge.interpolate().to_numpy()[:156][gaps], abs=0.08)


@pytest.mark.parametrize("seed", range(4))
def test_a_location_that_mirrors_the_others_stays_inside_its_interval(seed):
    swing = 6 * np.sin(np.arange(606)[:, None] / 3.8 + seed) + wander(606, 1, 10, seed)
    truth = 20 + swing * np.r_[-1, np.ones(9)] + 0.2 * wander(606, 10, 2, 9)
    seen = truth.copy()
    seen[-6:, 0] = np.nan
    found = load(seen).estimates(START + 60 * 605)
    assert found.low[0] <= truth[-1, 0] <= found.high[0]


@pytest.mark.parametrize("size", [1, 10])
def test_the_present_follows_the_end_of_a_backlog_that_came_at_once(size):
    loaded, end = load(thermometers(size=size), step=300), START + 300 * 672
    falling = np.linspace(10, -3, 72)[:, None] + np.zeros(size)
    found = load(falling, loaded, step=0.0007, start=end).estimates(end + 1)
    assert found.estimate == pytest.approx(-3, abs=1)


def test_a_few_readings_close_together_leave_the_intervals_as_they_were():
    seen = thermometers()
    loaded, end = load(seen, step=600), START + 600 * 599
    usual = loaded.estimates(end + 300).sd
    load(seen[-1, :3] + 0.03 * wander(3, 3, 0.1), loaded, step=3, start=end + 3)
    assert (loaded.estimates(end + 300).sd < 2 * usual).all()


def test_a_daily_pattern_follows_recent_days():
    hours = np.arange(24 * 40)[:, None]
    truth = np.where(hours < 24 * 34, 2, 6) * np.sin(hours * np.pi / 12) + 0.3 * wander(960, 8, 2)
    ahead = load(truth[:-12], network(8, step=3600), step=3600)
    found = ahead.series(START + 3600 * 948, START + 3600 * 959, 3600)
    assert error(found.estimate, truth) < 1.3


def test_a_correction_that_an_earlier_release_stored_is_still_believed():
    seen = thermometers(100)
    seen[50, 0] = 85
    state = load(seen).state()
    assert not believed(Engine.from_state(state)).all()
    state["quantities"][0]["history"]["verdict"][:] = 0
    assert believed(Engine.from_state(state)).all()
