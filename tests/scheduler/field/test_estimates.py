"""What the estimates are worth on fields of known kinds."""

import numpy as np
import pytest

from scheduler import Network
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
    rooms,
    wander,
)

DAY = 86400.0


def gain(truth, k=3, step=60.0):
    """The estimates' error over that of the last values."""
    seen = in_turn(truth, k)
    return error(follow(seen, step=step)[0], truth) / error(last_values(seen), truth)


@pytest.fixture(scope="module")
def tidy():
    return follow(in_turn(rooms()))


def test_locations_that_move_together_inform_each_other(tidy):
    assert error(tidy[0], rooms()) < 0.4 * error(last_values(in_turn(rooms())), rooms())


def test_intervals_hold_nine_truths_in_ten():
    assert 0.85 < coverage(follow(in_turn(rooms(), 5)), rooms()) < 0.95


def test_a_location_just_read_is_estimated_at_its_reading(tidy):
    assert tidy[:, -1, -1].tolist() == [rooms()[-1, -1], 0, rooms()[-1, -1], rooms()[-1, -1]]


@pytest.mark.parametrize("span", [10, 1e9])
def test_an_uncorrelated_field_is_no_worse_than_its_last_values(span):
    assert gain(wander(800, 12, span)) < 1.06


def test_trends_are_followed():
    assert gain(wander(500, 12, 100).cumsum(axis=0)) < 0.6


def test_each_locations_own_rush_hour_is_learned():
    hours = np.arange(1500)[:, None] / 2 % 24
    truth = 10 * np.exp(-((hours - np.linspace(3, 21, 14)) ** 2) / 2) + 0.3 * wander(1500, 14, 3)
    assert gain(truth, k=2, step=1800) < 0.4


def test_weekends_are_foreseen():
    weekday = np.arange(70)[:, None] % 7 < 5
    truth = 10.0 * weekday + wander(70, 6, 1)
    ahead = load(truth[:63], step=DAY).series(START + 63 * DAY, START + 69 * DAY, DAY)
    assert error(ahead.estimate, truth) < 2


def test_a_location_upstream_foretells_those_below():
    river = wander(612, 1, 2).ravel()
    river = np.convolve(river, np.ones(4), "valid")
    truth = np.column_stack([river[4 - lag : 604 - lag] for lag in range(5)])
    seen = truth + 0.02 * wander(600, 5, 0.1)
    seen[500:, 1:] = np.nan
    assert error(follow(seen, last=80)[0], truth, [2]) < 0.3 * river.std()


@pytest.mark.parametrize(
    ("scale", "offset", "step"),
    [(1, 273.15, 60), (1e-300, 0, 60), (1e9, 0, 60), (1, -20, 60), (1, 0, 0.25)],
)
def test_units_and_pace_do_not_matter(tidy, scale, offset, step):
    found = load(in_turn(rooms() * scale + offset), step=step).estimates(START + 399 * step)
    assert (found.estimate - offset) / scale == pytest.approx(tidy[0, -1], abs=1e-3)


def test_rain_is_never_negative_and_is_believed_after_a_dry_spell():
    truth = np.maximum(wander(400, 1, 1) + 0.1 * wander(400, 12, 1), 0) ** 2
    truth[370:399], truth[399] = 0, 8
    answers = follow(in_turn(truth), last=40, step=DAY)
    assert answers.min() == 0
    assert answers[0, -2].max() < 0.2
    assert answers[0, -1].min() > 3


def test_a_constant_field_is_estimated_at_its_value():
    estimate, sd, _, _ = follow(in_turn(np.full((60, 12), 20.31)), last=1)
    assert (estimate == 20.31).all()
    assert sd.max() < 0.01


def test_a_late_joiner_is_estimated_from_the_others_before_it_is_learned():
    truth = rooms(680, 13)
    seen = in_turn(truth, 3)
    seen[:560, 12] = np.nan
    assert error(follow(seen, network(12), last=60)[0], truth, 12) < 0.4


def test_a_jump_of_the_whole_network_is_soon_seen():
    truth = 60 + 5 * wander(780, 40, 30)
    truth[300:][np.arange(480) % 150 < 12] = 0
    assert gain(truth, k=5) < 0.7


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_young_trend_is_soon_followed(size, noise):
    truth = 20 + 0.5 * np.arange(41)[:, None] + noise * wander(41, size, 1)
    young = network(size)
    for step in range(40):
        load(truth[step : step + 1], young, start=START + 60 * step)
        missed = young.estimates(START + 60 * (step + 1)).estimate - truth[step + 1]
        assert np.abs(missed).max() < (1.5 if step < 12 else 0.5)


def test_positions_let_a_large_network_be_mapped_from_few_readings():
    random = np.random.default_rng(0)
    places = random.uniform(0, 10, (300, 2))
    waves = np.cos(places @ random.normal(0, 0.5, (2, 30)) + random.uniform(0, 7, 30))
    truth = wander(30, 30, 1) @ waves.T
    placed = [{"location": str(n), "lat": y, "lon": x} for n, (y, x) in enumerate(places.tolist())]
    errors = [
        error(follow(in_turn(truth, 70), into, last=2)[0], truth)
        for into in (Network(placed), network(300))
    ]
    assert errors[0] < 0.25 * truth.std() < errors[1] < truth.std()


