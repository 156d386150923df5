"""The bridge as a process, between a real Mosquitto and the real service."""

import json
import re
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import pytest
from jinja2 import Template

from tests.support.api import START, Api
from tests.support.mosquitto import Bridge, Device, Mosquitto
from tests.support.processes import wait_until
from tests.support.redis_servers import make_certificate
from tests.support.relay import Relay
from tests.support.service import Service

pytestmark = pytest.mark.slow


def values(api):
    if api.request("GET", "/locations").status_code == 404:
        return []
    return [row["value"] for row in api.history()]


def expect(api, wanted):
    """The last of them is published last, so any repeat would have come before it."""
    wait_until(lambda: wanted[-1] in values(api))
    assert values(api) == wanted


def refusal(bridge):
    bridge.spawn()
    try:
        assert bridge.popen.wait(60) != 0
    finally:
        bridge.kill()
    assert "Traceback" not in bridge.output
    return bridge.output.splitlines()[-1]


def test_readings_go_in_and_bad_payloads_block_nothing(api, broker, device, bridge):
    device.publish("orchard/a/up", 99, retain=True)
    with bridge(broker.url, "--topic", "#", "--location-level", "2"):
        for payload in (b"ON", b"\xff\xfe", b"1" * 300_000, b"", 1, 1):
            device.publish("orchard/a/up", payload)
        for _ in range(2):
            device.publish("orchard/b/up", {"value": 0, "time": START})
        wait_until(lambda: device.last(f"raptor/{api.name}/estimate/a"))
        device.publish("orchard/a/up", 2, retain=True)
        expect(api, [0, 1, 1, 2])
    assert set(api.locations()) == {"a", "b"}
    reasons = [each["reason"] for each in api.inspect()["rejections"]]
    assert len(reasons) == 3
    assert all("orchard/a/up" in reason for reason in reasons)


def test_nothing_is_lost_or_repeated_through_restarts(tmp_path, broker, device):
    numbers = iter(range(1000))

    def publish():
        for _ in range(30):
            device.publish("orchard/a/up", next(numbers))

    with Service(tmp_path) as service, service.client() as client:
        api = Api(client, "n")
        with Bridge(tmp_path, broker.url, service.url, "n", "--topic", "orchard/+/up") as bridge:
            publish()
            assert bridge.stop() == 0
            publish()
            bridge.start()
            expect(api, [*range(60)])

            service.stop()
            publish()
            bridge.kill()  # it holds 30 that it has not acknowledged
            bridge.start()
            publish()
            connections = bridge.connections
            broker.stop()  # so the broker sends again what the bridge still holds
            broker.start()
            wait_until(lambda: bridge.connections > connections)
            publish()
            service.start()
            expect(api, [*range(150)])


@pytest.mark.parametrize("qos", [0, 1])
def test_untimed_messages_that_waited_in_the_broker_are_reported(tmp_path, api, bridge, qos):
    with (
        Mosquitto(tmp_path, queue_qos0_messages="true") as broker,
        Device(broker.port) as device,
        bridge(broker.url, "--no-estimates") as process,
    ):
        device.publish("orchard/a/up", 0)
        expect(api, [0])
        assert process.stop() == 0
        for value in range(1, 37):
            device.publish("orchard/a/up", value, qos=qos)
        device.publish("elsewhere", 0)  # its acknowledgement shows that the broker has the others
        process.start()
        device.publish("orchard/a/up", 37)
        expect(api, [*range(38)])
    assert [(it["location"], it["readings"]) for it in api.inspect()["lost_times"]] == [("a", 36)]
    assert "waited in the broker" in process.output


def test_a_batch_whose_reply_was_lost_is_stored_once(api, mqtt_service, broker, device, bridge):
    with (
        Relay(mqtt_service.port) as relay,
        bridge(broker.url, "--no-estimates", url=f"http://127.0.0.1:{relay.port}"),
    ):
        relay.lose_replies = True
        device.publish("orchard/a/up", 1)
        wait_until(lambda: relay.replies_lost > 1)
        relay.lose_replies = False
        device.publish("orchard/a/up", 2)
        expect(api, [1, 2])
    assert not device.heard


