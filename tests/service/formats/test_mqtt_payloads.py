"""What MQTT devices publish, as the bridge passes it on."""

import pytest

from tests.support.api import counts

NOON = "2024-05-01T12:00:00Z"


@pytest.mark.parametrize("payload", ["4.5", " +4.50\r\n", '"4.5"', {"value": 4.5}, {"temp": 4.5}])
@pytest.mark.parametrize("quantities", [None, {"temp": {}, "rh": {}}])
def test_a_number_is_the_first_quantitys(api, send, stored, payload, quantities):
    api.configure(quantities=quantities)
    assert send(("o/a/up", payload))["locations"] == ["a"]
    assert stored() == [("a", 4.5)]


@pytest.mark.parametrize(
    "bad", ["ON", "21,5", "Infinity", "true", "{", {}, {"state": "ON"}, {"a": 1, "b": 2}]
)
def test_a_bad_payload_is_shown_and_costs_its_neighbours_nothing(api, send, stored, bad):
    receipt = send(("o/a/up", 1), ("o/a/up", bad), ("o/a/up", 3))
    assert [each["index"] for each in receipt["rejected"]] == [1]
    assert stored() == [("a", 1), ("a", 3)]
    assert len(api.inspect()["rejections"]) == 1


@pytest.mark.parametrize(
    ("own", "kept"),
    [
        ({"last_seen": 1714564800000}, NOON),
        ({"last_seen": "2024-05-01T14:00:00+02:00"}, NOON),
        ({"Time": "2024-05-01T14:00:00"}, "2023-11-14T22:13:20Z"),
        ({"Time": "1970-01-01T00:00:09+00:00"}, "2023-11-14T22:13:20Z"),
        ({"ts": 93_000}, "2023-11-14T22:13:20Z"),
    ],
)
def test_a_payloads_own_time_counts_if_it_is_a_sure_one(api, send, own, kept):
    send(("o/a/up", {"temperature": 4.5, **own}))
    assert [row["time"] for row in api.history()] == [kept]


def test_a_tasmota_in_fahrenheit_is_kept_out(api, send, stored):
    api.configure(value_field="AM2301.Temperature")
    receipt = send(
        ("tele/a/SENSOR", {"AM2301": {"Temperature": 21.0, "Humidity": 50}, "TempUnit": "C"}),
        ("tele/b/SENSOR", {"AM2301": {"Temperature": 70.0, "Humidity": 50}, "TempUnit": "F"}),
    )
    assert "'F'" in receipt["rejected"][0]["reason"]
    assert stored() == [("a", 21)]


def test_the_end_of_a_topic_names_the_quantity(api, send, stored):
    assert counts(send(("o/a/temp", 4), ("o/a/rh", 80), ("o/b/rh", 70))) == (1, 0, 0, 2)
    api.configure(quantities={"value": {"rename": "temp"}, "rh": {}})
    assert counts(send(("o/a/temp", 5), ("o/a/rh", 81), ("o/a/battery", 3))) == (2, 0, 0, 1)
    assert stored() == [("a", 4), ("a", 5)]
    assert [row["value"] for row in api.history(quantity="rh")] == [81]


def test_two_topics_for_one_location_never_merge_unseen(api, send):
    send(("north/a/up", 1), ("south/a/up", 20), ("north/a/up", 1))
    assert "topic" in api.inspect()["mixed_series"][0]["reason"]
    send(("north/b/up", {"value": 1, "time": NOON}))
    assert "topic" in send(("south/b/up", {"value": 9, "time": NOON}))["rejected"][0]["reason"]


def test_uplinks_name_their_own_device(api, send, stored):
    ids = {"end_device_ids": {"device_id": "dock"}, "received_at": NOON}
    device = {"deviceInfo": {"devEui": "0101"}, "rxInfo": [{"nsTime": NOON}]}
    for _ in range(2):
        receipt = send(
            ("v3/app@ttn/devices/dock/up", ids | {"uplink_message": {"decoded_payload": {"t": 1}}}),
            ("v3/app@ttn/devices/dock/join", ids | {"join_accept": {}}),
            ("application/7/device/0101/event/up", device | {"object": {"t": 2}}),
            ("application/7/device/0101/event/status", device | {"batteryLevel": 88}),
        )
    assert counts(receipt) == (0, 2, 0, 0)
    assert sorted(stored()) == [("0101", 2), ("dock", 1)]


@pytest.mark.parametrize(
    "settings", [{"value_field": "temp"}, {"quantities": {"temp": {}, "rh": {}}}]
)
def test_a_device_may_send_now_a_number_and_now_fields(api, send, stored, settings):
    api.configure(**settings)
    for payload in (1, {"temp": 2, "rh": 80}, {"value": 3}):
        send(("o/a/up", payload))
    send(("o/b/up", {"temp": 4}), ("o/b/up", 5))
    assert [value for _, value in stored()] == [1, 2, 3, 4, 5]
    assert api.inspect()["mixed_series"] == []


@pytest.mark.parametrize("quantities", [None, {"temp": {}, "rh": {}}])
def test_a_named_topic_does_not_join_a_plain_number(api, send, stored, quantities):
    api.configure(quantities=quantities)
    send(("o/a/up", 4))
    assert send(("o/a/battery", 3))["rejected"]
    assert stored() == [("a", 4)]
    receipt = send(("o/b/battery", 3))
    assert receipt["rejected"] if quantities else api.inspect()["mixed_series"]


@pytest.mark.parametrize("word", ["nan", "NaN", "None", "unavailable", "Unknown", "null", "N/A"])
@pytest.mark.parametrize("form", ["{}", '"{}"', '{{"temp": "{}", "state": "on"}}'])
@pytest.mark.parametrize("field", [None, "temp"])
def test_a_word_for_a_failed_reading_is_no_answer(api, send, stored, word, form, field):
    api.configure(value_field=field)
    assert counts(send(("o/a/up", form.format(4.5)), ("o/a/up", form.format(word)))) == (2, 0, 0, 0)
    assert api.locations()["a"]["status"] == "silent"
    assert stored() == [("a", 4.5)]


def test_one_failed_probe_leaves_the_others_read(api, send):
    api.configure(quantities={"temp": {}, "rh": {}})
    send(("o/a/up", {"temp": 4, "rh": 80}), ("o/a/up", '{"temp": NaN, "rh": 81}'))
    assert api.locations()["a"]["status"] == "silent"
    assert api.locations(quantity="rh")["a"]["value"] == 81
    assert api.inspect()["rejections"] == []


def test_such_a_word_beside_the_only_number_is_not_a_second_field(send, stored):
    assert counts(send(("o/a/up", {"temp": 4, "action": "none"}))) == (1, 0, 0, 0)
    assert stored() == [("a", 4)]


@pytest.mark.parametrize("other", [("o/a/up", {"alarm": "none"}), ("o/a/battery", "unavailable")])
def test_such_a_word_in_another_field_is_no_failed_reading(api, send, other):
    send(("o/a/up", {"temp": 4}))
    assert counts(send(other)) == (0, 0, 0, 1)
    assert api.locations()["a"]["status"] == "ok"
    send(("o/a/up", "nan"))
    assert api.locations()["a"]["status"] == "silent"
