"""Nodes that report on change, through a real Mosquitto and the bridge."""

import json
import random
import sys
import time
from itertools import chain

import pytest

from tests.support.api import reading
from tests.support.mosquitto import Device, Mosquitto
from tests.support.processes import ROOT, Process, wait_until

pytestmark = pytest.mark.slow

HOUR = 3600


@pytest.fixture
def roof(api):
    """A watching node with a day of readings, whose last is a little above freezing."""
    api.configure(k=1, step_seconds=600, quantities={"temp": {"below": 0}})
    api.put([{"location": "roof", "watches": True}])
    noise, now = random.Random(0), time.time()
    api.report([reading("roof", noise.gauss(3, 1), now - 600 * age) for age in range(144, 0, -1)])


def answers(api, device, location="roof"):
    topic = f"raptor/{api.name}/wake/{location}"
    return [json.loads(each.payload) for each in device.heard if each.topic == topic]


def test_a_repeated_report_gets_the_same_bands_and_counts_once(api, broker, device, bridge, roof):
    report = {"temp": 0.2, "time": time.time()}
    with bridge(broker.url, "--wake"):
        for count in 1, 2:
            device.publish("orchard/roof/up", report, retain=True)
            wait_until(lambda count=count: len(answers(api, device)) == count)
        device.publish("orchard/sleeper/up", {"temp": 3})
        (plain,) = wait_until(lambda: answers(api, device, "sleeper"))
    first, second = answers(api, device)
    assert first["bands"] == second["bands"] == api.get("/wake", location="roof")["bands"]
    assert first["wake_at"] == second["wake_at"]
    assert first["bands"]["temp"]["low"] == 0 < 0.2 <= first["bands"]["temp"]["high"]
    assert "bands" not in plain
    row = api.locations()["roof"]
    assert (row["readings"], row["hand_outs"]) == (145, 1)

    # Neither the retained report nor the answer to it comes again to a new subscriber.
    with Device(broker.port) as later, bridge(broker.url, "--wake"):
        later.publish("orchard/sleeper/up", {"temp": 3})
        wait_until(lambda: answers(api, later, "sleeper"))
    assert answers(api, later) == []


def test_the_example_node_repeats_its_report_until_it_is_answered(
    tmp_path, api, broker, device, bridge, roof
):
    # The probe reads a file, so that the test can change the weather.
    weather = tmp_path / "weather"
    weather.write_text("0.2")
    (tmp_path / "sensors.toml").write_text("[roof]\nreader = 'file'")
    program = (
        "import gateway, pathlib, watching_node\n"
        f"gateway.READERS['file'] = lambda: lambda: float(pathlib.Path('{weather}').read_text())\n"
        "watching_node.main()"
    )
    command = [sys.executable, "-c", program, tmp_path / "sensors.toml", "roof", "--network"]
    command += [api.name, "--port", broker.port, "--every", 0.02, "--timeout", 0.5]

    def set_weather(value):
        (draft := tmp_path / "draft").write_text(value)
        draft.replace(weather)

    with Process(command, tmp_path / "node.log", cwd=ROOT / "examples") as node:
        wait_until(lambda: "no answer" in node.output)  # no bridge has subscribed yet
        with bridge(broker.url, "--wake", "--topic", f"{api.name}/+/up"):
            wait_until(lambda: "reported 0.2" in node.output)
            set_weather("0.0")
            time.sleep(0.3)
            set_weather("-0.1")
            wait_until(lambda: "reported -0.1" in node.output)
    assert [row["value"] for row in api.history()[144:]] == [0.2, -0.1]
    assert api.locations()["roof"]["hand_outs"] == 2


def test_the_example_node_logs_in_and_says_what_it_lacks(tmp_path, api, bridge, monkeypatch):
    api.configure(step_seconds=600)

    def node(broker, *options):
        command = [sys.executable, "watching_node.py", "sensors.toml", "roof", "--network"]
        command += [api.name, "--port", broker.port, "--timeout", 0.5, *options]
        return Process(command, tmp_path / f"node{len(options)}.log", cwd=ROOT / "examples")

    monkeypatch.setenv("RAPTOR_MQTT_PASSWORD", "secret")
    login = "--username", "raptor"
    with Mosquitto(tmp_path, login=("raptor", "secret")) as broker:
        with node(broker) as stranger:
            wait_until(lambda: "Not authorized; check --username" in stranger.output)
        with node(broker, *login) as known:
            wait_until(lambda: f"does raptor-mqtt --wake read {api.name}/roof/up" in known.output)
            options = "--wake", "--topic", f"{api.name}/+/up", *login
            with bridge(broker.url, *options, RAPTOR_MQTT_PASSWORD="secret"):
                wait_until(lambda: 'set "watches": true' in known.output)
    assert len(api.history()) == 1


def zigbee_readings(name, until, calm_hours):
    """A device that reports a change of 0.5, or else hourly. Its day ends in a calm."""
    noise, value = random.Random(name), 20.0
    sent = [(0, value)]
    for second in range(60, (48 + calm_hours) * HOUR, 60):
        value += noise.gauss(0, 0.15) * (second < 48 * HOUR)
        if abs(round(value, 2) - sent[-1][1]) >= 0.5 or second - sent[-1][0] >= HOUR:
            sent.append((second, round(value, 2)))
    return [reading(name, value, until - sent[-1][0] + second) for second, value in sent]


@pytest.mark.parametrize("rule", [{}, {"deadband": 0.5, "heartbeat_seconds": HOUR}], ids=str)
def test_a_fixed_rules_heartbeat_is_a_reading_but_a_dead_devices_cached_state_is_not(
    api, broker, device, bridge, rule
):
    api.configure(value_field="temperature", **rule)
    now = time.time()
    records = {
        "lively": zigbee_readings("lively", now - HOUR + 60, 0),
        "calm": zigbee_readings("calm", now - HOUR + 60, 30),
        "dead": zigbee_readings("dead", now - 48 * HOUR, 0),
    }
    api.report(sorted(chain(*records.values()), key=lambda it: it["time"]))
    expected = {"lively": "ok", "calm": "ok", "dead": "stale"}
    assert {name: row["status"] for name, row in api.estimates().items()} == expected

    with bridge(broker.url, "--topic", "zigbee2mqtt/#", "--location-level", "2-"):
        for name in "dead", "lively", "calm":
            payload = {"temperature": records[name][-1]["value"], "linkquality": 80}
            device.publish(f"zigbee2mqtt/{name}", payload)
        wait_until(lambda: api.estimates()["calm"]["age_seconds"] < 60)
    rows = api.estimates()
    assert {name: row["status"] for name, row in rows.items()} == expected
    assert rows["lively"]["age_seconds"] < 60
    assert [each["location"] for each in api.inspect()["rejections"]] == ["dead"]
    assert rows["calm"]["deadband"] == pytest.approx(0.5, abs=0.02)
    assert rows["calm"]["heartbeat_seconds"] == pytest.approx(HOUR, rel=0.02)


def test_a_lively_devices_first_heartbeat_is_no_cached_state(api, broker, device, bridge):
    api.configure(deadband=0.5, heartbeat_seconds=HOUR)
    start = time.time() - HOUR - 30 * 60
    api.report([reading("a", 5 + 0.6 * minute, start + 60 * minute) for minute in range(31)])
    assert api.locations()["a"]["status"] == "ok"
    with bridge(broker.url):
        device.publish("orchard/a/up", 23)
        wait_until(lambda: api.locations()["a"]["readings"] == 32 or api.inspect()["rejections"])
    assert api.inspect()["rejections"] == []
