"""MQTT messages with no time of their own: a hub's cached states, and a broker's backlog."""

import json
import time

import pytest

from tests.support.api import counts, reading

GAP, DAY = 600, 86_400


@pytest.fixture
def now():
    return round(time.time())


@pytest.fixture
def publish(api):
    def publish(*messages, **more):
        """Each is a location, a payload, and when the bridge received it."""
        body = [
            {"topic": name, "location": name, "payload": json.dumps(payload), "time": at, **more}
            for name, payload, at in messages
        ]
        return api.request("POST", "/mqtt", json=body).raise_for_status().json()

    return publish


@pytest.fixture
def dead(api, now):
    """`dead` last read 4.2 two days ago, and `live` read -3 ten minutes ago."""
    api.configure(value_field="temp")
    for name, last, end in ("dead", 4.2, now - 2 * DAY), ("live", -3, now - GAP):
        api.report([reading(name, last + age % 3 / 10, end - age * GAP) for age in range(30)])
    assert status(api) == "stale"


def status(api, **query):
    return api.locations(**query)["dead"]["status"]


def test_a_cached_state_does_not_revive_a_dead_sensor(api, dead, publish, now):
    receipt = publish(("dead", {"temp": 4.2, "linkquality": 80}, now), ("live", {"temp": -3}, now))
    assert counts(receipt) == (1, 0, 0, 1)
    assert status(api) == "stale"
    (rejection,) = api.inspect()["rejections"]
    assert (rejection["location"], "last_seen" in rejection["reason"]) == ("dead", True)


def test_nor_do_restarts_that_are_moments_or_days_apart(api, dead, publish, now):
    for at in now - DAY, now - 30, now - 30, now:
        assert counts(publish(("dead", {"temp": 4.2}, at))) == (0, 0, 0, 1)
    assert status(api) == "stale"


@pytest.mark.parametrize("one_request", [False, True])
def test_a_steady_sensor_is_back_with_its_second_report(api, dead, publish, now, one_request):
    messages = [("dead", {"temp": 4.2}, at) for at in (now - GAP, now)]
    for request in [messages] if one_request else [[each] for each in messages]:
        publish(*request)
    assert status(api) == "ok"


def test_a_new_value_revives_it_at_once_and_what_follows_is_kept(api, dead, publish, now):
    assert publish(("dead", {"temp": 4.3}, now - 1), ("dead", {"temp": 4.2}, now))["accepted"] == 2
    assert status(api) == "ok"


def test_so_does_the_same_value_with_a_time(api, dead, publish, now):
    publish(("dead", {"temp": 4.2, "last_seen": now - 1}, now))
    assert status(api) == "ok"


def test_so_does_an_answer_to_a_poll(api, dead, publish):
    assert "dead" in api.ask(k=2)
    publish(("dead", {"temp": 4.2}, time.time()))
    assert status(api) == "ok"


def test_every_quantity_must_repeat(api, publish, now):
    api.configure(quantities={"temp": {}, "rh": {}})
    old = [
        ("dead", {"temp": 4 + age % 2, "rh": 80 + age % 2}, now - DAY - age * GAP)
        for age in range(9)
    ]
    publish(*old[::-1])
    assert counts(publish(("dead", {"temp": 4, "rh": 80}, now - 2))) == (0, 0, 0, 1)
    assert counts(publish(("dead", {"temp": 4, "rh": 79}, now - 1))) == (1, 0, 0, 0)


def test_a_backlog_is_reported_once_though_it_comes_in_parts_that_are_resent(api, publish, now):
    publish(("a", 1, now - DAY))
    parts = (
        [("a", 2, now - 3), ("a", 3, now - 2)],
        [("a", 4, now - 1), ("b", {"value": 1, "ts": now - 9}, now)],
    )
    for part in parts[0], parts[0], parts[1]:
        publish(*part, waited=True)
    (lost,) = api.inspect()["lost_times"]
    times = [row["time"] for row in api.history(location="a")]
    assert (lost["location"], lost["readings"]) == ("a", 3)
    assert (lost["since"], lost["until"]) == (times[0], times[-1])
    api.request("DELETE", "/locations", location="a").raise_for_status()
    assert api.inspect()["lost_times"] == []
