"""Which locations are picked."""

import numpy as np
import pytest

from scheduler.field import Field, Objective, choose, learn
from scheduler.readings import Readings
from scheduler.record import Record
from scheduler.screening import Evidence
from tests.scheduler.field.feeding import START, in_turn, load, network, rooms, wander

END = START + 300 * 60


def field_of(seen):
    size, (steps, rows) = seen.shape[1], (~np.isnan(seen)).nonzero()
    readings = Readings.of(rows, START + 60 * steps, seen[steps, rows])
    ids, positions = np.arange(size, dtype=np.uint32), np.full((size, 2), np.nan)
    evidence = Evidence(ids, Record().merged(readings))
    return Field(learn(evidence, positions), evidence, positions)


def picks(fields, k, taken=(), weights=1.0, planned=None, reports=True, **stake):
    """`fields` maps each to its weight."""
    tracks = next(iter(fields)).evidence.newest().tracks
    last_time = np.where(np.diff(tracks.edges), tracks.time[tracks.edges[1:] - 1], np.nan)
    size, taken = len(last_time), np.array(taken, np.intp)
    reports, weights = np.broadcast_to(reports, size), np.broadcast_to(weights, size)
    objectives = [Objective(field, weight, reports, **stake) for field, weight in fields.items()]
    free, idle = np.setdiff1d(np.arange(size), taken), np.fmin(END - last_time, END)
    return choose(objectives, free, taken, weights, k, END, idle, planned)


@pytest.fixture(scope="module")
def groups():
    """Even locations move as one, and odd ones as another."""
    return {field_of(in_turn(np.tile(wander(300, 2, 2), 6) + 0.1 * wander(300, 12, 2, 1), 5)): 1}


def test_each_pick_is_made_given_the_ones_before(groups):
    rows, gains = picks(groups, 3)
    assert rows[0] % 2 != rows[1] % 2
    assert gains[2] < gains[1] / 3


@pytest.mark.parametrize("group", [0, 1])
def test_a_group_that_is_being_polled_or_will_be_is_left_alone(groups, group):
    assert picks(groups, 1, taken=[group])[0][0] % 2 != group
    for time in END, END + 1:
        planned = Readings.of([group], [time], [np.nan])
        assert picks(groups, 1, planned=planned)[0][0] % 2 != group


@pytest.mark.parametrize("group", [0, 1])
def test_weights_steer_the_polls_and_so_does_who_reports(groups, group):
    inside = np.arange(12) % 2 == group
    assert picks(groups, 1, weights=1 + 9 * inside)[0][0] % 2 == group
    assert inside[picks(groups, 6, reports=inside)[0]].all()


@pytest.mark.parametrize("side", ["above", "below"])
@pytest.mark.parametrize("group", [0, 1])
def test_polls_go_where_a_crossing_is_in_doubt(groups, side, group):
    estimate = next(iter(groups)).series(np.arange(12), np.array([END], float)).first().estimate
    thresholds = estimate + np.where(np.arange(12) % 2 == group, 0, [np.nan, 50] * 6)
    assert picks(groups, 1, **{side: thresholds})[0][0] % 2 == group


def test_a_bonus_is_added_to_the_gain(groups):
    plain, raised = (picks(groups, 1, bonus=np.full(12, each)) for each in (0, 2.0))
    assert raised[1] == pytest.approx(plain[1] + 2)
    assert picks(groups, 1, bonus=5.0 * (np.arange(12) == 7))[0] == [7]


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_quantities_count_by_their_weights_and_not_their_units(unit):
    lively = [wander(300, 6, 3, row) * (1 + 3 * (np.arange(6) == row)) for row in (1, 4)]
    one, other = field_of(lively[0]), field_of(lively[1] * unit)
    assert set(picks({one: 1, other: 1}, 2)[0]) == {1, 4}
    assert picks({one: 5, other: 1}, 1)[0] == [1]
    assert picks({one: 1, other: 5}, 1)[0] == [4]


def test_k_may_be_every_location_of_a_large_network():
    seen = rooms(5, 210)
    seen[:, 200:] = np.nan
    rows, gains = picks({field_of(seen): 1}, 1000, taken=[3])
    assert sorted(rows) == [row for row in range(210) if row != 3]
    assert np.isfinite(gains).all()


def polls(truth, k=2, step=60.0, skew=0.0):
    polled, picked = network(truth.shape[1], k, step), []
    for now, row in enumerate(truth):
        picked.append([int(name) for name in polled.schedule(START + step * now).locations])
        for each in picked[-1]:
            late = np.broadcast_to(skew, row.shape)[each]
            polled.observe(str(each), row[each], START + step * now + late)
    return np.array(picked)


def test_picks_do_not_depend_on_units():
    truth = rooms(80)
    usual = polls(truth)
    for other in truth + 273.15, truth * 1e-9:
        assert (polls(other) == usual).all()


@pytest.mark.parametrize("fast", [1, 8])
@pytest.mark.parametrize("skew", [35, 300])
def test_fast_clocks_neither_hog_nor_starve(fast, skew):
    picked = polls(20 + wander(300, 8, 30), k=1, step=10, skew=skew * (np.arange(8) < fast))
    counts = np.bincount(picked[100:].ravel(), minlength=8)
    assert 12 <= counts.min() <= counts.max() <= 50


def test_a_plan_spreads_its_polls():
    plan = load(in_turn(wander(300, 12, 30))).plan(END, steps=4)
    assert len({name for schedule in plan for name in schedule.locations}) >= 10
