"""Devices with a fixed rule are recognised, and nothing else is taken for one."""

import numpy as np
import pytest

from replay.datasets import load
from replay.evaluation import replay
from scheduler import Engine
from tests.scheduler.rig import Rig, restored
from tests.scheduler.silence.nodes import STEP, by_rule, fed, feed, names_of, time_of, walks

TABLES = [
    "ireland_wind",
    "thurston_wa_rain",
    "era5_uk_t2m",
    "intel_lab_temperature_preprocessed",
    "beijing_pm25",
    "danube_discharge",
    "swiss_groundwater",
    "auckland_pedestrians",
]


def rules_of(network):
    """The deadbands in use, found without learning the model."""
    rules = network.snapshot().model.rules
    return np.full(network.size, np.nan) if rules is None else rules.deadband


def ever_recognised(values, sent):
    """Marks the locations that have a rule at any of thirty points of the record."""
    network, found = Engine(names_of(values)), []
    ends = np.unique(np.geomspace(12, len(values), 30).round().astype(int))
    for start, stop in zip([0, *ends], ends, strict=False):
        found.append(rules_of(feed(network, values, sent, slice(start, stop))) > 0)
    return np.any(found, axis=0)


def lossy(values, loss, seed=0):
    return np.random.default_rng(seed).random(values.shape) >= loss


def test_a_rule_is_recognised_and_shown():
    values, widths = walks(800), np.linspace(0.4, 1.2, 8)
    network = fed(values, by_rule(values, widths))
    for each in network, restored(network):
        found = each.estimates(time_of(799))
        assert found.deadband == pytest.approx(widths, rel=0.06)
        assert found.heartbeat_seconds[-4:].tolist() == [24 * STEP] * 4


@pytest.mark.parametrize("decimals", [1, 2])
def test_a_rule_is_recognised_from_rounded_readings_over_a_lossy_link(decimals):
    values = walks(2000).round(decimals)
    sent = by_rule(values, 0.5 - 1e-9) & lossy(values, 0.02)
    assert rules_of(fed(values, sent)) == pytest.approx([0.5] * 8, rel=0.05)


@pytest.mark.parametrize(("period", "noise"), [(48, 0.1), (96, 0), (144, 0)])
def test_a_rule_is_recognised_on_a_smooth_cycle(period, noise):
    random = np.random.default_rng(0)
    values = 3 * np.sin(np.arange(600)[:, None] * 2 * np.pi / period + random.uniform(0, 6, 4))
    values += random.normal(0, noise, values.shape)
    assert rules_of(fed(values, by_rule(values, 0.5))) == pytest.approx([0.5] * 4, rel=0.12)


def test_a_hub_that_repeats_a_value_with_each_other_change_does_not_hide_the_rule():
    values = walks(1000).round(2)
    sent = by_rule(values, 0.5)
    last = np.maximum.accumulate(np.where(sent, np.arange(1000)[:, None], 0))
    cached = np.take_along_axis(values, last, axis=0)
    found = rules_of(fed(cached, sent | ~lossy(values, 0.2)))
    assert found == pytest.approx([0.5] * 8, rel=0.05)


def test_a_newcomer_to_a_long_record_is_recognised_soon():
    values = walks(5000)
    values[:4600, 0] = np.nan
    assert rules_of(fed(values, by_rule(values, 0.5)))[0] == pytest.approx(0.5, rel=0.1)


def test_a_device_that_has_never_moved_is_taken_to_have_the_others_rule():
    values = walks(600)
    values[:, 0] = 20.5
    found = fed(values, by_rule(values, 0.5)).estimates(time_of(599))
    assert (found.deadband[0], found.status[0]) == (pytest.approx(0.5, rel=0.05), "ok")


def test_settings_override_what_is_recognised_and_zero_turns_it_off():
    values = walks(600, n=4)
    network = fed(values, by_rule(values, 0.5), heartbeat_seconds=1500)
    network.put_locations(
        [
            {"location": "s0", "deadband": 0},
            {"location": "s1", "deadband": {"value": 0.7}, "heartbeat_seconds": 1800},
        ]
    )
    found = network.estimates(time_of(599))
    np.testing.assert_allclose(found.deadband, [np.nan, 0.7, 0.5, 0.5], rtol=0.05)
    np.testing.assert_equal(found.heartbeat_seconds, [np.nan, 1800, 1500, 1500])
    network.configure(deadband=0)
    assert np.isnan(rules_of(network)).tolist() == [True, False, True, True]


@pytest.mark.parametrize("setting", [{"deadband": -1}, {"heartbeat_seconds": 0}])
def test_impossible_rules_are_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Engine(**setting)
    with pytest.raises(ValueError, match=next(iter(setting))):
        Engine([{"location": "a", **setting}])


def test_a_device_is_neither_stale_nor_stuck_until_it_misses_its_heartbeats():
    values = walks(1000, sd=0.4)
    values[500:, 0] = values[500, 0]
    sent = by_rule(values, 0.5, heartbeat=40)
    network = feed(Engine(names_of(values), heartbeat_seconds=40 * STEP), values, sent, slice(500))
    for step in range(500, 1000, 10):
        feed(network, values, sent, slice(step, step + 10))
        assert network.overview(time_of(step + 9))["status"][0] == "ok"
    assert network.overview(time_of(1000 + 4 * 40))["status"][0] == "stale"
    network.configure(deadband=0)
    assert network.overview(time_of(999))["status"][0] == "stuck"


@pytest.mark.parametrize("policy", ["evar-raptor", "random"])
def test_a_polled_location_has_no_rule(policy):
    assert np.isnan(rules_of(Rig(policy=policy).warmed(60).network)).all()


def test_steady_rises_and_timetables_are_no_rules():
    random, steps = np.random.default_rng(0), np.arange(3000)[:, None]
    meter = (1 + random.normal(0, 0.05, (3000, 8))).cumsum(axis=0)
    for loss in 0, 0.1, 0.5:
        assert not ever_recognised(meter, lossy(meter, loss)).any()
    daily = -5 * np.cos(steps * 2 * np.pi / 24) + random.normal(0, 0.3, (3000, 8))
    twice_daily = np.isin(steps % 24, [4, 12]) & (steps // 24 % 7 < 5)
    assert not ever_recognised(daily, twice_daily & (daily == daily)).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_on_real_tables_only_devices_with_a_rule_are_recognised(shared_data, name):
    table = load(shared_data / f"{name}.csv").head(1500)
    values = table.values[:, (~np.isnan(table.values)).sum(axis=0) > 500][:, :15]
    widths = np.nanquantile(np.abs(values[4:] - values[:-4]), 0.75, axis=0)
    sent = by_rule(values, widths)
    assert np.mean(rules_of(fed(values, sent)) > 0) > 0.9

    polled = replay(table, estimates=False).polled
    assert not ever_recognised(table.values, polled).any()
    for loss in 0, 0.1, 0.5:
        assert not ever_recognised(values, lossy(values, loss)).any()
        for coarse in widths / 2, widths * 2:
            assert not ever_recognised(
                (values / coarse).round() * coarse, lossy(values, loss)
            ).any()
    # Senders on a lossy link stay as they are among devices that do have a rule.
    others = np.arange(values.shape[1]) % 3 == 0
    for every in 1, 6:
        regular = lossy(values, 0.3) & (np.arange(len(values))[:, None] % every == 0)
        assert not ever_recognised(values, np.where(others, regular, sent))[others].any()
