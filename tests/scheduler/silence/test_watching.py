"""Watching nodes: their bands, their budget, and what is kept of both."""

import numpy as np
import pytest

from replay.datasets import load
from replay.evaluation import choose_k, evaluate
from scheduler import Engine
from tests.scheduler.rig import restored, saved
from tests.scheduler.silence.nodes import STEP, Field, holds, time_of, walks


def watcher(*readings, location=(), **settings):
    network = Engine([{"location": "a", "watches": True, **dict(location)}], step_seconds=STEP)
    network.configure(**settings)
    for step, value in enumerate(readings):
        network.observe("a", value, time_of(step))
        network.wake("a", time_of(step))
    return network


def test_only_a_watching_node_gets_bands_even_before_its_first_reading():
    network = watcher(below=4)
    network.observe("b", 1.0, time_of(0))
    assert network.wake("a", time_of(0)) > time_of(0) < network.wake("b", time_of(0))
    assert network.bands("b") == {}
    assert 4 == network.bands("a")["value"]["low"] < network.bands("a")["value"]["high"]


@pytest.mark.parametrize("readings", [[0.0], [5.0, 5.0], [1e-9, 3e-9], [1e300, -1e300], [1, 2, 90]])
def test_a_band_is_finite_and_holds_the_reading(readings):
    band = watcher(*map(float, readings)).bands("a")["value"]
    assert -np.inf < band["low"] <= readings[-1] <= band["high"] < np.inf


@pytest.mark.parametrize("seed", range(20))
def test_bands_stay_finite_whatever_is_reported_or_left_out(seed):
    random = np.random.default_rng(seed)
    kind, below = random.choice(["level", "angle", "total"]).item(), [None, 0.0, 20.0][seed % 3]
    network = watcher(quantities={"temp": {"kind": kind, "below": below}, "damp": {}})
    choices = [None, None, 0.0, 20.0, 20.1, 359.0, 1e-300, -1e300, 1e300][: 5 + seed % 5]
    for step in range(25):
        if random.random() < 0.8:
            temp, damp = (choices[it] for it in random.integers(len(choices), size=2))
            network.observe("a", {"temp": temp, "damp": damp}, time_of(step))
        network.wake("a", time_of(step))
        ends = [end for band in network.bands("a").values() for end in band.values()]
        assert len(ends) == 4
        assert np.isfinite(ends).all()
    assert restored(network).bands("a") == network.bands("a")


def test_quantities_with_weight_or_a_threshold_get_a_band():
    quantities = {"temp": {}, "volts": {"weight": 0, "below": 2.9}, "signal": {"weight": 0}}
    readings = [{"temp": 4.0 + it, "volts": 3.2 - it / 99, "signal": -80.0 + it} for it in range(3)]
    bands = watcher(*readings, quantities=quantities).bands("a")
    assert list(bands) == ["temp", "volts"]
    assert bands["volts"]["low"] == 2.9
    assert bands["volts"]["high"] > 4


def test_a_node_that_asks_again_gets_the_same_band_but_for_a_new_threshold():
    network = watcher(3.0, 1.0)
    wake_at, band = network.wake("a", time_of(1)), network.bands("a")["value"]
    assert band["low"] < 0.9
    network.configure(below=0.9)
    assert network.wake("a", time_of(1) + 5) == wake_at
    assert network.bands("a")["value"] == {"low": 0.9, "high": band["high"]}


@pytest.mark.parametrize(
    ("value", "settings", "inside", "outside"),
    [
        (355.0, {}, [355, 360, 0, 3], [180]),
        (360.0, {"above": 400}, [360], [180]),
        (3.0, {"above": 300}, [0, 3], [359]),
        (357.0, {"below": 40}, [357, 360], [1]),
    ],
)
def test_an_angles_band_runs_clockwise(value, settings, inside, outside):
    band = watcher((value + 30) % 360, value, kind="angle", **settings).bands("a")["value"]
    assert all(0 <= end <= 360 for end in band.values())
    assert [holds(band, it) for it in inside + outside] == [it in inside for it in inside + outside]


@pytest.mark.parametrize("side", ["below", "above"])
def test_every_alarm_is_known_in_its_own_step(side):
    values = 20 + np.sin(walks(400, sd=0.4))
    field, sign = Field(values, **{side: 20.0}).run(60), 1 if side == "above" else -1
    starts = 0
    for step in range(60, 400):
        began = (sign * (values[step] - 20) > 0) & (sign * (values[step - 1] - 20) <= 0)
        field.run(1)
        if began.any():
            chance = getattr(field.network.estimates(field.at), f"chance_{side}")
            assert (chance[began] >= 0.5).all()
            starts += began.sum()
    assert starts > 50


def test_a_reading_that_hovers_at_the_threshold_causes_no_chatter():
    values = walks(400)
    values[:, 0] = 20 + 0.01 * (-1) ** np.arange(400)
    field = Field(values)
    field.network.put_locations([{"location": "s0", "below": 20}])
    assert field.run().sent[100:, 0].sum() < 30


