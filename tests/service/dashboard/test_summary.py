import math

import numpy as np
import pytest

from tests.service.dashboard.networks import PLACES, live_rounds, ten_thousand, with_trouble
from tests.support.api import START, near_twenty, reading, rounds
from tests.support.processes import wait_until


def summary(api, **query):
    def up_to_date():
        found = api.get("/dashboard/summary", **query)
        return not found["catching_up"] and found

    return wait_until(up_to_date)


def listed(api, **query):
    return [line["location"] for line in summary(api, **query)["locations"]]


def test_trouble_comes_first_and_is_counted(api):
    with_trouble(api)
    found = summary(api)
    assert [(line["location"], line["status"]) for line in found["locations"]] == [
        ("shed", "silent"),
        ("cellar", "stuck"),
        ("roof", "suspect"),
        ("porch", "stale"),
        ("spare", "new"),
        ("dock", "ok"),
        ("attic", "ok"),
        ("gate", "ok"),
        ("retired", "disabled"),
    ]
    assert found["counts"]["ok"] == 3
    assert found["troubled"]["stuck"] == ["cellar"]
    assert not found["quiet"]
    assert not found["simulated"]


def test_its_figures_are_those_of_the_public_routes(api):
    with_trouble(api)
    found = summary(api, rewind=True)
    estimates = api.estimates(at=found["at"])
    for line in found["locations"]:
        for figure in ("estimate", "low", "high", "age_seconds"):
            assert line[figure] == pytest.approx(estimates[line["location"]][figure])
    picks = api.get("/schedule", at=found["at"], preview=True)["locations"]
    assert len(picks) == 3
    assert [(pick["location"], pick["reason"]) for pick in found["next"]] == [
        (pick["location"], pick["reason"]) for pick in picks
    ]


def test_filters_orders_and_pages(api):
    api.report([reading(f"Room {n}", n, START - n) for n in range(12)])
    assert listed(api, find="rOOM 1", order="lowest") == ["Room 1", "Room 10", "Room 11"]
    assert listed(api, order="highest", limit=2) == ["Room 11", "Room 10"]
    assert listed(api, order="oldest", limit=2, offset=2) == ["Room 9", "Room 8"]
    assert listed(api, order="lowest", limit=5, offset=99) == ["Room 10", "Room 11"]
    assert listed(api, status="silent") == []


def test_each_gateway_has_its_own_next_list_and_a_quiet_one_is_noticed(api):
    api.put([{"location": f"{side}{n}", "gateways": [side]} for side in "ns" for n in range(4)])
    api.poll(5, gateway="s", k=2)
    found = summary(api)
    assert [(each["gateway"], each["quiet"]) for each in found["gateways"]] == [
        ("s", True),
        ("n", False),
    ]
    assert [pick["location"][0] for pick in found["next"]] == ["s", "s"]
    assert [pick["location"] for pick in summary(api, gateway="n")["next"]] == ["n0"]


def test_an_old_network_is_quiet_shows_its_last_polls_and_can_be_rewound(api):
    api.report(rounds(PLACES, 30))
    newest = START + 29 * 60
    found = summary(api)
    assert (found["quiet"], found["counts"]["stale"]) == (True, len(PLACES))
    assert found["locations"][0]["polls"][-1] == [newest, near_twenty("attic", 29)]
    rewound = summary(api, rewind=True)
    assert (rewound["at"], rewound["counts"]["ok"]) == (newest, len(PLACES))


def test_a_track_holds_each_reading_once_from_archived_and_recent_history(api):
    for first in range(0, 600, 100):
        api.report(rounds(PLACES, 100, first=first))
    api.report([reading("dock", 20.0, START + 30)])
    api.report([reading("dock", 20.0, START + 30), reading("dock", 20.1, START + 600 * 60)])
    recent = api.get("/dashboard/location", location="dock", cycles=550)
    assert not recent["thinned"]
    assert [value for _, value in recent["line"]["polls"]] == [
        row["value"] for row in api.history(location="dock", since=START + 50 * 60)
    ]


def test_a_long_track_is_thinned_and_keeps_its_spike(api):
    api.report(rounds(["dock", "roof"], 2000))
    api.report([reading("dock", 99.0, START + 777 * 60 + 1)])
    found = api.get("/dashboard/location", location="dock", cycles=5000)
    assert found["thinned"]
    assert 300 < len(found["line"]["polls"]) <= 601
    assert [START + 777 * 60 + 1, 99.0] in found["line"]["polls"]


def test_the_band_holds_about_nine_in_ten_steps_of_a_random_walk(api):
    walks = np.random.default_rng(1).normal(0, 1, (8, 200)).cumsum(axis=1)
    api.report(
        [
            reading(f"w{n}", value, START + 60 * step)
            for n, walk in enumerate(walks.tolist())
            for step, value in enumerate(walk)
        ]
    )
    drifts = [api.get("/dashboard/location", location=f"w{n}")["drift"] for n in range(8)]
    inside = np.abs(np.diff(walks)) <= np.array(drifts)[:, None] * math.sqrt(60)
    assert 0.8 < inside.mean() < 0.97


def test_unknown_names_are_404_and_create_nothing(api):
    assert api.request("GET", "/dashboard/summary").status_code == 404
    assert api.name not in api.client.get("/networks").json()["networks"]
    api.put(["dock"])
    assert api.request("GET", "/dashboard/location", location="roof").status_code == 404


def test_extreme_values_and_positions_are_served(api):
    api.put([{"location": "a", "lat": 1.7e308, "lon": -1.7e308}])
    api.put([{"location": "b", "lat": -1.7e308, "lon": 1.7e308}])
    live_rounds(api, ["a", "b"], sensor=lambda name, step: 1.7e308 * (-1) ** step)
    spots = summary(api)["map"]["spots"]
    assert sorted((spot["x"], spot["y"]) for spot in spots) == [(0, 0), (1, 1)]
    assert len(api.get("/dashboard/location", location="a")["line"]["polls"]) == 20


def test_the_summary_of_ten_thousand_stays_small_and_keeps_the_one_in_trouble(api):
    names = ten_thousand(api)
    reply = api.request("GET", "/dashboard/summary")
    found = reply.json()
    assert len(reply.content) < 200_000
    assert found["locations"][0]["location"] == found["map"]["spots"][-1]["location"] == names[-1]
    assert (found["matching"], found["map"]["placed"]) == (10_000, 10_000)
