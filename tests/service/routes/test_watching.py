"""Nodes that report on change: those that are told their bands, and those with a fixed rule."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from scheduler import Network
from tests.support.api import START, Api, reading, rounds
from tests.support.watchers import STEP, Watchers

NAMES = [f"n{number}" for number in range(6)]


def widths(api, **query):
    return [row["high"] - row["low"] for row in api.get("/series", **query)["series"]]


@pytest.fixture
def watched(api):
    api.configure(k=2, step_seconds=STEP)
    api.put([{"location": name, "watches": True} for name in NAMES])
    return api


def test_only_a_watching_node_gets_bands_and_only_for_what_matters(api):
    quantities = {"temp": {}, "battery": {"weight": 0}, "flood": {"weight": 0, "above": 30}}
    api.configure(step_seconds=STEP, quantities=quantities)
    api.put([{"location": "n0", "watches": True}])
    for each in rounds(NAMES[:2], 10):
        value = each.pop("value")
        api.report(each | {"values": dict.fromkeys(quantities, value)})
    at = START + 9 * STEP
    assert "bands" not in api.get("/wake", location="n1", at=at)
    bands = api.get("/wake", location="n0", at=at)["bands"]
    assert bands.keys() == {"temp", "flood"}
    assert bands["temp"]["low"] <= api.locations()["n0"]["value"] <= bands["temp"]["high"]


def test_a_band_stops_at_a_threshold(watched):
    watched.report(rounds(NAMES, 20))
    threshold = watched.locations()["n0"]["value"] - 1e-3
    watched.put([{"location": "n0", "below": threshold}])
    given = watched.get("/wake", location="n0", at=START + 19 * STEP)
    assert given["bands"]["value"]["low"] == threshold


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["evar-raptor", "evar-field"])
def test_replicas_in_turn_give_the_bands_of_the_bare_scheduler(watched, elsewhere, policy):
    watched.configure(policy=policy)
    bare = Network([{"location": it, "watches": True} for it in NAMES], k=2, step_seconds=STEP)
    bare.configure(policy=policy)
    nodes = Watchers(NAMES)
    nodes.run([watched, elsewhere], 80)
    assert len(NAMES) < len(nodes.log) < 80 * len(NAMES)
    for name, value, at, given in nodes.log:
        bare.observe(name, value, at)
        assert given["sleep_seconds"] == bare.wake(name, at) - at
        assert given["bands"] == bare.bands(name)

    span = {"since": START, "until": START + 79 * STEP}
    served = watched.get("/series", **span)["series"]
    assert served == elsewhere.get("/series", **span)["series"]
    expected = bare.series(**span).estimate.ravel()
    assert [row["estimate"] for row in served] == pytest.approx(expected)


def test_racing_requests_get_one_answer_for_each_node(watched, elsewhere):
    watched.report(rounds(NAMES, 20))
    asks = [(replica, name) for name in NAMES for replica in (watched, elsewhere) * 2]

    def wake(ask):
        return ask[0].request("GET", "/wake", location=ask[1], at=START + 19 * STEP).text

    with ThreadPoolExecutor(12) as threads:
        given = set(threads.map(wake, asks))
    assert len(given) == len(NAMES)
    assert all('"low"' in reply for reply in given)
    assert watched.inspect()["hand_outs"] == len(NAMES)


def test_a_series_uses_the_bands_that_were_sent(watched, twin):
    nodes = Watchers(NAMES)
    nodes.run([watched], 60)
    twin.configure(k=2, step_seconds=STEP, deadband=0)
    twin.report([reading(name, value, at) for name, value, at, _ in nodes.log])
    span = {"since": START + 30 * STEP, "until": START + 59 * STEP}
    assert sum(widths(watched, **span)) < 0.9 * sum(widths(twin, **span))


def test_a_fixed_rule_is_set_shown_and_turned_off(api):
    api.configure(deadband=0.5, heartbeat_seconds=3600, quantities={"value": {}, "wind": {}})
    own = [{"location": "n1", "deadband": {"value": 2}}, {"location": "n2", "deadband": 0}]
    api.put(["n0", *own])
    api.report(rounds(NAMES[:3], 3))

    def rules(rows):
        return [(row["deadband"], row["heartbeat_seconds"]) for row in rows.values()]

    assert rules(api.estimates()) == [(0.5, 3600), (2, 3600), (None, None)]
    assert rules(api.estimates(quantity="wind")) == [(None, None)] * 3
    assert rules(api.locations()) == [(None, None), (2, None), (0, None)]


def test_silence_narrows_the_present_but_never_a_forecast(api, client):
    now, plain = time.time(), Api(client)
    history = [it | {"time": it["time"] - START + now - 7200} for it in rounds(NAMES, 100)]
    for each, deadband in (api, 0.01), (plain, 0):
        each.configure(deadband=deadband, heartbeat_seconds=10**5, step_seconds=STEP)
        each.report(history)
    present, future = ({"since": at, "until": at} for at in (now - 1, now + 3600))
    assert max(widths(api, **present)) < min(widths(plain, **present)) / 2
    assert min(widths(api, **future)) > max(widths(plain, **future)) / 4
    ahead = api.estimates(at=now + 3600)["n0"]
    assert ahead["high"] - ahead["low"] == pytest.approx(widths(api, **future)[0], rel=0.01)
    row = api.estimates(within="1h", above=api.locations()["n0"]["value"] + 0.1)["n0"]
    assert row["chance_above"] < 0.1 < row["chance_above_within"]
