"""Locations, networks and history, as an operator uses them."""

import csv
import io
from urllib.parse import quote

import pytest

from tests.support.api import START, Api, reading, rounds

NAMES = list("ABCD")


def test_putting_locations_keeps_beliefs_and_other_settings(api):
    api.report(rounds(NAMES, 10))
    before = api.locations()
    api.put([{"location": "A", "lat": 53.4, "weight": 2, "gateways": ["g"]}, 7])
    api.put([{"location": "A", "weight": None}, "B"])
    after = api.locations()
    assert after.pop("7")["status"] == "new"
    assert after == before | {"A": before["A"] | {"lat": 53.4, "gateways": ["g"]}}


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ({"location": "B"}, "array"),
        (["B", {"location": "C", "colour": "red"}], "the known ones are: lat, lon"),
        (["B", {"location": "C", "weight": -1}], "item 1 weight"),
        (["B", {"location": "C", "enabled": "no"}], "enabled"),
        (["B", ""], "not a name"),
        (["B", True], "not a name"),
        (["B", {"lat": 1}], "location"),
    ],
)
def test_bad_locations_change_nothing(api, body, says):
    api.put(["A"])
    reply = api.request("PUT", "/locations", json=body)
    assert (reply.status_code, list(api.locations())) == (422, ["A"])
    assert says in reply.json()["detail"]


def test_a_deleted_location_is_forgotten(api, elsewhere):
    api.report(rounds(NAMES, 10))
    assert "B" in api.ask(k=4)
    assert api.request("DELETE", "/locations", location="B").json() == {"deleted": "B"}
    assert api.request("DELETE", "/locations", location="B").status_code == 404
    assert sorted(elsewhere.ask(k=4)) == list(elsewhere.estimates()) == ["A", "C", "D"]
    api.report(reading("B", 1, START))
    assert [row["value"] for row in api.history(location="B")] == [1]
    assert len(api.history()) == 31


def test_deleting_from_an_unknown_network_creates_nothing(api):
    assert api.request("DELETE", "/locations", location="A").status_code == 404
    assert api.client.get(f"/networks/{api.name}").status_code == 404


def test_settings_change_one_by_one_and_lose_no_reading(api):
    api.report(rounds(NAMES, 10))
    before = api.locations(), api.history()
    api.configure(k=3, risk=1, policy="paper-pig")
    settings = api.configure(risk=None, policy="sequential")["settings"]
    assert (settings["k"], settings["risk"], settings["policy"]) == (3, 0, "sequential")
    assert (api.locations(), api.history()) == before
    assert len(api.ask()) == 3


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"kappa": 6}, "the known ones are: k, policy"),
        ({"policy": "best"}, "evar-raptor"),
        ({"k": 0}, "k: "),
        ({"k": True}, "k: "),
        ({"k": 2, "valid_range": [5, 1]}, "lowest, highest"),
        ({"accuracy": 0}, "accuracy"),
        ([1], "dictionary"),
    ],
)
def test_bad_settings_create_nothing(api, settings, says):
    reply = api.client.put(f"/networks/{api.name}", json=settings)
    assert reply.status_code == 422
    assert says in reply.json()["detail"]
    assert api.client.get(f"/networks/{api.name}").status_code == 404


def test_a_deleted_network_starts_afresh_on_every_replica(api, elsewhere):
    api.report(rounds(NAMES, 10))
    assert len(elsewhere.estimates()) == 4
    assert api.client.delete(f"/networks/{api.name}").status_code == 200
    assert api.client.delete(f"/networks/{api.name}").status_code == 404
    assert api.name not in api.client.get("/networks").json()["networks"]
    api.report(reading("Z", 1))
    assert list(elsewhere.locations()) == list(elsewhere.estimates()) == ["Z"]
    assert len(elsewhere.history()) == 1


def test_network_names_stay_text_and_apart(client):
    names = ["a}:x", "a", "a%7D:x", "site/1 é", "{}", ":all", "*"]
    for name in names:
        Api(client, name).put([name])
    assert set(names) <= set(client.get("/networks").json()["networks"])
    for name in names:
        assert list(Api(client, name).locations()) == [name]
        assert client.delete(f"/networks/{quote(name, safe='')}").json() == {"deleted": name}


def test_history_is_in_time_order_and_complete_across_checkpoints(api, elsewhere):
    sent = rounds(NAMES, 12_000)
    # One location at a time, so that stored stretches overlap; some are sent twice, some late.
    for name in NAMES:
        own = [each for each in sent if each["location"] == name]
        for batch in (own[4000:], own[:4000], own[3000:5000]):
            api.report(batch)
    expected = [(each["location"], each["value"]) for each in sent]
    assert [(r["location"], r["value"]) for r in elsewhere.history(limit=7001)] == expected
    exported = csv.DictReader(io.StringIO(api.request("GET", "/observations", format="csv").text))
    assert [(row["location"], float(row["value"])) for row in exported] == expected
    assert len(api.history(location="B", since=START + 60, until=START + 600)) == 10
    assert api.inspect()["history_since"] == "2023-11-14T22:13:20Z"


@pytest.mark.parametrize("cursor", ["x", "1", "nan_1", "1_2_3"])
def test_a_bad_cursor_is_422(api, cursor):
    api.put(NAMES)
    assert api.request("GET", "/observations", cursor=cursor).status_code == 422


def test_a_large_table_streams_as_valid_json(api):
    names = [f"n{number}" for number in range(1234)]
    api.report(rounds(names, 1))
    assert sorted(api.locations()) == sorted(api.estimates()) == sorted(names)


def test_the_reference_describes_every_route(client):
    paths = client.get("/openapi.json").json()["paths"]
    assert set(paths["/locations"]) == {"get", "put", "delete"}
    assert set(paths["/networks/{name}"]) == {"get", "put", "delete"}
    schedule = paths["/schedule"]["get"]
    assert [each["name"] for each in schedule["parameters"]][:3] == ["network", "at", "k"]
    assert {"200", "404", "422", "503"} <= set(schedule["responses"])
    assert "//cdn" not in client.get("/docs").text


def test_unknown_routes_and_methods_are_json(client):
    assert "/docs" in client.get("/shedule").json()["detail"]
    reply = client.post("/schedule")
    assert (reply.status_code, reply.headers["allow"]) == (405, "GET")
