"""Places with no sensor: virtual sensors and the map."""

import csv

import pytest

from tests.support.api import START, near_twenty, reading

AT = START + 49 * 60
CORNERS = {"sw": (48, -3), "se": (48, -2), "nw": (49, -3), "ne": (49, -2), "mid": (48.4, -2.6)}


def warmer_to_the_north(api, corners=CORNERS):
    api.put([{"location": name, "lat": lat, "lon": lon} for name, (lat, lon) in corners.items()])
    api.report(
        [
            reading(name, near_twenty(name, step) + 10 * (lat - 48), START + 60 * step)
            for step in range(50)
            for name, (lat, _) in corners.items()
        ]
    )


def test_a_virtual_sensor_is_estimated_and_never_polled(api):
    warmer_to_the_north(api)
    api.configure(above=21, warn_within_seconds=120)
    api.put([{"location": "pond", "lat": 48.8, "lon": -2.5, "enabled": False}, "nowhere"])
    rows = api.estimates(at=AT)
    pond = rows["pond"]
    assert (pond["status"], pond["age_seconds"], pond["warning"]) == ("disabled", None, True)
    assert rows["mid"]["estimate"] < pond["estimate"] < rows["nw"]["estimate"]
    assert rows["nowhere"]["estimate"] is None
    query = {"location": "pond", "since": AT, "until": AT, "format": "csv"}
    (cell,) = csv.DictReader(api.request("GET", "/series", **query).iter_lines())
    assert (float(cell["estimate"]), cell["measured"]) == (pytest.approx(pond["estimate"]), "false")
    assert "pond" not in api.ask(at=AT + 60, k=7)


def test_the_map_is_geojson_and_agrees_with_a_virtual_sensor(api, elsewhere):
    warmer_to_the_north(api)
    query = {"at": AT, "above": 25, "within": "5m"}
    found = api.get("/map", cells=30, **query)
    assert found == elsewhere.get("/map", cells=30, **query)
    assert found["type"] == "FeatureCollection"
    assert 20 < len(found["features"]) == found["rows"] * found["columns"] <= 30
    west, south, east, north = found["bbox"]
    for feature in found["features"]:
        lon, lat = feature["geometry"]["coordinates"]
        assert (feature["type"], feature["geometry"]["type"]) == ("Feature", "Point")
        assert west < lon < east
        assert south < lat < north
    first, *_, last = (feature["properties"] for feature in found["features"])
    assert first["chance_above"] < 0.5 < last["chance_above"] <= last["chance_above_within"]

    api.put([{"location": "there", "lat": lat, "lon": lon, "enabled": False}])
    there = api.estimates(**query)["there"]
    assert last == pytest.approx({name: there[name] for name in last}, rel=0.01)


def test_longitudes_across_180_degrees_stay_valid(api):
    warmer_to_the_north(api, {"a": (48, 179.5), "b": (48.5, -179.5), "c": (49, 179.9)})
    found = api.get("/map", at=AT, cells=50)
    assert found["bbox"][0] > found["bbox"][2]
    assert all(179 < abs(it["geometry"]["coordinates"][0]) <= 180 for it in found["features"])


def test_a_network_without_positions_or_readings_has_an_empty_or_blank_map(api):
    assert api.request("GET", "/map").status_code == 404
    api.put(["dock"])
    found = api.get("/map")
    assert (found["features"], "bbox" in found) == ([], False)
    api.put([{"location": "dock", "lat": 1, "lon": 2}])
    assert {it["properties"]["estimate"] for it in api.get("/map")["features"]} == {None}


@pytest.mark.parametrize(
    ("query", "status", "named"),
    [
        ({"cells": 0}, 422, "cells"),
        ({"cells": 40_001}, 422, "40000"),
        ({"cells": 40_000, "within": "20h", "above": 1}, 413, "within"),
        ({"quantity": "wind"}, 404, "wind"),
        ({"location": "sw"}, 422, "location"),
    ],
)
def test_a_refusal_names_its_cause(api, query, status, named):
    warmer_to_the_north(api)
    reply = api.request("GET", "/map", **query)
    assert reply.status_code == status
    assert named in reply.json()["detail"]


@pytest.mark.slow
def test_the_largest_map_is_served_whole(api):
    warmer_to_the_north(api)
    assert 39_000 < len(api.get("/map", at=AT, cells=40_000)["features"]) <= 40_000