def test_the_past_is_estimated_from_both_sides():
    truth = wander(600, 12, 30)
    seen = in_turn(truth, 2)
    past = load(seen).series(START + 60 * 500, START + 60 * 599, 60)
    assert error(past.estimate, truth) < 0.7 * error(last_values(seen), truth)
    assert 0.85 < coverage(figures(past), truth) < 0.96
    assert (past.measured == ~np.isnan(seen[500:])).all()


def test_last_july_is_estimated_at_julys_value():
    days = np.arange(400)[:, None]
    truth = 10 - 10 * np.cos(days / 58) + 0.3 * wander(400, 6, 2)
    july = load(in_turn(truth, 2), step=DAY).estimates(START + 195 * DAY)
    assert july.estimate == pytest.approx(truth[195], abs=1)


@pytest.mark.parametrize("size", [12, 150])
def test_a_cell_is_the_same_however_it_is_asked_for(size):
    loaded = load(in_turn(rooms(120, size), size // 4))
    whole = loaded.series(START, START + 9000, 450)
    for index in 0, 7, 15, 20:
        alone = loaded.estimates(whole.times[index], locations=["3", "11"])
        assert figures(alone) == pytest.approx(figures(whole)[:, index, [3, 11]], abs=1e-8)


def test_a_long_gap_is_bridged_from_its_ends():
    truth = wander(3000, 6, 1e4) + 5 * np.arange(6)
    seen = truth.copy()
    seen[1000:1400, 0] = seen[:2000, 1] = np.nan
    filled = load(seen).series(START + 60 * 1000, START + 60 * 1399, 60).estimate
    assert error(filled, truth[:1400], 0) < 0.25
    assert np.isfinite(filled).all()


@pytest.mark.parametrize(("step", "k"), [(60, 30), (60, 4), (3600, 30)])
def test_intervals_keep_growing_for_random_walks_that_go_unread(step, k):
    random = np.random.default_rng(0)
    truth = random.normal(size=(300, 30)).cumsum(axis=0)
    loaded = load(in_turn(truth, k), step=step)
    for days in 1, 7, 30, 180:
        later = truth[-1] + random.normal(size=(50, 30)) * np.sqrt(days * DAY / step)
        found = loaded.estimates(START + step * 299 + days * DAY)
        assert 0.8 < np.mean((found.low <= later) & (later <= found.high)) < 0.999


@pytest.mark.parametrize("hours", [24, 168])
def test_intervals_for_random_walks_have_no_dip_after_a_long_record(hours):
    random = np.random.default_rng(2)
    truth = random.normal(size=(3000, 10)).cumsum(axis=0)
    later = truth[-1] + random.normal(size=(200, 10)) * np.sqrt(hours)
    found = load(truth, step=3600).estimates(START + 3600 * (2999 + hours))
    assert np.mean((found.low <= later) & (later <= found.high)) > 0.8


def test_a_past_reading_that_was_never_confirmed_is_allowed_for_at_its_own_time():
    truth = 20 + wander(60, 4, 3)
    truth[40, 0] = 85
    loaded = load(truth)
    before, then = (loaded.estimates(START + 60 * step, above=50) for step in (39.5, 40))
    assert before.high[0] < 50 < 85 == then.high[0]
    assert before.chance_above[0] < 0.1 < 0.5 <= then.chance_above[0]
    assert then.estimate[0] < 50


def test_a_lone_reading_is_doubted_more_as_it_ages():
    lone = load(np.array([[20.0]]))
    soon, later = (lone.estimates(START + days * DAY) for days in (1, 365))
    assert later.sd > 5 * soon.sd > 0
    assert later.estimate == pytest.approx(20)


def test_an_interval_reaches_below_zero_before_the_first_frost_in_any_unit():
    truth = np.linspace(8, 0.5, 100)[:, None] + 0.15 * wander(100, 4, 3).clip(-2)
    celsius, kelvin = (load(truth + it).estimates(START + 60 * 130).low for it in (0, 273.15))
    assert celsius.max() < 0
    assert kelvin - 273.15 == pytest.approx(celsius, abs=1e-3)


def test_a_valid_range_bounds_the_interval_and_the_chances():
    loaded = load(rooms(100), valid_range=(15, 25))
    found = loaded.estimates(START + 365 * DAY, above=25, below=15)
    assert (found.low.min(), found.high.max()) == (15, 25)
    assert not found.chance_above.any()
    assert not found.chance_below.any()


def test_flows_that_all_stop_are_estimated_at_zero():
    hours = np.arange(600)[:, None]
    truth = np.geomspace(5, 100, 8) * (1 + 0.3 * np.sin(hours / 3.82) + 0.05 * wander(600, 8, 9))
    truth[-8:] = 0
    stopped = load(in_turn(truth, 2), step=3600)
    for hour in 599, 611, 623:
        assert np.abs(stopped.estimates(START + 3600 * hour).estimate).max() < 0.1


def test_stated_chances_come_true_as_often_as_stated():
    truth = rooms(1500)
    found = load(in_turn(truth), above=20.3).series(START, START + 60 * 1499, 60)
    for low in 0.1, 0.4, 0.7:
        stated = (low < found.chance_above) & (found.chance_above < low + 0.2)
        assert (truth > 20.3)[stated].mean() == pytest.approx(low + 0.1, abs=0.07)


def test_a_weekly_rota_is_not_mistaken_for_a_weekly_cycle():
    assert gain(wander(500, 14, 300) + 0.02 * wander(500, 14, 1, 1), k=2, step=DAY) < 1.1