def test_polls_go_out_each_step_and_no_name_escapes_its_topic(api, broker, device, bridge):
    api.configure(k=1, step_seconds=0.3)
    api.put(["a/#", "b"])
    with bridge(broker.url, "--poll", "--gateway", "mast"):
        for level in ("a%2F%23", "b"):
            poll = wait_until(lambda level=level: device.last(f"raptor/{api.name}/poll/{level}"))
            device.publish(f"orchard/{level}/up", len(json.loads(poll)["location"]))
        expect(api, [3, 1])
    assert [row["value"] for row in api.locations().values()] == [3, 1]
    with Device(broker.port) as later:
        wait_until(lambda: later.heard)
        assert not [each for each in later.heard if "/poll/" in each.topic]


def test_polls_follow_a_step_that_is_set_while_the_bridge_runs(api, broker, device, bridge):
    api.put(["a"])
    with bridge(broker.url, "--poll", "--no-estimates"):
        wait_until(lambda: device.heard)
        api.configure(step_seconds=0.2)
        device.publish("orchard/a/up", 1)
        wait_until(lambda: len(device.heard) > 1, seconds=20)


def test_a_location_deleted_while_the_bridge_is_down_is_cleared(api, broker, device, bridge):
    def retained():
        return {each.topic for each in device.heard if device.last(each.topic)}

    for name in ("a/#", "b"):
        api.post({"location": name, "value": 1})
    with bridge(broker.url, "--home-assistant") as process:
        wait_until(lambda: len(retained()) == 5)
        assert process.stop() == 0
        api.request("DELETE", "/locations", location="a/#").raise_for_status()
        process.start()
        wait_until(lambda: len(retained()) == 3)
    assert f"raptor/{api.name}/estimate/b" in retained()


def test_a_node_that_reports_is_told_when_to_wake(api, broker, device, bridge):
    api.configure(k=1, step_seconds=600, location_key="node")
    with bridge(broker.url, "--wake"):
        device.publish("orchard/mast/up", {"node": "dock", "value": 4.5})
        wake = json.loads(wait_until(lambda: device.last(f"raptor/{api.name}/wake/dock")))
    assert wake["wake_at"] == api.get("/wake", location="dock")["wake_at"]
    assert wake["sleep_seconds"] > 0


def test_home_assistant_is_told_of_each_estimate(api, broker, device, bridge):
    odd = 'rh"] }}{{ 7*7'
    api.configure(quantities={"temp": {"unit": "Cel"}, odd: {"field": "rh", "unit": "%"}})
    status = f"raptor/{api.name}/status"
    with bridge(broker.url, "--home-assistant") as process:
        device.publish("orchard/plot 7/up", {"temp": 4.5, "rh": 80})
        wait_until(lambda: device.last(f"raptor/{api.name}/estimate/plot 7"))
        with Device(broker.port) as home:
            wait_until(lambda: len(home.heard) == 4)
            retained = {each.topic: each.payload for each in home.heard}
        shown = {}
        for topic in retained:
            if re.fullmatch(r"homeassistant/sensor/[\w-]+/[\w-]+/config", topic, re.ASCII):
                sensor = json.loads(retained[topic])
                assert retained[sensor["availability_topic"]] == b"online"
                assert sensor["device"]["name"] == "plot 7"
                state = json.loads(retained[sensor["state_topic"]])
                value = float(Template(sensor["value_template"]).render(value_json=state))
                details = Template(sensor["json_attributes_template"]).render(value_json=state)
                assert json.loads(details)["estimate"] == value
                shown[sensor["unit_of_measurement"]] = value
        assert shown == pytest.approx({"°C": 4.5, "%": 80})

        api.request("DELETE", "/locations", location="plot 7").raise_for_status()
        device.publish("orchard/other/up", 1)
        wait_until(lambda: all(device.last(topic) == b"" for topic in retained.keys() - {status}))
        process.kill()
        wait_until(lambda: device.last(status) == b"offline")


