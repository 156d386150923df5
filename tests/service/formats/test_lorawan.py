"""The two LoRaWAN webhooks. ChirpStack's events are built from its own message definitions."""

import time
from datetime import datetime

import pytest
from chirpstack_api import integration
from google.protobuf import json_format

from tests.support.api import START, counts

TIME = "2024-05-01T12:00:00.123456789Z"
EUI = "70b3d57ed0000001"
NOTHING = (0, 0, 0, 0)


class ThingsStack:
    path = "/webhooks/things-stack"
    device = "dock-1"

    def __init__(self, api):
        self.api = api

    def event(self, path="", **body):
        ids = {"device_id": self.device, "dev_eui": EUI, "application_ids": {"application_id": "a"}}
        event = {"end_device_ids": ids, "received_at": "2024-05-01T12:00:01Z", **body}
        return self.api.request("POST", self.path + path, json=event)

    def uplink(self, decoded, empty=False, **more):
        radio = [{"rssi": -90, "location": {"latitude": 10.0, "longitude": 10.0}}]
        uplink = {"received_at": TIME, "rx_metadata": radio, **more}
        if not empty:
            uplink |= {"f_port": 2, "frm_payload": "AQI="}
        if decoded is not None:
            uplink["decoded_payload"] = decoded
        return self.event(uplink_message=uplink).raise_for_status().json()


class ChirpStack:
    path = "/webhooks/chirpstack"
    device = EUI

    def __init__(self, api):
        self.api = api

    def build(self, kind, tags=None, **body):
        device = {"devEui": EUI, "deviceName": "Dock", "tags": tags or {"location": "Hall B"}}
        return json_format.ParseDict({"time": TIME, "deviceInfo": device, **body}, kind())

    def event(self, name, message):
        body = json_format.MessageToJson(message)
        return self.api.request("POST", self.path, content=body, event=name)

    def uplink(self, decoded, empty=False, **more):
        more["rxInfo"] = [{"rssi": -90, "location": {"latitude": 10.0, "longitude": 10.0}}]
        if not empty:
            more |= {"fPort": 2, "data": "AQI="}
        message = self.build(integration.UplinkEvent, object=decoded, **more)
        return self.event("up", message).raise_for_status().json()


@pytest.fixture(params=[ThingsStack, ChirpStack])
def server(request, api):
    return request.param(api)


def test_an_uplink_is_one_reading_however_often_it_comes(api, server):
    assert counts(server.uplink({"temperature": 4.5, "door": "open"})) == (1, 0, 0, 0)
    assert counts(server.uplink({"temperature": 4.5})) == (0, 1, 0, 0)
    assert api.history() == [
        {"time": "2024-05-01T12:00:00.123456Z", "location": server.device, "value": 4.5}
    ]
    assert api.locations()[server.device]["lat"] is None  # the radio gateway's is not the device's


@pytest.mark.parametrize("decoded", [None, {}])
def test_an_empty_uplink_is_no_reading_and_no_fault(api, server, decoded):
    assert counts(server.uplink(decoded, empty=True)) == NOTHING
    assert api.client.get(f"/networks/{api.name}").status_code == 404


def test_zero_is_a_reading_with_every_zero_field_left_out(server, stored):
    assert counts(server.uplink({"rain": 0}, empty=True)) == (1, 0, 0, 0)
    assert stored() == [(server.device, 0)]


def test_several_fields_are_listed_until_one_is_chosen(api, server, stored):
    decoded = {"air": {"temperature": "4.5"}, "probes": [{"humidity": 80}], "battery": 3.6}
    reason = server.uplink(decoded)["rejected"][0]["reason"]
    assert all(name in reason for name in ("air.temperature", "probes.0.humidity", "battery"))
    assert api.inspect()["rejections"][0]["reason"] == reason
    api.configure(value_field="air.temperature")
    assert counts(server.uplink(decoded)) == (1, 0, 0, 0)
    assert stored() == [(server.device, 4.5)]


@pytest.mark.parametrize("temperature", [None, "4.5"])
def test_the_battery_never_passes_for_the_only_number(server, temperature):
    assert counts(server.uplink({"temperature": temperature, "battery": 3.6})) == (0, 0, 0, 1)


def test_nor_does_a_later_status_uplink(server):
    server.uplink({"temperature": 4.5})
    assert "battery, temperature" in server.uplink({"battery": 3.6})["rejected"][0]["reason"]


