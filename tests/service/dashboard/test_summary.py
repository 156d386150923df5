import time

import numpy as np
import pytest

from tests.service.dashboard.networks import (
    PLACES,
    live_rounds,
    ten_thousand,
    with_frost_ahead,
    with_nodes_that_report_on_change,
    with_quantities,
    with_shift,
    with_trouble,
)
from tests.support.api import START, near_twenty, reading, rounds
from tests.support.processes import wait_until


def summary(api, **query):
    def up_to_date():
        found = api.get("/dashboard/summary", **query)
        return not found["catching_up"] and found

    return wait_until(up_to_date)


def history(api, location, **query):
    return summary(api, location=location, **query)["history"]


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
    assert found["troubles"][1] == {"status": "stuck", "count": 1, "first": [["cellar", []]]}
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


def test_a_reading_from_a_fast_clock_ages_from_its_arrival(api):
    api.report(reading("dock", 20.0, time.time() + 300))
    before = api.estimates()["dock"]["age_seconds"]
    assert summary(api)["locations"][0]["age_seconds"] > before > 0


def test_filters_orders_and_pages(api):
    api.report([reading(f"Room {n}", n, START - n) for n in range(12)])
    assert listed(api, find="rOOM 1", order="lowest") == ["Room 1", "Room 10", "Room 11"]
    assert listed(api, order="highest", limit=2) == ["Room 11", "Room 10"]
    assert listed(api, order="oldest", limit=2, offset=2) == ["Room 9", "Room 8"]
    assert listed(api, order="lowest", limit=5, offset=99) == ["Room 10", "Room 11"]
    assert listed(api, status="silent") == []


def test_an_exact_match_comes_first_whatever_space_was_pasted_with_it(api):
    api.put([f"meter-{n}" for n in reversed(range(1300))])
    for text in "meter-12", " Meter-12 ", "meter-12\n":
        found = summary(api, find=text)
        assert (found["locations"][0]["location"], found["matching"]) == ("meter-12", 111)


def test_trouble_and_thresholds_cover_every_quantity_whichever_is_shown(api):
    with_quantities(api)
    for quantity, silent, new in ("temp", 1, 0), ("moisture", 2, 1):
        found = summary(api, quantity=quantity)
        assert (found["counts"]["silent"], found["counts"]["new"]) == (silent, new)
        assert {status: n for status, n in found["health"].items() if n} == {"silent": 2, "ok": 5}
        assert found["troubles"][0]["first"] == [["roof", ["moisture"]], ["shed", []]]
        (crossing,) = found["crossings"]
        assert (crossing["quantity"], crossing["threshold"], crossing["count"]) == ("temp", 0, 1)
    assert listed(api, status="below") == ["cellar"]
    assert listed(api, status="below", quantity="moisture") == []

    api.put([{"location": "dock", "below": 30}, {"location": "cellar", "enabled": False}])
    (crossing,) = summary(api)["crossings"]
    assert (crossing["threshold"], crossing["count"]) == (None, 1)
    assert crossing["first"][0]["location"] == "dock"


def test_a_network_whose_nodes_all_sleep_has_not_stopped(api):
    api.configure(step_seconds=3600)
    api.report(rounds(["dock"], 20, first=round((time.time() - START) / 60) - 30))
    assert summary(api)["quiet"]
    api.get("/wake", location="dock")
    found = summary(api)
    assert (found["quiet"], found["counts"]["asleep"]) == (False, 1)
    assert found["next_wake"] == found["locations"][0]["wake_at"] > found["at"]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/observations", b'{"location": "dock", "value": "21,5"}', "comma"),
        ("/observations", b"{'location': 'dock'}", "JSON"),
        ("/senml", b"[{", "JSON"),
    ],
)
def test_a_networks_first_message_leaves_the_reason_why_it_was_rejected(api, path, body, cause):
    assert api.request("POST", path, content=body).is_client_error
    (rejection,) = api.inspect()["rejections"]
    assert cause in rejection["reason"]
    assert summary(api)["locations"] == []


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
    assert found["locations"][0]["readings"][-1] == [newest, near_twenty("attic", 29)]
    rewound = summary(api, rewind=True)
    assert (rewound["at"], rewound["counts"]["ok"]) == (newest, len(PLACES))


def test_by_default_the_history_is_of_the_first_listed_location_that_has_been_read(api):
    api.put(["unread"])
    assert summary(api)["history"]["line"]["location"] == "unread"
    live_rounds(api, ["dock", "roof"])
    assert listed(api) == ["unread", "dock", "roof"]
    assert summary(api)["history"]["line"]["location"] == "dock"


def test_a_history_holds_each_reading_once(api):
    for first in range(0, 600, 100):
        api.report(rounds(PLACES, 100, first=first))
    api.report([reading("dock", 20.0, START + 30)])
    api.report([reading("dock", 20.0, START + 30), reading("dock", 20.1, START + 600 * 60)])
    recent = history(api, "dock", gaps=100)
    assert [value for _, value in recent["line"]["readings"]] == [
        row["value"] for row in api.history(location="dock", since=START + 500 * 60)
    ]


def test_a_long_history_is_thinned_and_keeps_its_spike(api):
    api.report(rounds(["dock", "roof"], 2000))
    api.report([reading("dock", 99.0, START + 777 * 60 + 1)])
    found = history(api, "dock", gaps=5000)
    assert 300 < len(found["line"]["readings"]) <= 601
    assert [START + 777 * 60 + 1, 99.0] in found["line"]["readings"]