def test_one_slow_reply_does_not_hold_back_the_next_estimate(
    api, mqtt_service, broker, device, bridge
):
    def shown():
        return json.loads(device.last(f"raptor/{api.name}/estimate/a") or "{}").get("value", {})

    api.report({"location": "a", "value": 3.3})
    with (
        Relay(mqtt_service.port) as relay,
        bridge(broker.url, url=f"http://127.0.0.1:{relay.port}"),
    ):
        wait_until(shown)
        relay.delay_once(b'"estimate"', seconds=5)
        device.publish("orchard/a/up", 3.2)
        wait_until(lambda: shown()["estimate"] < 3.29)
        device.publish("orchard/a/up", 2.9)
        wait_until(lambda: shown()["estimate"] < 3.1, seconds=30)


def test_what_is_retained_expires_in_a_broker_that_outlives_the_bridge(broker, after_power_cut):
    with Device(broker.port) as later:
        wait_until(lambda: len(later.heard) == 3)
    expiry = {
        each.topic.split("/")[2]: getattr(each.properties, "MessageExpiryInterval", None)
        for each in later.heard
    }
    assert expiry.pop("raptor") is None  # the discovery message
    assert all(0 < seconds <= 91 for seconds in expiry.values())


def test_a_deleted_locations_sensor_is_cleared_though_its_estimate_has_expired(
    api, broker, device, bridge
):
    api.report([{"location": name, "value": 1} for name in "ab"])
    other = "homeassistant/sensor/raptor/other/config"
    device.publish(other, {"state_topic": "raptor/another-network/estimate/a"}, retain=True)

    def sensors():
        return {it.topic for it in device.heard if "config" in it.topic and device.last(it.topic)}

    with bridge(broker.url, "--home-assistant") as process:
        wait_until(lambda: len(sensors()) == 3)
        assert process.stop() == 0
        device.publish(f"raptor/{api.name}/estimate/a", b"", retain=True)
        api.request("DELETE", "/locations", location="a").raise_for_status()
        process.start()
        wait_until(lambda: len(sensors()) == 2)
    assert other in sensors()


def test_tls_and_a_password(api, bridge, tmp_path):
    certificate, key = make_certificate(tmp_path)
    login = ("mast", "s3cret/@:#")
    with (
        Mosquitto(tmp_path, login, certfile=certificate, keyfile=key) as broker,
        Device(broker.port, *login, certificate) as device,
    ):
        url, trust = f"mqtts://mast@127.0.0.1:{broker.port}", ("--ca-file", certificate)
        assert "certificate verify failed" in refusal(bridge(url, RAPTOR_MQTT_PASSWORD=login[1]))
        assert "RAPTOR_MQTT_PASSWORD" in refusal(bridge(url, *trust, RAPTOR_MQTT_PASSWORD="wrong"))
        with bridge(url, *trust, RAPTOR_MQTT_PASSWORD=login[1]) as process:
            device.publish("orchard/a/up", 4.5)
            expect(api, [4.5])
    assert login[1] not in process.output


def test_a_client_certificate(api, bridge, tmp_path):
    certificate, key = make_certificate(tmp_path)
    files = {"cafile": certificate, "certfile": certificate, "keyfile": key}
    with Mosquitto(tmp_path, require_certificate="true", **files) as broker:
        url, trust = f"mqtts://127.0.0.1:{broker.port}", ("--ca-file", certificate)
        without = bridge(url, *trust)
        without.spawn()
        try:
            wait_until(lambda: "--cert-file" in without.output)
        finally:
            without.kill()
        with bridge(url, *trust, "--cert-file", certificate, "--key-file", key) as process:
            assert process.connections == 1


def test_a_wrong_key_is_named_at_start(broker, bridge):
    assert "RAPTOR_API_KEY" in refusal(bridge(broker.url, RAPTOR_API_KEY="wrong"))


@contextmanager
def only_version_311(port):
    """Stands before a broker, and hangs up on a client of MQTT 5."""

    def copy(source, target):
        with suppress(OSError):
            while data := source.recv(65536):
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            if b"MQTT\x04" in self.request.recv(16, socket.MSG_PEEK):
                with socket.create_connection(("127.0.0.1", port)) as broker:
                    threading.Thread(target=copy, args=[broker, self.request], daemon=True).start()
                    copy(self.request, broker)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"mqtt://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def test_a_broker_without_mqtt_5_keeps_the_session_too(api, broker, device, bridge):
    with only_version_311(broker.port) as url, bridge(url) as process:
        assert process.stop() == 0
        device.publish("orchard/a/up", 4.5)
        process.start()
        expect(api, [4.5])
