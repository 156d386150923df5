"""Wrong clocks, backlogs and silence, as they reach the service."""

import json
import time
from datetime import datetime

import pytest

from tests.support.api import counts, near_twenty, reading

NAMES = list("ABCDEFGHIJ")


def field(until, steps=600, pace=60, names=NAMES, fall=0):
    """Thermometers near 10 that, over the last `fall` steps, drop to near -3."""
    return [
        reading(name, round(near_twenty(name, -ago) - 10 - drop, 2), until - pace * ago)
        for ago in reversed(range(steps))
        for name in names
        for drop in [13 * max(1 - ago / fall, 0) if fall else 0]
    ]


def seconds(stamp):
    return datetime.fromisoformat(stamp).timestamp()


def faults(api):
    return [(each["location"], each["fault"]) for each in api.inspect()["clock_faults"]]


def publish(api, *messages):
    body = [
        {"topic": topic, "location": topic.split("/")[1], "payload": payload, "time": received}
        for topic, payload, received in messages
    ]
    return api.request("POST", "/mqtt", json=body).json()


def test_a_frost_shows_although_the_clocks_are_five_minutes_fast(api, elsewhere):
    api.report(field(time.time() + 300, pace=10, fall=28))
    for name, row in elsewhere.estimates(below=0).items():
        assert row["estimate"] == pytest.approx(api.locations()[name]["value"], abs=1.5)
        assert row["chance_below"] > 0.9
        assert row["age_seconds"] > 0
    assert faults(api) == [(name, "ahead") for name in NAMES]


@pytest.mark.parametrize("together", [False, True])
def test_untimed_readings_after_a_stamp_ahead_are_stored_when_they_came(api, together):
    began = time.time()
    items = [reading("A", 10.0, began + 590), reading("A", 9.5), reading("A", 9.0)]
    for body in [items] if together else items:
        assert counts(api.report(body))[1:] == (0, 0, 0)
    history = api.history()
    assert [row["value"] for row in history] == [10, 9.5, 9]
    assert all(began - 1 < seconds(row["time"]) < time.time() + 1 for row in history)
    assert api.locations()["A"]["value"] == 9


def test_a_frozen_last_seen_is_named_and_its_values_are_not_taken_for_resends(api, shared_data):
    lines = (shared_data / "awkward/mqtt/z2m_frozen_last_seen.txt").read_text().splitlines()
    api.configure(value_field="temperature")
    stamp = json.loads(lines[0].split("\t")[1])["last_seen"]
    lines = [line.replace(stamp, "2026-01-01T08:00:00.000Z") for line in lines]
    receipts = [publish(api, (*line.split("\t"), time.time())) for line in lines]
    assert [counts(each) for each in receipts] == [(1, 0, 0, 0), *[(0, 0, 0, 1)] * 3]
    assert "clock" in receipts[1]["rejected"][0]["reason"]
    assert api.estimates()["hall"]["status"] == "silent"
    page = api.inspect()
    assert page["readings"] == {"accepted": 1, "duplicate": 0, "late": 0, "rejected": 3}
    assert faults(api) == [("hall", "stuck")]


def test_a_value_that_is_not_kept_is_rejected_by_its_own_index(api):
    api.report(reading("A", 1, 60))
    receipt = api.report([reading("A", "warm"), reading("B", 1, 60), reading("A", 2, 60)])
    assert [(it["index"], "not kept" in it["reason"]) for it in receipt["rejected"]] == [
        (0, False),
        (2, True),
    ]


def test_a_clock_reset_to_1970_is_named_and_starts_no_series(api):
    now = time.time() // 1
    api.report(field(now, steps=60))
    api.report(reading("A", -3.0, 41))
    assert api.estimates()["A"]["status"] == "silent"
    assert faults(api) == [("A", "reset")]
    first = api.get("/series", every=3600, location="A")["series"][0]
    assert seconds(first["time"]) == now - 59 * 60


@pytest.mark.parametrize("setting", [{"missing_values": [-999]}, {"valid_range": [-40, 60]}])
def test_kept_readings_that_new_settings_rule_out_stop_counting(api, elsewhere, setting):
    now = time.time()
    api.report(field(now - 120, steps=100))
    api.report([reading("A", -999, now - 60), reading("A", -999, now)])
    api.estimates()
    api.configure(**setting)
    for row in api.estimates()["A"], elsewhere.estimates()["A"]:
        assert (row["estimate"], row["status"]) == (pytest.approx(10, abs=1), "silent")
        assert 0 < row["sd"] < 1
    assert [row["value"] for row in api.history(location="A")[-2:]] == [-999, -999]


def test_messages_that_waited_in_the_broker_do_not_become_the_pace(api):
    now = time.time()
    api.report(field(now - 6 * 3600, steps=100, pace=300, names="A"))
    publish(api, *[("o/A", str(near_twenty("A", n) - 10), now + n / 1500) for n in range(72)])
    assert api.locations()["A"]["readings"] == 172
    assert api.locations(at=now + 600)["A"]["status"] == "ok"


def test_a_punctual_hourly_sender_is_stale_after_a_few_missed_reports(api):
    now = time.time()
    api.report(field(now - 4 * 3600, steps=48, pace=3600, names="A"))
    api.report(field(now - 2 * 3600, steps=48, pace=3600, names="B"))
    assert [row["status"] for row in api.estimates().values()] == ["stale", "ok"]


def test_a_node_that_wakes_early_is_not_given_the_step_that_it_has_just_used(api):
    api.configure(k=1, step_seconds=900)
    api.report(field(0, steps=1, names="ABCDEFGHIJKL"))
    promised = {n: api.get("/wake", location=n, at=0)["sleep_seconds"] for n in "ABCDEFGHIJKL"}
    name = max(promised, key=promised.get)
    early = 0.94 * promised[name]
    api.report(reading(name, 10.0, early))
    assert early + api.get("/wake", location=name, at=early)["sleep_seconds"] > promised[name]


def test_a_max_age_that_k_cannot_meet_is_reported_with_the_k_that_would(api):
    api.configure(k=4, step_seconds=3600)
    nodes = [{"location": f"n{number}", "max_age_seconds": 3600} for number in range(32)]
    assert api.request("PUT", "/locations", json=nodes[:4]).json() == {"updated": 4}
    unmet = api.request("PUT", "/locations", json=nodes).json()["unmet_max_age"]
    assert (unmet["k"], unmet["k_needed"], "k = 32" in unmet["reason"]) == (4, 32, True)
    assert api.inspect()["unmet_max_age"] == unmet
    assert api.configure(k=32)["unmet_max_age"] is None
