"""Payloads that nest their values, or that name the sensor themselves."""

import json
import re

import pytest

from tests.support.api import START, counts


@pytest.fixture
def recorded(shared_data):
    """A recording's messages, all from the location `hub`."""

    def recorded(name):
        text = (shared_data / "awkward" / "mqtt" / f"{name}.txt").read_text()
        text = re.sub(r"@T-(\d+)@", lambda ago: str(START - int(ago[1])), text)
        return [("o/hub/up", line.split("\t")[1]) for line in text.splitlines()]

    return recorded


def series(api):
    found = {}
    for row in api.history():
        found.setdefault(row["location"], []).append(row["value"])
    return found


def cure(reason):
    return re.search(r'location_key .*?"(.*?)"', reason)[1]


def follow_advice(api, reason):
    api.request("DELETE", "/locations", location="hub").raise_for_status()
    api.configure(location_key=cure(reason))


@pytest.mark.parametrize("one_request", [False, True])
def test_mesh_nodes_on_one_topic_are_named_with_a_cure_that_works(api, send, recorded, one_request):
    api.configure(value_field="payload.temperature")
    messages = recorded("mesh")
    for request in [messages] if one_request else [[each] for each in messages]:
        send(*request)
    (mixed,) = api.inspect()["mixed_series"]
    assert (mixed["location"], cure(mixed["reason"])) == ("hub", "location,from")
    follow_advice(api, mixed["reason"])
    send(*messages)
    assert series(api) == {"hub/1111": [4.1, 4.2, 4.3], "hub/2222": [19.5, 19.6, 19.4]}
    assert api.inspect()["mixed_series"] == []


def test_a_probe_that_takes_anothers_field_is_named_with_a_cure_that_works(api, send, recorded):
    api.configure(value_field="DS18B20-1.Temperature")
    send(*recorded("tasmota_probe_swap"))
    (mixed,) = api.inspect()["mixed_series"]
    assert "from '00000A0000A1' to '00000B0000B2'" in mixed["reason"]
    follow_advice(api, mixed["reason"])
    send(*recorded("tasmota_probe_swap"))
    assert series(api) == {"hub/00000A0000A1": [61, 61], "hub/00000B0000B2": [38.1, 38.1]}


def test_probes_that_are_located_by_id_keep_their_series_when_renumbered(api, send, recorded):
    api.configure(value_field="Temperature", location_key="Id")
    assert counts(send(*recorded("tasmota_probe_swap"))) == (10, 0, 0, 0)
    assert series(api) == {
        "00000A0000A1": [61, 61],
        "00000B0000B2": [38, 38, 38.1, 38.1],
        "00000C0000C3": [12, 12, 12.1, 12.1],
    }
    assert api.inspect()["mixed_series"] == []


def test_zigbee_devices_behind_one_hub_stay_apart(api, send, recorded):
    api.configure(value_field="Temperature")
    receipt = send(*recorded("tasmota_zb"))
    assert series(api) == {"hub": [3.5, 3.6]}
    follow_advice(api, receipt["rejected"][0]["reason"])
    send(*recorded("tasmota_zb"))
    assert series(api) == {"hub/0x1A01": [3.5, 3.6], "hub/0x2B02": [20.5, 20.6]}
    api.configure(location_key="Name")
    send(*recorded("tasmota_zb"))
    assert (series(api)["porch"], series(api)["study"]) == ([3.5, 3.6], [20.5, 20.6])


@pytest.mark.parametrize(
    "payload",
    [
        '{"model": "Nexus-TH", "id": WHO, "channel": 1, "temp": 4}',
        '{"sensor_id": "WHO", "temp": 4}',
        '{"deviceName": "WHO", "data": {"temp": 4}}',
        '{"device": {"ieeeAddr": "WHO"}, "temp": 4}',
        '{"room": "WHO", "history": [{"ts": 17000000WHO, "temp": 4}]}',
        '{"history": [{"ts": 1700000000, "mac": "WHO", "temp": 4}]}',
    ],
)
def test_any_usual_name_for_a_sensor_is_followed(api, send, payload):
    api.configure(value_field="temp")
    messages = [("o/hub/up", payload.replace("WHO", who)) for who in ("11", "22")]
    send(*messages)
    follow_advice(api, api.inspect()["mixed_series"][0]["reason"])
    send(*messages)
    assert series(api) == {"hub/11": [4], "hub/22": [4]}


