"""The options and commands in docs/guides/mqtt.md, which need a broker or Compose."""

import json
import re
import shlex
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.mosquitto import Device, Mosquitto
from tests.support.processes import ROOT, wait_until
from tests.support.redis_servers import program

pytestmark = pytest.mark.slow

MANUAL = (ROOT / "docs/guides/mqtt.md").read_text()


def test_it_tells_its_version():
    command = [sys.executable, "-m", "service.mqtt", "--version"]
    said = subprocess.check_output(command, cwd=ROOT, text=True)
    assert said == f"raptor-mqtt {version('evar-raptor')}\n"


def test_a_shell_and_compose_both_read_the_env_file(tmp_path):
    lines = re.findall(r"^\$ (echo .* >> \.env)$", MANUAL, re.M)
    script = "\n".join([*lines, ". ./.env", 'echo "$MQTT_OPTIONS"'])
    options = subprocess.check_output(["bash", "-ec", script], cwd=tmp_path, text=True).split()
    assert "--home-assistant" in options
    command = [program("docker-compose"), "--env-file", tmp_path / ".env", "--profile", "mqtt"]
    env = {"RAPTOR_API_KEY": "k", "REDIS_PASSWORD": "p"}
    config = subprocess.check_output([*command, "config", "--format", "json"], cwd=ROOT, env=env)
    assert json.loads(config)["services"]["mqtt"]["command"][-len(options) :] == options


def test_zigbee2mqtts_options_take_names_with_slashes(api, broker, device, bridge):
    options = re.search(r"^\| Zigbee2MQTT \| `(.*?)`", MANUAL, re.M)[1]
    api.configure(value_field="temperature")
    with bridge(broker.url, "--topic", *shlex.split(options)):
        device.publish("zigbee2mqtt/bridge/state", {"state": "online"})
        device.publish("zigbee2mqtt/barn/loft/availability", {"state": "online"})
        for name in "hall", "barn/loft", "barn/floor":
            device.publish(f"zigbee2mqtt/{name}", {"temperature": 4.5, "linkquality": 80})
        wait_until(lambda: device.last(f"raptor/{api.name}/estimate/barn%2Ffloor"))
    assert set(api.locations()) == {"hall", "barn/loft", "barn/floor"}
    assert api.inspect()["rejections"] == []


def test_the_shipped_broker_settings_keep_what_tasmota_sends_at_qos_0(
    tmp_path, api, mqtt_service, bridge
):
    shipped = (ROOT / "deploy" / "mosquitto.conf").read_text()
    settings = dict(re.findall(r"^(\w*(?:queue|qos)\w*) (\w+)$", shipped, re.M))
    with (
        Mosquitto(tmp_path, **settings) as broker,
        Device(broker.port) as device,
        bridge(broker.url, "--no-estimates") as process,
    ):
        with mqtt_service.stalled():
            for value in 1, 2:
                device.publish("orchard/a/up", value, qos=0)
            device.publish("raptor/after", 0)
            wait_until(lambda: device.last("raptor/after"))
            process.kill()
        device.publish("orchard/a/up", 3, qos=0)
        process.start()
        wait_until(lambda: api.inspect()["locations"] and api.locations()["a"]["value"] == 3)
    assert {row["value"] for row in api.history()} == {1, 2, 3}
