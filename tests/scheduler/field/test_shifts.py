"""Shifts: which location, since when and by how much, and who must not be blamed."""

import numpy as np
import pytest

from replay.datasets import load as load_table
from scheduler import Engine, Readings
from scheduler.estimating import shifts as listing
from scheduler.field.ramps import offset
from scheduler.field.shifts import find_shifts
from scheduler.screening import Stretch
from tests.scheduler.field.feeding import (
    START,
    coverage,
    error,
    figures,
    follow,
    in_turn,
    load,
    network,
    wander,
)

STEPS, ONSET = 600, 360
TIMES = START + 60 * np.arange(STEPS)
STEP = 1.0 * (np.arange(STEPS) >= ONSET)
DRIFT = np.maximum(np.arange(STEPS) - ONSET, 0) / (STEPS - 1 - ONSET)


def sound(size=8, seed=0):
    """Temperatures that share their weather, with a standard deviation of about 1."""
    return (
        20 + np.arange(size) + wander(STEPS, 1, 8, seed) + 0.25 * wander(STEPS, size, 2, seed + 1)
    )


def with_faults(values, faults):
    values = values.copy()
    for column, fault in faults.items():
        values[:, column] += fault
    return values


def found(values, into=None, **settings):
    return {int(it.location): it for it in load(values, into, **settings).shifts(whole=True)}


def serviced(step, size=8):
    into = network(size)
    into.put_locations([{"location": "3", "serviced_at": START + 60 * step}])
    return into


@pytest.mark.parametrize("seed", range(0, 10, 2))
def test_sound_sensors_are_not_blamed(seed):
    assert not found(sound(seed=seed))


@pytest.mark.parametrize("size", [1, -0.6, 1e6])
def test_a_step_is_dated_and_sized_and_its_neighbours_are_not_blamed(size):
    [(column, shift)] = found(with_faults(sound(), {3: size * STEP})).items()
    assert (column, shift.quantity, shift.kind) == (3, "value", "step")
    assert shift.since == pytest.approx(TIMES[ONSET], abs=3 * 60)
    assert shift.size == pytest.approx(size, rel=0.15)


@pytest.mark.parametrize("size", [1.5, -30])
def test_a_drift_has_its_present_size(size):
    [(column, shift)] = found(with_faults(sound(), {3: size * DRIFT})).items()
    assert (column, shift.kind) == (3, "drift")
    assert shift.since == pytest.approx(TIMES[ONSET], abs=40 * 60)
    assert shift.size == pytest.approx(size, rel=0.15)
    assert shift.size_at(TIMES) == pytest.approx(size * DRIFT, abs=0.15 * abs(size))


def test_a_drift_is_not_confused_with_the_season():
    season = 20 * np.cos(2 * np.pi * np.arange(STEPS) / STEPS)[:, None]
    shift = found(with_faults(sound() + season, {3: 3 * DRIFT}))[3]
    assert shift.since == pytest.approx(TIMES[ONSET], abs=40 * 60)


def test_a_drift_that_levels_off_stops_growing():
    fault = 3 * np.clip((np.arange(STEPS) - 150) / 200, 0, 1)
    shift = found(with_faults(sound(), {3: fault}))[3]
    assert shift.size_at(TIMES) == pytest.approx(fault, abs=0.4)


def test_two_steps_at_one_location_are_one_shift():
    shift = found(with_faults(sound(), {3: 2 * STEP + 2 * (np.arange(STEPS) >= 480)}))[3]
    assert (shift.since, shift.size) == (TIMES[ONSET], pytest.approx(4, rel=0.1))


def test_two_locations_can_shift_at_once():
    shifts = found(with_faults(sound(), {1: 2 * STEP, 5: 2 * STEP, 6: -3 * DRIFT}))
    sizes = {column: shift.size for column, shift in shifts.items()}
    assert sizes == pytest.approx({1: 2, 5: 2, 6: -3}, rel=0.15)


@pytest.mark.parametrize("steps", [slice(200, 400), slice(500, 501), slice(-4, None)])
def test_a_change_that_is_over_or_has_only_just_come_is_not_listed(steps):
    values = sound()
    values[steps, 3] += 3
    assert not found(values)