def test_the_end_of_a_small_streams_alarm_is_reported_too():
    values = walks(600, sd=2)
    values[:, 0] = 1 + 0.1 * np.sin(np.arange(600) / 15)
    field = Field(values)
    field.network.put_locations([{"location": "s0", "above": 1.05}])
    sent = field.run().sent[200:, 0]
    starts = (values[200:, 0] > 1.05) & (values[199:-1, 0] <= 1.05)
    assert sent[starts].tolist() == [True] * 4


def test_the_sleep_keeps_to_the_locations_limits():
    assert watcher(1.0, 2.0, location={"max_age_seconds": 120}).wake("a", time_of(1)) == time_of(3)
    rested = watcher(1.0, location={"min_interval_seconds": 3600}).wake("a", time_of(0))
    assert rested == time_of(60)


@pytest.mark.parametrize(("n", "k", "sd"), [(8, 1, 0.2), (24, 3, 1e-4), (12, 6, 500)])
def test_reports_average_k_a_step(n, k, sd):
    sent = Field(walks(600, n, sd=sd), k).run().sent
    assert 0.92 < sent.sum() / 600 / k <= 1.02


def test_the_budget_holds_when_the_weather_turns_ten_times_livelier():
    values = np.diff(walks(2001), axis=0) * np.where(np.arange(2000) < 500, 1, 10)[:, None]
    assert 0.9 < Field(values.cumsum(axis=0)).run().sent[1200:].sum() / 800 <= 1.02


def test_watching_sleeping_and_polled_locations_share_the_budget():
    groups = {"asleep": [f"s{i}" for i in range(6)], "polled": [f"s{i}" for i in range(6, 11)]}
    rates = Field(walks(500, n=20), k=3, **groups).run().sent[50:].mean(axis=0)
    assert 0.93 < rates.sum() / 3 <= 1.02
    for group in rates[:6], rates[6:11], rates[11:]:
        assert group.mean() == pytest.approx(3 / 20, rel=0.25)


def test_a_weightier_location_gets_a_narrower_band():
    field = Field(walks(400))
    field.network.put_locations([{"location": "s0", "weight": 9}])
    reports = field.run().sent.sum(axis=0)
    assert reports[0] > 2 * reports[1:].mean()


def test_bands_are_saved_and_the_past_uses_those_that_were_sent():
    field = Field(walks(320)).run(300)
    twin = restored(field.network)
    assert saved(twin) == saved(field.network)
    assert twin.bands("s0") == field.bands["s0"]
    past = twin.series(time_of(100), time_of(299), STEP)
    np.testing.assert_equal(past.low, field.network.series(time_of(100), time_of(299), STEP).low)
    low, high = twin.snapshot().bands(past.times)
    truth = field.values[100:300]
    assert ((low <= truth) & (truth <= high))[~field.sent[100:300]].all()
    assert np.mean(((low <= past.low) & (past.high <= high))[~field.sent[100:300]]) > 0.95

    other = Field(field.values).run(300)
    other.network = twin
    assert saved(other.run().network) == saved(field.run().network)


def test_bands_count_toward_the_history_and_go_with_their_readings():
    network = Field(walks(200)).run().network
    readings, *bands = network.stored_records()
    assert [len(each) for each in bands] == [len(readings)] * 3
    network.remove_location("s0")
    network.remove_readings("s1", -np.inf, np.inf)
    assert all(each[:].id.min() == 2 for each in network.stored_records())
    network.history_limit = 200
    assert 150 < sum(map(len, network.stored_records())) <= 200


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bar"), [("era5_uk_t2m", 0.37), ("auckland_pedestrians", 0.3)])
def test_on_real_tables_watching_beats_polling_within_the_budget(shared_data, name, bar):
    table = load(shared_data / f"{name}.csv").head(1200)
    usual = evaluate(table, "sequential", estimates=False)["rmse"]
    figures = evaluate(table, on_change=True)
    assert figures["series_rmse"] < figures["estimate_rmse"] < bar * usual
    assert 0.9 < figures["polls_per_step"] / choose_k(table, None) <= 1.02
    assert 0.85 < figures["coverage"] < 0.96


def test_the_budget_allows_for_lost_reports():
    table = load("simulated").head(700)
    figures = evaluate(table, k=3, on_change=True, loss=0.1, estimates=False)
    assert 0.9 < figures["polls_per_step"] / 3 <= 1.02


def test_the_share_of_watching_nodes_that_have_died_goes_back_to_the_polls():
    field = Field(walks(200, n=6), k=2, polled=["s0", "s1", "s2"]).run(100)
    assert field.sent[50:100, :3].sum() == pytest.approx(50, abs=2)
    field.dead.update(["s3", "s4", "s5"])
    field.run(50)
    assert len(field.network.schedule(field.at + STEP, preview=True).locations) == 2
