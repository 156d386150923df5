"""What a real Home Assistant shows, through a real Mosquitto and the bridge."""

import json
import math
import random
import re
import time

import numpy as np
import pytest

from tests.support.api import reading
from tests.support.home_assistant import HomeAssistant
from tests.support.processes import ROOT, wait_until

pytestmark = pytest.mark.slow


def near(value):
    return lambda shown: shown == pytest.approx(value, abs=0.2)


def test_an_estimate_is_shown_can_fire_an_automation_and_goes_with_its_location(
    tmp_path, api, broker, device, bridge
):
    odd = 'rh"] }}{{ 7*7'
    api.configure(quantities={"temp": {"unit": "Cel"}, odd: {"field": "rh", "unit": "%"}})
    frost = {
        "triggers": {"trigger": "numeric_state", "entity_id": "sensor.plot_7_temp", "below": 0},
        "actions": {
            "event": "test",
            "event_data": {"status": "{{ trigger.to_state.attributes.status }}"},
        },
    }
    with (
        HomeAssistant(tmp_path, broker, automation=[frost]) as home,
        bridge(broker.url, "--home-assistant"),
    ):
        device.publish("orchard/plot 7/up", {"temp": 0.5, "rh": 80})
        attributes = home.wait_for("sensor.plot_7_temp", near(0.5))["attributes"]
        assert (attributes["unit_of_measurement"], attributes["status"]) == ("°C", "ok")
        home.wait_for("sensor.plot_7_rh_7_7", near(80))
        assert not home.fired
        device.publish("orchard/plot 7/up", {"temp": -0.7, "rh": 80})
        assert wait_until(lambda: home.fired) == [{"status": "ok"}]

        api.request("DELETE", "/locations", location="plot 7").raise_for_status()
        device.publish("orchard/other/up", 1)
        home.wait_for("sensor.plot_7_temp", None)
        # The automation is set up before its sensor is discovered.
        assert [each for each in home.complaints if "unknown entity" not in each] == []


def test_an_angle_is_averaged_round_the_circle(tmp_path, api, broker, device, bridge):
    api.configure(quantities={"wind": {"kind": "angle", "unit": "degrees"}})
    with HomeAssistant(tmp_path, broker) as home, bridge(broker.url, "--home-assistant"):
        device.publish("orchard/mast/up", 350)
        attributes = home.wait_for("sensor.mast_wind", near(350))["attributes"]
        assert attributes["state_class"] == "measurement_angle"
        assert home.complaints == []


def test_an_estimate_is_unknown_while_no_location_reports(tmp_path, api, broker, device, bridge):
    with HomeAssistant(tmp_path, broker) as home, bridge(broker.url, "--home-assistant"):
        for name in "ab":
            device.publish(f"orchard/{name}/up", 4.5)
        device.publish("orchard/a/up", b"unavailable")
        wait_until(lambda: home.entity("sensor.a_value")["attributes"].get("status") == "silent")
        home.wait_for("sensor.a_value", near(4.5))
        device.publish("orchard/b/up", b"nan")
        home.wait_for("sensor.a_value", "unknown")
        device.publish("orchard/b/up", 4.5)
        home.wait_for("sensor.a_value", near(4.5))
        assert home.complaints == []


def test_an_estimate_expires_when_only_the_broker_returns_from_a_power_cut(
    tmp_path, broker, after_power_cut
):
    with HomeAssistant(tmp_path, broker) as home:
        home.wait_for("sensor.a_value", near(4.5))
        wait_until(
            lambda: home.skip_a_minute() or home.entity("sensor.a_value")["state"] == "unavailable",
            seconds=5,
        )


@pytest.mark.parametrize("settings", [{}, {"below": 8, "warn_within_seconds": 3600}])
def test_its_database_grows_with_the_readings_and_not_with_the_entities(
    tmp_path, api, broker, device, bridge, settings
):
    api.configure(**settings)
    noise, now = random.Random(0), time.time()
    names = [f"p{number}" for number in range(60)]
    api.report(
        [
            reading(name, round(noise.gauss(10, 1), 1), now - 600 * age)
            for age in range(30, 0, -1)
            for name in names
        ]
    )
    with HomeAssistant(tmp_path, broker) as home, bridge(broker.url, "--home-assistant"):
        for name in names:
            home.wait_for(f"sensor.{name}_value", lambda shown: 0 < shown < 20)
            if settings:
                home.wait_for(f"sensor.{name}_value_chance_below", lambda shown: shown <= 100)
                wait_until(lambda n=name: home.entity(f"binary_sensor.{n}_value_warning")["state"])
        before = len(home.changes)
        for name in names[:5]:
            entity, earlier = f"sensor.{name}_value", len(home.changes)
            device.publish(f"orchard/{name}/up", 11.5)
            wait_until(lambda e=entity, n=earlier: e in [it["entity"] for it in home.changes[n:]])
        rows = home.changes[before:]
    assert len(rows) < len({it["entity"] for it in home.changes if "sensor.p" in it["entity"]})
    for row in rows:
        assert "age_seconds" not in row["attributes"]
        assert len(row["state"]) <= 6