@pytest.mark.parametrize("shape", [STEP, DRIFT], ids=["step", "drift"])
@pytest.mark.parametrize("sharing", [4, 8])
def test_a_change_that_neighbours_share_is_weather(shape, sharing):
    assert not found(with_faults(sound(), dict.fromkeys(range(sharing), 4 * shape)))


def test_it_takes_a_third_location_to_say_which_of_two_is_right():
    three = with_faults(sound(3), {0: 3 * STEP})
    assert list(found(three)) == [0]
    assert not found(three[:, :2])
    assert not found(np.c_[three[:, :2], wander(STEPS, 3, 8, seed=9)])
    three[250:, 2] = np.nan
    assert not found(three)


def test_two_against_two_is_a_tie_but_three_outvote_two():
    faults = {0: 3 * STEP, 1: 3 * STEP}
    assert not found(with_faults(sound(4), faults))
    assert set(found(with_faults(sound(5), faults))) == {0, 1}


@pytest.mark.parametrize("fault", [STEP, DRIFT], ids=["step", "drift"])
@pytest.mark.parametrize("level", [0.0, 10.1])
def test_a_shift_is_found_among_constant_readings(fault, level):
    shifts = found(with_faults(np.full((STEPS, 6), level), {1: fault}))
    assert {column: it.size for column, it in shifts.items()} == pytest.approx({1: 1}, rel=0.1)


def test_a_sharp_step_is_found_in_a_series_that_wanders_on_its_own():
    wells = 0.02 * np.random.default_rng(0).normal(size=(STEPS, 6)).cumsum(axis=0)
    [(column, shift)] = found(with_faults(wells, {2: 0.3 * STEP})).items()
    assert (column, shift.since) == (2, TIMES[ONSET])
    assert shift.size == pytest.approx(0.3, rel=0.15)
    assert not found(wells + 0.3 * STEP[:, None])


@pytest.mark.slow
@pytest.mark.parametrize(("pace", "noise", "most"), [(0.05, 0, 0.05), (0.1, 0.5, 0.08)])
def test_locations_that_all_wander_apart_are_seldom_blamed_but_a_fault_is(pace, noise, most):
    def wells(seed):
        draw = np.random.default_rng(seed)
        own = pace * draw.normal(size=(STEPS, 12)).cumsum(axis=0)
        return 3 * wander(STEPS, 1, 20, seed) + own + noise * draw.normal(size=own.shape)

    assert np.mean([len(sizes_in(TIMES, wells(seed))) / 12 for seed in range(200, 220)]) <= most
    assert 3 in sizes_in(TIMES, with_faults(wells(200), {3: 20 * DRIFT}))


def test_faults_are_found_even_if_most_locations_have_one():
    faults = {it: 3 * (np.arange(STEPS) >= 120 + 90 * it) for it in range(5)}
    assert set(found(with_faults(sound(), faults))) == set(faults)


def test_a_step_is_found_when_few_locations_are_read_at_a_time():
    shifts = found(in_turn(with_faults(sound(12), {3: 1.5 * STEP}), k=2))
    assert {column: it.size for column, it in shifts.items()} == pytest.approx({3: 1.5}, rel=0.2)