def test_the_estimates_are_those_of_the_series_and_close_at_each_reading(api):
    with_quantities(api)
    found = history(api, "dock", quantity="moisture")
    past, ahead = ({at: figures for at, *figures in found[it]} for it in ("estimates", "forecast"))
    for at, value in found["line"]["readings"]:
        assert past.pop(at) == [value] * 3
    for at, figures in [*past.items()][::20] + [*ahead.items()][::5]:
        query = {"since": at, "until": at, "every": 1, "location": "dock", "quantity": "moisture"}
        (row,) = api.get("/series", **query)["series"]
        assert figures == pytest.approx([row["estimate"], row["low"], row["high"]], rel=1e-3)
        assert row["low"] < row["high"]
    assert max(past) == found["at"] < min(ahead)


def test_warnings_are_those_of_the_public_route_and_go_by_likely_then_soonest(api):
    with_frost_ahead(api, warn_within_seconds=3 * 3600)
    found = summary(api, rewind=True, status="warned")
    rows = api.estimates(at=found["at"])
    times = {
        name: (row["chance_below_within"] < 0.5, row["crossing_at"])
        for name, row in rows.items()
        if row["warning"]
    }
    names = [line["location"] for line in found["locations"]]
    assert [times[name] for name in names] == sorted(times.values())
    (crossing,) = found["crossings"]
    assert (crossing["count"], crossing["warned"]) == (0, len(times))
    assert [line["location"] for line in crossing["soonest"]] == names[:3]
    assert listed(api, rewind=True)[: len(names)] == names
    assert found["history"]["forecast"][-1][0] == found["at"] + 3 * 3600

    api.put([{"location": names[0], "below": 30}])
    assert names[0] not in listed(api, status="warned")
    assert listed(api, status="below") == names[:1]


def test_a_history_has_the_band_that_was_sent_or_that_a_fixed_rule_gives(api):
    sent = with_nodes_that_report_on_change(api)
    dock = history(api, "dock")
    assert dock["bands"] == [[dock["line"]["time"], dock["at"], sent["low"], sent["high"]]]
    roof = history(api, "roof")
    readings = dict(roof["line"]["readings"])
    assert len(roof["bands"]) > 15
    for start, _, low, high in roof["bands"]:
        assert (low, high) == pytest.approx((readings[start] - 0.5, readings[start] + 0.5))
    _, _, low, high = roof["forecast"][-1]
    assert high - low > roof["line"]["high"] - roof["line"]["low"]
    assert history(api, "shed")["bands"] == []


def test_devices_that_keep_their_heartbeat_have_not_stopped(api):
    api.report(rounds(PLACES, 20, first=round((time.time() - START) / 60) - 40))
    assert summary(api)["quiet"]
    api.configure(deadband=2, heartbeat_seconds=3600)
    assert not summary(api)["quiet"]


def test_a_virtual_sensor_is_warned_of_but_a_disabled_one_is_not(api):
    with_frost_ahead(api, warn_within_seconds=3 * 3600)
    api.put([{"location": "hollow", "lat": 1.9, "lon": 0.1, "enabled": False}])
    api.put([{"location": "r2c0", "enabled": False}])
    assert listed(api, status="virtual") == ["hollow"]
    assert listed(api, status="disabled") == ["r2c0"]
    assert {"hollow", "r2c0"} & set(listed(api, status="warned")) == {"hollow"}
    found = history(api, "hollow")
    assert found["line"]["readings"] == []
    assert found["estimates"][-1][1] == pytest.approx(found["line"]["estimate"], abs=0.01)


def test_the_shifts_are_those_of_the_public_route_with_a_chart(api):
    with_shift(api)
    (public,), found = api.get("/shifts")["shifts"], api.get("/dashboard/shifts")
    (shift,) = found["first"]
    assert (shift["location"], shift["size"]) == ("r1c1", pytest.approx(public["size"]))
    times, readings, others = np.transpose(found["charted"]["comparison"])
    after = times > shift["since"]
    assert np.median((readings - others)[~after]) == pytest.approx(0, abs=0.2)
    assert np.median((readings - others)[after]) == pytest.approx(1.5, abs=0.2)


def test_unknown_names_are_not_found_and_create_nothing(api):
    assert api.request("GET", "/dashboard/summary").status_code == 404
    assert api.name not in api.client.get("/networks").json()["networks"]
    api.put(["dock"])
    assert history(api, "roof") is None
    assert api.request("GET", "/dashboard/summary", quantity="wind").status_code == 404


def test_extreme_values_and_positions_are_served(api):
    api.put([{"location": "a", "lat": 1.7e308, "lon": -1.7e308}])
    api.put([{"location": "b", "lat": -1.7e308, "lon": 1.7e308}])
    live_rounds(api, ["a", "b"], sensor=lambda name, step: 1.7e308 * (-1) ** step)
    spots = summary(api)["map"]["spots"]
    assert sorted((round(spot["x"]), round(spot["y"])) for spot in spots) == [(0, 0), (1, 1)]
    assert len(history(api, "a")["line"]["readings"]) == 20


@pytest.mark.slow
def test_the_summary_of_ten_thousand_stays_small_and_keeps_the_one_in_trouble(api):
    names = ten_thousand(api)
    reply = api.request("GET", "/dashboard/summary")
    found = reply.json()
    assert len(reply.content) < 200_000
    assert found["locations"][0]["location"] == found["map"]["spots"][-1]["location"] == names[-1]
    assert (found["matching"], found["map"]["placed"]) == (10_000, 10_000)
