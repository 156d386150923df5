"""Angles, meter totals, and the floors and ceilings on which levels rest."""

import numpy as np
import pandas as pd
import pytest

from scheduler import Network
from tests.scheduler.field.feeding import START, in_turn, load, wander

HOUR = 3600.0
EIGHT_TABLES = [
    *("ireland_wind", "thurston_wa_rain", "era5_uk_t2m", "beijing_pm25", "danube_discharge"),
    *("intel_lab_temperature_preprocessed", "swiss_groundwater", "auckland_pedestrians"),
]


def awkward(shared_data, name):
    return pd.read_csv(shared_data / "awkward" / name, index_col=0).to_numpy()


def filled(seen, every=HOUR, **settings):
    loaded = load(seen, step=HOUR, **settings)
    return loaded, loaded.series(START, START + HOUR * (len(seen) - 1), every)


def off_north(angles):
    return np.abs((angles + 180) % 360 - 180)


def meters(steps=200, size=4):
    return 1000 + np.random.default_rng(0).exponential(2, (steps, size)).cumsum(axis=0)


def test_a_north_wind_is_recognised_and_stays_north(shared_data):
    loaded, series = filled(awkward(shared_data, "wind_north.csv"), HOUR / 2)
    assert loaded.kind() == "angle"
    assert ((series.estimate >= 0) & (series.estimate < 360)).all()
    assert off_north(series.estimate).max() < 25
    assert (series.low > series.high).any()
    assert series.sd.max() < 25
    assert set(loaded.estimates(START + 47 * HOUR).status) == {"ok"}


def test_a_wind_that_veers_all_the_way_round_is_followed():
    truth = (120 * wander(600, 1, 60) + np.arange(600)[:, None] + 5 * wander(600, 6, 2, 1)) % 360
    _, series = filled(in_turn(truth, 2), kind="angle")
    errors = off_north(series.estimate - truth)
    assert np.sqrt(np.mean(errors**2)) < 8
    inside = (truth - series.low) % 360 <= (series.high - series.low) % 360
    assert inside[~series.measured].mean() > 0.85


def test_an_angles_chance_runs_from_its_threshold_to_north():
    loaded = load(5 * wander(100, 3, 1) % 360, kind="angle")
    found = loaded.estimates(START + 60 * 130, above=180, below=90)
    assert found.chance_above == pytest.approx(0.5, abs=0.2)
    assert found.chance_above + found.chance_below == pytest.approx(1, abs=1e-3)


def test_a_meter_that_drops_to_zero_and_returns_never_runs_backwards(shared_data):
    seen = awkward(shared_data, "meter_two_zeros.csv")
    loaded, series = filled(seen, HOUR / 2)
    assert loaded.kind() == "total"
    assert (np.diff(series.estimate, axis=0) >= 0).all()
    assert not series.measured[::2][seen == 0].any()


def test_an_idle_meter_is_not_stuck():
    seen = meters()
    seen[-30:, 0] = seen[-30, 0]
    found = load(seen).estimates(START + 60 * 199.5)
    assert found.status[0] == "ok"
    assert seen[-1, 0] <= found.low[0] <= found.estimate[0] < seen[-1, 0] + 3


def test_a_total_goes_on_from_a_reset():
    truth = meters()
    truth[150:, 0] -= truth[149, 0]
    loaded, series = filled(in_turn(truth, 2))
    assert loaded.kind() == "total"
    assert np.abs(series.estimate - truth).max() < 15
    ahead = loaded.estimates(START + HOUR * 219)
    assert ahead.estimate - truth[-1] == pytest.approx(40, abs=15)
    assert (ahead.low >= truth[-2]).all()


def test_a_total_lies_between_the_readings_on_either_side():
    truth = meters()
    seen = pd.DataFrame(in_turn(truth, 1))
    _, series = filled(seen.to_numpy())
    assert not (series.low < seen.ffill().to_numpy()).any()
    assert not (series.high > seen.bfill().to_numpy()).any()


@pytest.mark.parametrize(
    ("truth", "kind", "next_two"),
    [(meters(), "total", meters()[-1] - [[1], [2]]), (9 * wander(200, 4, 1) % 360, "angle", 400)],
)
def test_readings_that_contradict_a_recognised_kind_end_it(truth, kind, next_two):
    recognised, declared = load(truth), load(truth, kind=kind)
    assert recognised.kind() == kind
    for each in recognised, declared:
        load(next_two + np.zeros((2, 4)), each, start=START + 60 * 200)
    assert (recognised.kind(), declared.kind()) == ("level", kind)


def test_each_quantity_has_a_kind_of_its_own_which_is_saved():
    network = Network(quantities={"speed": {}, "direction": {"kind": "angle"}}, kind="level")
    saved = Network.from_state(network.state())
    assert (saved.settings.kind, saved.kind("direction")) == ("level", "angle")
    with pytest.raises(ValueError, match="kind"):
        network.configure(kind="bearing")


def test_a_heater_that_switches_between_zero_and_350_is_no_angle():
    on = np.random.default_rng(0).random((300, 3)) < 0.5
    assert load(on * (350 + 2 * wander(300, 3, 1))).kind() == "level"


@pytest.mark.slow
@pytest.mark.parametrize("name", EIGHT_TABLES)
def test_no_real_level_is_taken_for_another_kind_at_any_point(shared_data, name):
    table = pd.read_csv(shared_data / f"{name}.csv", index_col=0).to_numpy()[:3000]
    for columns in table, *table.T[:, :, None]:
        growing, done = None, 0
        for stop in np.unique(np.geomspace(2, len(table), 25).astype(int)).tolist():
            growing = load(columns[done:stop], growing, start=START + 60 * done)
            assert growing.kind() == "level"
            done = stop


def test_humidity_stays_under_the_ceiling_on_which_it_rests(shared_data):
    _, series = filled(awkward(shared_data, "humidity_over_100.csv"), HOUR / 2)
    assert series.high.max() == 100


def test_sunlight_is_zero_at_night_and_is_foreseen_by_day():
    hours = np.arange(24 * 20)[:, None]
    sun = 800 * np.maximum(np.sin((hours - 6) * np.pi / 12), 0).round(9)
    truth = sun * (0.7 + 0.15 * wander(480, 1, 20) + 0.05 * wander(480, 7, 2, 1)).clip(0.1)
    loaded = load(in_turn(truth, 2)[:-22], step=HOUR)
    series = loaded.series(START, START + HOUR * 479, HOUR)
    assert not series.estimate[sun[:, 0] == 0].any()
    assert series.estimate[-12] == pytest.approx(truth[-12], rel=0.5)