def test_a_missing_decoder_shows_on_the_networks_page(api, server):
    assert counts(server.uplink(None)) == (0, 0, 0, 1)
    assert f"{server.device}' was not decoded" in api.inspect()["rejections"][0]["reason"]


def test_a_payload_past_the_limit_is_rejected(server):
    assert "10,000 fields" in server.uplink({"a": [0] * 10_000})["rejected"][0]["reason"]


def test_protobuf_is_refused_with_the_setting_to_change(api, server):
    body = ChirpStack(api).build(integration.UplinkEvent).SerializeToString()
    reply = api.request("POST", server.path, content=body)
    assert reply.status_code == 400
    assert reply.json()["detail"].endswith("to JSON")
    assert api.inspect()["rejections"][0]["reason"] == reply.json()["detail"]


def test_a_position_in_the_payload(api, server):
    server.uplink({"level": 2, "latitude": 53.3, "longitude": -6.2})
    row = api.locations()[server.device]
    assert (row["value"], row["lat"], row["lon"]) == (2, 53.3, -6.2)


@pytest.mark.parametrize(
    "kind", ["join_accept", "downlink_ack", "downlink_sent", "location_solved", "service_data"]
)
def test_things_stack_other_events(api, kind):
    reply = ThingsStack(api).event(**{kind: {"f_port": 1, "decoded_payload": {"interval": 60}}})
    assert counts(reply.raise_for_status().json()) == NOTHING


def test_things_stack_registry_position_on_the_prime_meridian(api):
    locations = {"solver": {"latitude": 9, "longitude": 9}, "user": {"latitude": 51.48}}
    ThingsStack(api).uplink({"level": 2}, locations=locations)
    row = api.locations()["dock-1"]
    assert (row["lat"], row["lon"]) == (51.48, 0)


@pytest.mark.parametrize(("key", "location"), [("dev_eui", EUI), ("room", "cellar")])
def test_things_stack_location_key(api, stored, key, location):
    api.configure(location_key=key)
    ThingsStack(api).uplink({"level": 2}, attributes={"room": "cellar"})
    assert stored() == [(location, 2)]


def test_things_stack_normalized_uplink_at_a_path(api):
    normalized = {"normalized_payload": {"air": {"temperature": 4.5}}}
    ThingsStack(api).event("/uplink", uplink_normalized=normalized).raise_for_status()
    assert api.history() == [{"time": "2024-05-01T12:00:01Z", "location": "dock-1", "value": 4.5}]


def test_things_stack_path_that_lost_its_query_never_fills_the_default_network(api):
    reply = api.client.post("/webhooks/things-stack/uplink", json={})
    assert reply.status_code == 422
    assert "?network=NAME" in reply.json()["detail"]


@pytest.mark.parametrize("name", ["Join", "Ack", "TxAck", "Log", "Status", "Location"])
def test_chirpstack_other_events(api, name):
    server = ChirpStack(api)
    reply = server.event(name.lower(), server.build(getattr(integration, f"{name}Event")))
    assert counts(reply.raise_for_status().json()) == NOTHING


@pytest.mark.parametrize(("key", "location"), [("deviceName", "Dock"), ("room", "cellar")])
def test_chirpstack_location_key_and_position_tags(api, key, location):
    api.configure(location_key=key)
    ChirpStack(api).uplink({"level": 2}, tags={"room": "cellar", "lat": "53.3", "lon": "-6.2"})
    assert api.locations()[location]["lon"] == -6.2


@pytest.mark.parametrize("gateways", ["1980-01-06T00:00:09Z", "2099-01-01T00:00:00Z"])
def test_chirpstacks_own_time_outranks_a_gateways_clock(api, gateways):
    server = ChirpStack(api)
    for level, receptions in ((1, [{"rssi": -9}, {"nsTime": TIME}]), (2, [{"rssi": -9}])):
        body = {"time": gateways, "rxInfo": receptions, "object": {"level": level}}
        reply = server.event("up", server.build(integration.UplinkEvent, **body))
        assert counts(reply.json()) == (1, 0, 0, 0)
    by_server, on_arrival = (datetime.fromisoformat(row["time"]) for row in api.history())
    assert by_server == datetime.fromisoformat(TIME)
    assert on_arrival.timestamp() == pytest.approx(time.time(), abs=60)