def test_a_lorawan_device_with_two_probes_is_named_too(api):
    api.configure(value_field="temp")
    for probe in (1, 2):
        event = {"deviceInfo": {"devEui": "01"}, "object": {"probe": probe, "temp": 4}}
        api.request("POST", "/webhooks/chirpstack", json=event)
    assert cure(api.inspect()["mixed_series"][0]["reason"]) == "devEui,probe"


@pytest.mark.parametrize("time", [{}, {"ts": START}])
def test_a_list_of_sensors_gives_each_its_location(api, send, time):
    api.configure(value_field="temp", location_key="id")
    send(("o/hub/up", [{"id": name, "temp": 4, **time} for name in "ab"]))
    assert series(api) == {"a": [4], "b": [4]}


def test_keys_that_name_no_sensor_raise_no_notice(api, send):
    api.configure(value_field="A.temp")
    for n in range(3):
        others = {"msg_id": n, "state": str(n), "wifi": {"channel": n}, "B": {"Id": n}}
        send(("o/a/up", {"A": {"temp": n}, **others, **({"name": "a"} if n % 2 else {})}))
    assert (series(api), api.inspect()["mixed_series"]) == ({"a": [0, 1, 2]}, [])


def test_an_id_is_remembered_through_a_message_without_it(api, send):
    api.configure(value_field="temp")
    for ids in {"mac": "a"}, {"name": "n"}, {"mac": "b"}:
        send(("o/hub/up", {"temp": 4, **ids}))
    assert "from 'a' to 'b'" in api.inspect()["mixed_series"][0]["reason"]


def test_an_id_that_counts_messages_loses_no_reading_and_can_be_ignored(api, send):
    api.configure(value_field="temp")
    for n in range(4):
        send(("o/a/up", {"id": n, "temp": n, "ts": START + max(n, 1)}))
    assert series(api) == {"a": [0, 2, 3]}  # the first two share a time
    api.configure(ignore_tags=["id"])
    send(*(("o/a/up", {"id": n, "temp": n}) for n in range(2)))
    assert api.inspect()["mixed_series"] == []


def test_a_fields_last_part_reads_every_kind_of_chip(api, send):
    api.configure(
        quantities={"temp": {"field": "Temperature"}, "cpu": {"field": "ESP32.Temperature"}}
    )
    receipt = send(
        ("tele/a/SENSOR", {"AM2301": {"Temperature": 4.5, "Humidity": 80}, "TempUnit": "C"}),
        ("tele/b/SENSOR", {"DS18B20": {"Temperature": 3.5}, "ESP32": {"Temperature": 50}}),
        ("tele/c/SENSOR", {"BME280": {"Temperature": 40}, "TempUnit": "F"}),
    )
    assert "'F'" in json.dumps(receipt["rejected"])
    assert series(api) == {"a": [4.5], "b": [3.5]}
    assert api.inspect()["mixed_series"] == []


def test_an_ambiguous_last_part_is_rejected(api, send):
    api.configure(value_field="temp")
    both = send(("o/a/up", {"air": {"temp": 4}, "soil": {"temp": 9}}))
    in_turn = send(("o/b/up", {"air": {"temp": 4}}), ("o/b/up", {"soil": {"temp": 9}}))
    for receipt in both, in_turn:
        assert "air.temp, soil.temp" in receipt["rejected"][0]["reason"]
    assert series(api) == {"b": [4]}
    api.configure(ignore_tags=["_path"])
    send(("o/b/up", {"air": {"temp": 5}}), ("o/b/up", {"soil": {"temp": 6}}))
    assert series(api) == {"b": [4, 5, 6]}


def test_a_field_of_exactly_the_chosen_name_wins(api, send):
    api.configure(value_field="temp")
    for payload in {"cpu": {"temp": 50}}, {"temp": 4, "cpu": {"temp": 51}}, {"cpu": {"temp": 52}}:
        send(("o/a/up", payload))
    assert series(api) == {"a": [50, 4]}
    assert "cpu.temp" in api.inspect()["mixed_series"][0]["reason"]
