import time
from datetime import datetime

import pytest

from service import limits
from tests.support.api import START, counts


@pytest.fixture
def send(api):
    def send(pack, **headers):
        headers["Content-Type"] = "application/senml+json"
        return api.request("POST", "/senml", json=pack, headers=headers)

    return send


def timeline(api):
    return [
        (row["location"], datetime.fromisoformat(row["time"]).timestamp(), row["value"])
        for row in api.history()
    ]


def test_base_fields_carry_on_until_replaced(api, send):
    pack = [
        {"bn": "dock:", "bt": START, "bv": 20, "bu": "Cel", "bver": 10},
        {"n": "temp", "v": 0.5, "t": -5},
        {"n": "temp", "v": -1},
        {"bn": "roof:", "n": "temp", "t": 10},
        {"bt": START + 100, "bv": 0, "n": "temp", "v": 3, "note": "ignored"},
    ]
    assert counts(send(pack).json()) == (4, 0, 0, 0)
    assert timeline(api) == [
        ("dock", START - 5, 20.5),
        ("dock", START, 19),
        ("roof", START + 10, 20),
        ("roof", START + 100, 3),
    ]


def test_times_below_two_to_the_28th_are_relative_to_now(api, send):
    before = time.time()
    pack = [
        {"n": "now", "v": 1},
        {"n": "absolute", "v": 1, "t": 2**28},
        {"n": "ahead", "v": 1, "t": 2**28 - 1},
        {"n": "earlier", "v": 1, "bt": -100, "t": 40},
    ]
    rejected = send(pack).json()["rejected"]
    assert [(each["index"], "ahead" in each["reason"]) for each in rejected] == [(2, True)]
    times = {name: at for name, at, _ in timeline(api)}
    assert times["absolute"] == 2**28
    assert before - 1 < times["now"] < time.time() + 1
    assert before - 61 < times["earlier"] < time.time() - 59


def test_an_idempotency_key_makes_relative_times_safe_to_resend(send, stored):
    for _ in range(2):
        send([{"n": "a", "v": 1, "t": -5}], **{"Idempotency-Key": "1"}).raise_for_status()
    assert stored() == [("a", 1)]


def test_several_quantities_are_listed_until_one_is_chosen(api, send, stored):
    pack = [{"bn": "dock/", "n": "temp", "u": "Cel", "v": 4}, {"n": "battery", "u": "V", "v": 3}]
    reply = send(pack)
    assert reply.status_code == 422
    assert "battery.V, temp.Cel" in reply.json()["detail"]
    assert "battery.V, temp.Cel" in api.inspect()["rejections"][0]["reason"]
    api.configure(value_field="temp")
    assert counts(send(pack).json()) == (1, 0, 0, 0)
    send([{"n": "roof/temp", "v": 1}, {"bn": "cellar", "n": "/temp", "v": 9}]).raise_for_status()
    assert stored() == [("dock", 4), ("roof", 1), ("cellar", 9)]


def test_a_unit_tells_apart_records_of_one_name_and_gives_a_position(api, send):
    api.configure(value_field="%RH")
    pack = [
        {"bn": "buoy", "bu": "%RH", "v": 20},
        {"u": "lon", "v": 24.3},
        {"u": "lat", "v": 60.1},
        {"u": "%EL", "v": 98},
    ]
    assert counts(send(pack).json()) == (1, 0, 0, 0)
    row = api.locations()["buoy"]
    assert (row["value"], row["lat"], row["lon"]) == (20, 60.1, 24.3)


@pytest.mark.parametrize(("key", "prefix"), [("n", ""), ("name", "site/")])
def test_one_base_name_for_many_locations(api, send, stored, key, prefix):
    pack = [{"bn": "site/", "n": "dock", "v": 4}, {"n": "roof", "v": 1}]
    assert "location_key" in send(pack).json()["detail"]
    api.configure(location_key=key)
    send(pack).raise_for_status()
    assert stored() == [(prefix + "dock", 4), (prefix + "roof", 1)]


def test_a_sum_is_read_and_text_is_passed_over(send, stored):
    pack = [{"bn": "meter:", "n": "energy", "bs": 100, "s": 5}, {"n": "serial", "vs": "12345"}]
    assert counts(send(pack).json()) == (1, 0, 0, 0)
    assert stored() == [("meter", 105)]


@pytest.mark.parametrize(
    "bad", [7, {"v": 1}, {"n": 7, "v": 1}, {"n": "b"}, {"n": "b", "v": True}, {"n": "b", "t": "x"}]
)
def test_a_bad_record_is_rejected_by_its_index(send, stored, bad):
    reply = send([{"bu": "Cel"}, {"n": "a", "v": 1}, bad, {"n": "c", "v": 3}]).json()
    assert [each["index"] for each in reply["rejected"]] == [2]
    assert stored() == [("a", 1), ("c", 3)]


def test_records_after_a_bad_base_time_do_not_get_another_time(send):
    pack = [{"bt": START, "n": "a", "v": 1}, {"bt": "noon", "n": "b", "v": 2}, {"n": "c", "v": 3}]
    assert counts(send(pack).json()) == (1, 0, 0, 2)


@pytest.mark.parametrize("unknown", [{"bver": 11}, {"scale_": 10}])
def test_a_pack_that_must_be_understood_and_is_not_is_left_whole(send, unknown):
    reply = send([{"n": "a", "v": 1}, {"n": "b", "v": 2, **unknown}])
    assert (reply.status_code, reply.json()["accepted"]) == (422, 0)


def test_other_bodies(send):
    assert counts(send([]).raise_for_status().json()) == (0, 0, 0, 0)
    assert send({"n": "a", "v": 1}).status_code == 422
    assert send([{}] * (limits.READINGS_PER_REQUEST + 1)).status_code == 413