@pytest.mark.slow
def test_faults_are_found_among_thousands_of_locations():
    size, faulty = 2400, [7, 1200, 2399]
    regions = np.repeat(wander(150, size // 20, 3, seed=1), 20, axis=1)
    values = regions + 0.2 * wander(150, size, 1, seed=2)
    values[90:, faulty] += 2
    shifts = found(values)
    assert set(faulty) <= set(shifts)
    assert len(shifts) < 2 * len(faulty)


@pytest.mark.parametrize(("scale", "zero"), [(1e-300, 0), (1e200, 0), (1, 1e9)])
def test_the_unit_does_not_matter(scale, zero):
    values = with_faults(sound(), {3: STEP})
    assert found(values * scale + zero)[3].size / scale == pytest.approx(
        found(values)[3].size, 1e-4
    )


def test_constant_and_identical_readings_have_no_shifts():
    assert not found(np.ones((STEPS, 4)))
    assert not found(np.repeat(sound(1), 4, axis=1))


def test_the_comparison_parts_at_the_shift():
    shift = found(with_faults(sound(), {3: 2 * STEP}))[3]
    times, readings, others = shift.comparison
    assert readings - others == pytest.approx(2 * (times >= shift.since), abs=0.9)
    assert sorted(shift.neighbours) == list("0124567")


@pytest.mark.parametrize("turn", [40, -170])
def test_a_turned_wind_vane(turn):
    truth = (90 * wander(STEPS, 1, 10) + 10 * wander(STEPS, 6, 1, seed=1)) % 360
    values = with_faults(truth, {3: turn * STEP}) % 360
    [(column, shift)] = found(values, kind="angle").items()
    assert (column, shift.kind, shift.size) == (3, "step", pytest.approx(turn, abs=4))
    corrected = shift.without(TIMES, values[:, 3])
    assert ((corrected >= 0) & (corrected < 360)).all()
    assert np.abs((corrected - truth[:, 3] + 180) % 360 - 180).max() < 4


def test_a_meter_that_counts_too_slowly_drifts_and_a_reset_is_no_shift():
    use = np.exp(0.4 * wander(STEPS, 1, 10) + 0.1 * wander(STEPS, 6, 1, seed=1))
    lost = 0.3 * STEP * use[:, 3]
    totals = with_faults(use, {3: -lost}).cumsum(axis=0)
    totals[450:, 5] -= totals[449, 5]
    [(column, shift)] = found(totals, kind="total").items()
    assert (column, shift.kind, shift.size) == (3, "drift", pytest.approx(-lost.sum(), rel=0.2))


def test_corrected_rain_is_never_negative():
    rain = np.maximum(wander(STEPS, 1, 1) + 0.3 * wander(STEPS, 6, 1, seed=1), 0) ** 2
    values = with_faults(rain, {3: STEP + 0.05 * STEP * wander(STEPS, 1, 1, seed=2)[:, 0]})
    shift = found(values)[3]
    assert shift.size == pytest.approx(1, rel=0.1)
    assert shift.without(TIMES, values[:, 3]).min() == 0


@pytest.mark.parametrize("fault", [2 * STEP, 4 * DRIFT], ids=["step", "drift"])
@pytest.mark.parametrize("step", [480, STEPS + 10])
def test_servicing_clears_a_shift_that_began_earlier(fault, step):
    into = load(with_faults(sound(), {3: fault}))
    assert into.shifts()
    into.put_locations([{"location": "3", "serviced_at": START + 60 * step}])
    assert not into.shifts()


@pytest.mark.parametrize("step", [ONSET - 1, ONSET - 0.5, ONSET])
def test_the_level_may_step_at_a_servicing(step):
    assert not found(with_faults(sound(), {3: 3 * STEP}), serviced(step))


def test_a_shift_after_a_servicing_is_listed_without_the_step_there():
    values = with_faults(sound(), {3: 3 * (np.arange(STEPS) >= 200) - 2 * STEP})
    shift = found(values, serviced(200))[3]
    assert (shift.since, shift.size) == (TIMES[ONSET], pytest.approx(-2, rel=0.15))


def test_the_search_is_repeated_seldom_and_depends_on_the_readings_alone(monkeypatch):
    searches, search = [], listing.find_shifts
    monkeypatch.setattr(listing, "find_shifts", lambda *it: searches.append(1) or search(*it))
    values = with_faults(sound(), {3: 2 * STEP})
    stepwise = load(values[:550])
    for step in range(550, STEPS):
        load(values[step : step + 1], stepwise, start=TIMES[step]).shifts()
    assert len(searches) <= 5
    assert stepwise.shifts() == load(values).shifts() != []


def test_a_shift_changes_no_status_and_no_reading():
    values = with_faults(sound(), {3: 2 * STEP})
    into = load(values)
    assert into.shifts()
    now = into.estimates(TIMES[-1])
    assert set(now.status) == {"ok"}
    assert (now.estimate == values[-1]).all()


@pytest.mark.slow
def test_a_drift_spares_the_neighbours_and_is_followed_by_its_own_estimates():
    fault = 12 * np.maximum(np.arange(STEPS) - 150, 0) / 450
    truth, others = sound(), [0, 1, 2, 4, 5, 6, 7]
    faulty = with_faults(truth, {3: fault})
    before, after = (follow(in_turn(each, k=2), last=80) for each in (truth, faulty))
    assert error(after[0], truth, others) < 1.05 * error(before[0], truth, others)
    assert error(after[0], faulty, [3]) < 1.15 * error(before[0], truth, [3])
    assert coverage(after, faulty) > 0.82


def test_counts_that_halve_are_listed_but_not_corrected_by_an_offset():
    day = np.maximum(np.sin(np.arange(STEPS) * np.pi / 5) + 0.5, 0)[:, None]
    counts = 100 * day * (1 + 0.1 * wander(STEPS, 6, 1))
    halved, lifted = (
        load(with_faults(counts, {3: -STEP * counts[:, 3] / 2})),
        load(with_faults(counts, {3: 40 * STEP})),
    )
    assert [it.location for it in halved.shifts() + lifted.shifts()] == ["3", "3"]
    assert not halved.snapshot().model.field.parameters.shifts
    assert lifted.snapshot().model.field.parameters.shifts


def test_alarms_follow_the_shifted_readings():
    seen = with_faults(sound(), {3: 10 * (np.arange(STEPS) >= 200)})
    seen[-3:, 3] = np.nan
    into = load(seen, above=28)
    assert into.shifts()
    assert into.estimates(TIMES[-1]).chance_above[3] > 0.99


def test_a_new_location_does_not_inherit_the_shift_of_the_one_beside_it():
    def estimates(fault):
        placed = [{"location": str(row), "lat": row, "lon": 0} for row in range(8)]
        into = load(with_faults(sound(), {3: fault}), Engine(placed, step_seconds=60))
        into.put_locations([{"location": "new", "lat": 3.01, "lon": 0}])
        into.observe("new", 23.0, TIMES[-1])
        return figures(into.estimates(TIMES[-1] + 6000))[0, -1]

    assert estimates(40 * np.arange(STEPS) / STEPS) == pytest.approx(estimates(0), abs=1)


def sizes_in(times, values):
    """The present size of each shift. Filling a network would take far longer than the search."""
    steps, rows = np.isfinite(values).nonzero()
    readings, count = Readings.of(rows, times[steps], values[steps, rows]), values.shape[1]
    tracks = Stretch(readings, np.arange(count, dtype=np.uint32), "level").believed
    found = find_shifts(tracks, np.full((count, 2), np.nan), "level", np.full(count, np.nan))
    return {row: offset(it.listed, times[-1]).item() for row, it in found.items()}


@pytest.mark.slow
def test_a_logger_that_drifts_a_metre_a_year_among_wells(shared_data):
    table = load_table(shared_data / "swiss_groundwater.csv").head(3000)
    years = np.maximum(table.times - table.times[1800], 0) / (365.25 * 86400)
    sizes = [
        sizes_in(table.times, with_faults(table.values, {it: years})).get(it, 0) for it in range(28)
    ]
    assert np.mean(np.abs(np.array(sizes) / years[-1] - 1) < 0.25) >= 0.7


@pytest.mark.slow
@pytest.mark.parametrize("name", ["era5_uk_t2m", "danube_discharge", "beijing_pm25"])
def test_steps_in_real_records(shared_data, name):
    table = load_table(shared_data / f"{name}.csv").head(3000)
    values, late = table.values, np.arange(len(table.times)) > 0.6 * len(table.times)
    assert len(sizes_in(table.times, values)) <= 1
    for station in (1, 5, 10):
        size = np.nanstd(values[:, station])
        sizes = sizes_in(table.times, with_faults(values, {station: size * late}))
        assert sizes[station] == pytest.approx(size, rel=0.25)
        assert len(sizes) <= 2
