"""What silence says, and when it says nothing."""

import numpy as np
import pytest

from scheduler import Engine
from tests.scheduler.silence.nodes import STEP, Field, by_rule, fed, feed, names_of, time_of, walks

RULE = {"deadband": 0.5, "heartbeat_seconds": 24 * STEP}


@pytest.fixture(scope="module")
def quiet():
    """Every device last reported at step 400, the first of them 20.0."""
    values = walks(401)
    values[:, 0] += 20 - values[400, 0]
    sent = by_rule(values, 0.5)
    sent[400] = True
    return fed(values, sent, below=19.5, **RULE)


def test_silence_means_within_the_band_until_the_heartbeat_is_due(quiet):
    before, after = (quiet.estimates(time_of(400 + age), ["s0"]) for age in (23, 25))
    assert 19.5 <= before.low < before.estimate < before.high <= 20.5
    assert after.low < 19.5 < 20.5 < after.high
    assert 0 < before.chance_below < 0.02 < 0.1 < after.chance_below
    series = quiet.series(time_of(423), time_of(425), 2 * STEP, ["s0"])
    assert series.low[:, 0] == pytest.approx([before.low.item(), after.low.item()])


def test_a_forecast_is_not_cut_off_at_the_band_but_starts_from_it(quiet):
    def low(now):
        return quiet.estimates(time_of(423), ["s0"], now=time_of(now)).low.item()

    assert low(400) < low(415) - 0.05 < 19.5 < low(423)
    ahead = quiet.estimates(time_of(405), ["s0"], within=15 * STEP)
    assert ahead.chance_below < 0.02 < 0.2 < ahead.chance_below_within


def test_a_report_of_no_value_ends_the_silence():
    values = walks(300)
    network = fed(values, by_rule(values, 0.5), **RULE)
    network.observe("s0", values[-1, 0], time_of(300))
    narrow = network.estimates(time_of(320), ["s0"]).sd
    network.observe("s0", None, time_of(301))
    assert network.estimates(time_of(320), ["s0"]).sd > 1.5 * narrow


@pytest.mark.parametrize("watches", [False, True])
def test_a_jump_is_believed_at_once_unless_the_node_takes_it_back(watches):
    values = walks(300)
    network = Field(values).run().network if watches else fed(values, by_rule(values, 0.5), **RULE)
    before = network.estimates(time_of(300))
    network.observe_many(["s0"], [85.0], [time_of(300)])
    for at in time_of(300), time_of(300) + 1, time_of(302):
        found = network.estimates(at)
        assert (found.estimate[0], found.status[0]) == (pytest.approx(85, abs=3), "ok")
        assert found.estimate[1:] == pytest.approx(before.estimate[1:], abs=0.3)
    network.observe("s0", values[-1, 0], time_of(301))
    assert network.estimates(time_of(300), ["s0"]).estimate < 30


def test_the_first_reading_after_a_service_may_jump():
    values = walks(100)
    network = fed(values, values == values)
    network.observe("s0", 60.0, time_of(100))
    assert network.overview(time_of(100))["status"][0] == "suspect"
    network.put_locations([{"location": "s0", "serviced_at": time_of(99.5)}])
    found = network.estimates(time_of(101), ["s0"])
    assert (found.estimate.item(), found.status.item()) == (pytest.approx(60, abs=3), "ok")


@pytest.mark.parametrize("kind", ["level", "angle", "total"])
def test_estimates_beat_those_that_ignore_silence_and_their_intervals_hold(kind):
    values = walks(700, sd=4)
    values = {"level": values, "angle": (values - 20) % 360, "total": np.abs(values).cumsum(0) / 20}
    values = values[kind]
    turned = np.unwrap(values, period=360, axis=0) if kind == "angle" else values
    sent, errors = by_rule(turned, 10), []
    for rule in {"deadband": 10, "heartbeat_seconds": 24 * STEP}, {"deadband": 0}:
        network, found = Engine(names_of(values), kind=kind, **rule), []
        feed(network, values, sent, slice(400))
        for step in range(400, 700, 5):
            feed(network, values, sent, slice(step, step + 5))
            each = network.estimates(time_of(step + 4))
            found.append([each.estimate, each.low, each.high])
        error, low, high = (np.swapaxes(found, 0, 1) - values[404::5] + 180) % 360 - 180
        errors.append(np.sqrt(np.mean(error**2)))
        if rule["deadband"]:
            assert 0.82 < np.mean(((low <= 0) & (high >= 0))[~sent[404::5]]) < 0.98
    assert errors[0] < errors[1]


def test_lost_reports_weaken_the_silence():
    values = walks(1500)
    chances = []
    for loss in 0, 0.25:
        sent = by_rule(values, 0.5) & (np.random.default_rng(0).random(values.shape) >= loss)
        network = fed(values, sent, **RULE)
        lows = network.overview(time_of(1499))["value"] - 0.5
        network.put_locations([{"location": f"s{i}", "below": it} for i, it in enumerate(lows)])
        chances.append(np.median(network.estimates(time_of(1505)).chance_below))
    assert chances[0] < 0.01 < 0.03 < chances[1]


def test_a_node_that_ignores_its_band_is_not_trusted_until_it_keeps_it_again():
    field = Field(walks(1500), deaf=["s0"]).run(500)
    inside, reports = [], field.sent[200:500].sum(axis=0)
    for _ in range(100):
        found = field.run(3).network.estimates(field.at, ["s0"])
        inside.append(found.low <= field.values[field.step, 0] <= found.high)
    assert np.mean(inside) > 0.8
    assert reports[0] > 0.6 * reports[1:].mean()

    def trust():
        """The sleep that the node is given, in cycles, and its chance of being outside its band."""
        while not field.run(1).sent[field.step, 0]:
            pass
        band, at = field.bands["s0"]["value"], field.wake_at["s0"]
        found = field.network.estimates(at - STEP, ["s0"], below=band["low"], above=band["high"])
        return (at - field.at) / STEP / 8, (found.chance_below + found.chance_above).item()

    cycles, chance = trust()
    assert cycles < 1.5
    assert chance > 0.1
    field.deaf.clear()
    field.run(500)
    cycles, chance = trust()
    assert cycles >= 4
    assert chance < 0.1


def test_a_dead_node_turns_silent_and_its_interval_opens():
    field = Field(walks(500)).run(400)
    field.dead.add("s0")
    band = field.bands["s0"]["value"]
    found = field.run(60).network.estimates(field.at)
    assert found.status.tolist() == ["silent"] + ["ok"] * 7
    assert found.high[0] - found.low[0] > 2 * (band["high"] - band["low"])
