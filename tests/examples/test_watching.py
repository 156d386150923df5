"""The example gateway with watching locations, against the real service."""

import math
import random
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from examples import gateway as example
from tests.support.api import reading


@pytest.fixture
def rig(api, examples_service, tmp_path, monkeypatch):
    """A gateway whose sensors read `rig.values`. `rig.step()` gives the paths that it requested."""
    api.configure(k=1, step_seconds=600, below=0)
    api.put([{"location": name, "watches": True} for name in "ab"])
    noise, now = random.Random(0), time.time()
    api.report(
        [reading(n, noise.gauss(3, 1), now - 600 * age) for age in range(60, 0, -1) for n in "ab"]
    )
    rig = SimpleNamespace(values={"a": 0.2, "b": 3.0}, online=True)
    paths, real_request = [], example.request

    def request(method, url, *rest):
        if not rig.online:
            raise example.Failed("no link")
        paths.append(url.removeprefix(examples_service.url).partition("?")[0])
        return real_request(method, url, *rest)

    def step():
        paths.clear()
        rig.gateway.next_try = 0
        rig.gateway.step()
        return paths

    monkeypatch.setattr(example, "request", request)
    service = example.Service(examples_service.url, api.name, api.gateway_key)
    sensors = {name: lambda name=name: rig.values[name] for name in rig.values}
    with closing(example.Buffer(tmp_path / "buffer", 100)) as buffer:
        rig.gateway, rig.step = example.Gateway(service, sensors, buffer, "", None), step
        rig.reported = lambda: [(it["location"], it["value"]) for it in api.history()[120:]]
        yield rig


def test_nothing_is_sent_until_a_reading_leaves_its_band_or_its_wake_up_is_due(api, rig):
    rig.step()
    assert rig.reported() == [("a", 0.2), ("b", 3.0)]
    rig.values["a"] = 0.0
    assert rig.step() == []
    rig.values["a"] = -0.01
    assert rig.step() == ["/observations", "/wake"]
    assert rig.step() == []
    rig.gateway.promises["b"].due = time.monotonic()
    assert rig.step() == ["/observations", "/wake"]
    assert rig.reported()[2:] == [("a", -0.01), ("b", 3.0)]


def test_a_probe_that_fails_and_recovers_is_reported_once_each_time(api, rig):
    rig.step()
    for value, status in (math.nan, "silent"), (3.0, "ok"):
        rig.values["b"] = value
        assert rig.step() == ["/observations", "/wake"]
        assert rig.step() == []
        assert api.locations()["b"]["status"] == status


def test_a_report_made_in_an_outage_is_delivered_and_answered_afterwards(api, rig):
    rig.step()
    rig.online, rig.values["a"] = False, -0.5
    rig.step()
    rig.online = True
    assert rig.step()[-2:] == ["/observations", "/wake"]
    assert rig.reported()[2:] == [("a", -0.5)]
    assert rig.gateway.promises["a"].bands == api.get("/wake", location="a")["bands"]


def test_only_the_minimum_interval_holds_back_an_alarm(api, rig):
    api.put([{"location": "a", "min_interval_seconds": 300}])
    rig.step()
    rig.values["a"] = -1.0
    assert rig.step() == []
    rig.gateway.polled_at["a"] -= 300
    assert rig.step() == ["/observations", "/wake"]


def test_watching_and_polled_locations_share_a_gateway(api, rig):
    api.configure(k=2)
    api.put([{"location": "b", "watches": False}])
    for _ in range(3):
        assert "/schedule" in rig.step()
    assert sorted(name for name, _ in rig.reported()) == list("abbb")


def test_a_location_that_is_disabled_meanwhile_does_not_block_the_others(api, rig):
    rig.step()
    api.put([{"location": "a", "enabled": False}])
    rig.values = {"a": -1.0, "b": -1.0}
    rig.step()
    rig.step()
    assert list(rig.gateway.promises) == ["b"]
    assert rig.step() == []


def test_a_location_that_stops_watching_is_polled_after_its_next_report(api, rig):
    rig.step()
    api.put([{"location": "a", "watches": False}])
    rig.values["a"] = -1.0
    assert "/schedule" not in rig.step()
    assert "/schedule" in rig.step()


@pytest.mark.parametrize(
    ("low", "high", "inside", "outside"),
    [(350, 10, [350, 359.9, 0, 10], [349, 11, 180]), (10, 350, [10, 180, 350], [351, 0, 9])],
)
def test_an_angles_band_runs_clockwise(low, high, inside, outside):
    reply = {"sleep_seconds": 600, "bands": {"wind": {"low": low, "high": high}}}
    promise = example.Promise({"wind": low, "battery": 3.6}, reply)
    reported = [it for it in inside + outside if promise.calls_for({"wind": it, "battery": 3.0})]
    assert reported == outside