def test_the_manuals_automations_warn_of_a_frost_before_it_comes(
    tmp_path, api, broker, device, bridge
):
    manual = (ROOT / "docs/guides/mqtt.md").read_text()
    automations = re.search(r"```yaml\n(- alias: .*?)```", manual, re.S)[1]
    api.configure(**json.loads(re.search(r"networks/orchard --json '(.*?)'", manual, re.S)[1]))
    noise, now = random.Random(0), time.time()
    # A mild day, and an evening that cools to just above freezing.
    day = [12 + 3 * math.sin(step / 9) + noise.gauss(0, 0.4) for step in range(100)]
    evening = np.linspace(day[-1], 0.4, 15)
    api.report(
        [reading("plot-7", value, now - 600 * (100 - step)) for step, value in enumerate(day)]
    )
    warning, chance = "binary_sensor.plot_7_temp_warning", "sensor.plot_7_temp_chance_below"
    with (
        HomeAssistant(tmp_path, broker, automation=automations) as home,
        bridge(broker.url, "--home-assistant") as process,
    ):
        assert home.wait_for(warning, "off")["attributes"]["device_class"] == "cold"
        shown = home.wait_for(chance, lambda percent: percent < 15)
        assert shown["attributes"]["unit_of_measurement"] == "%"

        api.request("DELETE", "/observations", location="plot-7", since=0, until=now)
        night = [*day, *evening]
        api.report(
            [reading("plot-7", it, now - 600 * (len(night) - n)) for n, it in enumerate(night)]
        )
        assert not home.notifications
        device.publish("orchard/plot-7/up", {"temp": 0.3})
        (notification,) = wait_until(lambda: home.notifications)
        assert re.fullmatch(r"plot-7 may freeze at about \d\d:\d\d\.", notification["message"])
        home.wait_for(chance, lambda percent: percent >= 30)
        home.wait_for("sensor.plot_7_temp", lambda shown: 0 < shown < 1)

        process.kill()
        home.wait_for(warning, "unavailable")
        wait_until(lambda: home.skip_a_minute() or len(home.notifications) > 1)
        assert [it["title"] for it in home.notifications] == ["Frost warning", "No frost watch"]
        assert [each for each in home.complaints if "unknown entity" not in each] == []


def test_a_virtual_sensor_is_shown_and_warned_of_until_warnings_are_turned_off(
    tmp_path, api, broker, device, bridge
):
    api.configure(step_seconds=600, above=20, warn_within_seconds=3600)
    corners = {"a": (0, 0), "b": (0, 1), "c": (1, 0), "d": (1, 1)}
    api.put([{"location": name, "lat": y, "lon": x} for name, (y, x) in corners.items()])
    api.put([{"location": "middle", "lat": 0.5, "lon": 0.5, "enabled": False}])
    noise, now = random.Random(0), time.time()
    api.report(
        [
            reading(name, 30 + math.sin(age / 5) + noise.gauss(0, 0.05), now - 600 * age)
            for age in range(60, -1, -1)
            for name in corners
        ]
    )
    warning = "binary_sensor.middle_value_warning"
    with HomeAssistant(tmp_path, broker) as home, bridge(broker.url, "--home-assistant"):
        shown = home.wait_for("sensor.middle_value", lambda shown: 29 < shown < 31)
        assert shown["attributes"]["status"] == "disabled"
        assert home.wait_for(warning, "on")["attributes"]["device_class"] == "problem"
        home.wait_for("sensor.middle_value_chance_above", lambda percent: percent > 90)

        api.configure(warn_within_seconds=None)
        device.publish("orchard/a/up", 30)
        home.wait_for(warning, None)
        home.wait_for("sensor.middle_value_chance_above", None)
        assert home.complaints == []