AIR = {"measurementId": "4097", "type": "Air Temperature", "measurementValue": 11.2}
WIND = {"measurementId": "4104", "type": "Wind Direction", "measurementValue": 270}


@pytest.mark.parametrize(
    ("chosen", "air", "wind"),
    [
        ("Air Temperature", AIR, WIND),
        ("report_telemetry.4097", *({**it, "type": "report_telemetry"} for it in (AIR, WIND))),
        ("temp", {"name": "temp", "value": 11.2}, {"name": "wind", "value": 270}),
        ("channel.1", {"channel": 1, "value": 11.2}, {"channel": 2, "value": 270}),
        ("out.t", {"name": "out", "t": 11.2}, {"name": "oven", "t": 270}),
    ],
)
def test_a_record_is_chosen_by_its_name(api, server, stored, chosen, air, wind):
    assert chosen in server.uplink({"messages": [air, wind]})["rejected"][0]["reason"]
    api.configure(value_field=chosen)
    assert counts(server.uplink({"messages": [[wind, air]]})) == (1, 0, 0, 0)
    assert stored() == [(server.device, 11.2)]


def test_a_position_serves_only_while_the_same_record_is_there(api, server):
    api.configure(value_field="messages.0.measurementValue")
    assert counts(server.uplink({"messages": [AIR, WIND]})) == (1, 0, 0, 0)
    assert "Wind Direction" in server.uplink({"messages": [WIND, AIR]})["rejected"][0]["reason"]


def test_two_records_of_one_name_are_never_taken_for_each_other(api, server):
    api.configure(value_field="t")
    records = [{"name": "t", "value": 1}, {"name": "t", "value": 2}]
    assert "several fields" in server.uplink({"probes": records})["rejected"][0]["reason"]


@pytest.mark.parametrize("chosen", [None, "temperature"])
@pytest.mark.parametrize(
    "record",
    [
        lambda at, value: {"timestamp": at, "temperature": value},
        lambda at, value: {"ts": at * 1000, "temperature": value, "type": "periodic"},
        lambda at, value: {"time": f"2023-11-14T22:13:{at % 60}Z", "temperature": value},
        lambda at, value: {"timestamp": at * 1000, "type": "temperature", "value": value},
    ],
)
def test_a_backlog_is_stored_at_its_own_times(api, server, chosen, record):
    api.configure(value_field=chosen)
    decoded = {"temperature": 5, "history": [record(START + 1, 3.5), record(START, 3.4)]}
    assert counts(server.uplink(decoded)) == (3, 0, 0, 0)
    assert [(row["time"][:19], row["value"]) for row in api.history()] == [
        ("2023-11-14T22:13:20", 3.4),
        ("2023-11-14T22:13:21", 3.5),
        (TIME[:19], 5),
    ]


def test_backlogs_of_different_things_stay_apart(api, server, stored):
    api.configure(value_field="indoor.t")
    server.uplink({"indoor": [{"ts": START, "t": 21}], "outdoor": [{"ts": START + 1, "t": 3}]})
    assert stored() == [(server.device, 21)]


def test_things_stack_normalized_measurements_keep_their_own_times(api):
    for hour in (9, 10):
        measured = {"time": f"2024-05-01T{hour:02}:00:00Z", "air": {"temperature": hour}}
        ThingsStack(api).event(uplink_normalized={"normalized_payload": measured})
    assert [row["time"][11:16] for row in api.history()] == ["09:00", "10:00"]


def test_a_record_with_a_local_time_takes_its_uplinks(api, server):
    api.configure(value_field="data.0.temperature")
    server.uplink({"data": [{"timestamp": "2023-11-14 23:13:20", "temperature": 3.4}]})
    assert [(row["time"][:19], row["value"]) for row in api.history()] == [(TIME[:19], 3.4)]


def test_a_field_beside_a_backlog_may_name_its_location(api, server, stored):
    api.configure(location_key="node")
    server.uplink({"node": 7, "history": [{"ts": START, "temperature": 3.4}]})
    assert stored() == [("7", 3.4)]


def test_a_records_name_may_be_its_location(api, server, stored):
    api.configure(location_key="probes.0.sensor", value_field="probes.0.value")
    server.uplink({"probes": [{"sensor": "dock", "value": 3.4}]})
    assert stored() == [("dock", 3.4)]
