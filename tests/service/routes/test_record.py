"""The record over HTTP: what is kept, corrections, deletions and series."""

import csv
import io
import time
import zipfile

import pytest
import redis

from service.values.times import stamp
from tests.support.api import START, Api, counts, reading, rounds
from tests.support.processes import wait_until
from tests.support.service import Service

NAMES = ["=C", "A", "B"]
NEXT = START + 30 * 60


@pytest.fixture(scope="module")
def small(tmp_path_factory, redis_url):
    """A service that keeps 5,000 readings a network."""
    folder = tmp_path_factory.mktemp("small")
    with Service(folder, redis_url=redis_url, history_mib=0.1) as service:
        yield service


@pytest.fixture
def bounded(small):
    with small.client() as client:
        yield Api(client)


@pytest.fixture
def warm(api):
    api.report(rounds(NAMES, 30))
    return api


def correct(api, items):
    return api.request("PUT", "/observations", json=items)


def series(api, **query):
    rows, cursor = [], {}
    while True:
        page = api.get("/series", **query, **cursor)
        rows += page["series"]
        if page["next"] is None:
            return rows
        cursor = {"cursor": page["next"]}


def everything_in(redis_url, name):
    with redis.from_url(redis_url) as server:
        keys = server.keys(f"raptor:{{{name}}}:*")
        read = {b"hash": server.hgetall, b"stream": server.xrange, b"none": repr}
        return repr([read[server.type(key)](key) for key in keys])


def test_resends_take_no_room(bounded):
    bounded.report(rounds(["precious"], 1000))
    for _ in range(12):
        bounded.report(rounds(NAMES, 1000, first=1000))
    bounded.request("GET", "/backup").raise_for_status()
    assert len(bounded.history(location="precious")) == 1000


def test_an_old_import_does_not_push_out_live_readings(bounded, small):
    for first in range(0, 2000, 500):
        bounded.report(rounds(NAMES, 500, first=first))
    live = bounded.history()
    assert 4500 < len(live) <= 5000
    assert counts(bounded.post(rounds(NAMES, 2000, first=-500_000)).json())[:3] == (0, 0, 0)
    assert bounded.history() == live
    assert bounded.inspect()["history_since"] == live[0]["time"]
    assert (
        sum(
            "history is full" in line and bounded.name in line for line in small.output.splitlines()
        )
        == 1
    )

    rows = series(bounded, since=START, until=START + 1999 * 60, every=60, location=NAMES[0])
    assert rows[0]["time"] < live[0]["time"] < rows[-1]["time"]
    for row in rows:
        blank = [row[name] is None for name in ("estimate", "sd", "low", "high")]
        assert blank == [row["time"] < live[0]["time"]] * 4

    grid = {"since": live[0]["time"], "every": 60, "limit": 3000}
    cursor = bounded.get("/series", **grid)["next"]
    bounded.report(rounds(NAMES, 200, first=2000))
    assert bounded.inspect()["history_since"] > live[0]["time"]
    assert len(bounded.get("/series", **grid, cursor=cursor)["series"]) == 3000


def test_an_export_is_whole_though_its_network_is_deleted_meanwhile(api, elsewhere):
    names = [letter * 200 for letter in "abcde"]  # too much for the sockets to hold
    for first in 0, 10_000:
        api.report(rounds(names, 10_000, first=first))
    query = {"network": api.name, "format": "csv"}
    with api.client.stream("GET", "/observations", params=query) as reply:
        lines = reply.iter_lines()
        next(lines)
        elsewhere.client.delete(f"/networks/{api.name}").raise_for_status()
        assert api.request("GET", "/locations").status_code == 404
        assert sum(1 for _ in lines) == 100_000


def test_a_deleted_location_is_gone_from_the_page_the_backup_and_redis(api, redis_url):
    secret = "bedroom-7"
    api.report([*rounds(NAMES, 400), *rounds([secret], 400)])
    api.report([reading(secret, 1.0, START - 60), reading(secret, "wrong")])
    api.ask(k=4, among=[secret, "A"])
    api.estimates()
    api.request("DELETE", "/locations", location=secret).raise_for_status()
    assert secret not in repr(api.inspect())

    file = api.request("GET", "/backup").raise_for_status().content
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert secret.encode() not in content
    assert len(content) < 21 * 1200 + 7000
    wait_until(lambda: secret not in everything_in(redis_url, api.name))
    assert len(api.history()) == 1200


def test_history_that_came_a_location_at_a_time_is_paged_in_full_pages(api):
    for name in NAMES:
        api.report(rounds([name], 4000))
    page = api.get("/observations", since=START + 60 * 2000, limit=100)
    assert [(row["time"], row["location"]) for row in page["observations"]] == [
        (stamp(it["time"]), it["location"]) for it in rounds(NAMES, 34, first=2000)[:100]
    ]
    assert len(api.history(limit=997)) == 12_000


def test_a_correction_stands_on_every_replica(warm, elsewhere):
    warm.report(reading("A", 85, NEXT))
    totals = warm.inspect()["readings"]
    items = [
        reading("A", 20.25, NEXT),
        reading("B", 20),
        reading("B", None, START),
        reading("B", 19.5, START),
    ]
    receipt = correct(warm, items).raise_for_status().json()
    assert (receipt["accepted"], [each["index"] for each in receipt["rejected"]]) == (2, [1, 2])
    assert warm.inspect()["readings"] == totals

    elsewhere.report([reading("A", 85, NEXT), *rounds(NAMES, 1)])
    row = elsewhere.locations(at=NEXT)["A"]
    assert (row["value"], row["mean"], row["status"]) == (20.25, 20.25, "ok")
    assert elsewhere.history(location="B")[0]["value"] == 19.5
    assert elsewhere.estimates(at=START)["B"]["estimate"] == pytest.approx(19.5)


def test_a_rejected_correction_creates_nothing(api):
    assert correct(api, reading("A", None, START)).status_code == 422
    assert api.request("GET", "/locations").status_code == 404


def test_a_deletion_removes_both_ends_and_needs_both(warm, elsewhere):
    span = {"location": "A", "since": START + 20 * 60, "until": START + 29 * 60}
    assert warm.request("DELETE", "/observations", location="A", since=START).status_code == 422
    assert warm.request("DELETE", "/observations", **span | {"until": START}).status_code == 422
    assert warm.request("DELETE", "/observations", **span | {"location": "Z"}).status_code == 404
    assert warm.request("DELETE", "/observations", **span).json() == {"deleted": 10}
    history, row = elsewhere.history(location="A"), elsewhere.locations()["A"]
    assert len(history) == 20
    assert (row["time"], row["value"], row["mean"]) == (
        history[-1]["time"],
        *[history[-1]["value"]] * 2,
    )


@pytest.mark.parametrize("limit", [2, 7, 10_000])
def test_a_series_is_a_grid_whatever_its_pages(warm, limit):
    warm.report(reading("A", 85, NEXT))
    rows = series(warm, since=NEXT - 120, until=NEXT + 59, every=30, limit=limit)
    times = [stamp(NEXT - 120 + 30 * step) for step in range(6)]
    assert [(row["time"], row["location"]) for row in rows] == [
        (t, n) for t in times for n in NAMES
    ]
    readings = {(row["time"], row["location"]): row["value"] for row in warm.history()}
    for row in rows:
        value = readings.get((row["time"], row["location"]))
        assert row["measured"] == (value not in (None, 85))
        assert row["estimate"] == (value if row["measured"] else pytest.approx(20, abs=2))
        assert row["low"] <= row["estimate"] <= row["high"]


def test_a_series_as_csv_has_the_same_columns_and_figures(warm):
    warm.put(["unread"])
    query = {"since": START, "until": NEXT, "every": 90, "location": ["=C", "unread"], "above": 20}
    rows = series(warm, **query)
    lines = list(
        csv.DictReader(io.StringIO(warm.request("GET", "/series", format="csv", **query).text))
    )
    assert list(lines[0]) == [
        "time",
        "location",
        "estimate",
        "sd",
        "low",
        "high",
        "measured",
        "chance_above",
    ]
    assert [line["location"] for line in lines[:2]] == ["'=C", "unread"]
    for line, row in zip(lines, rows, strict=True):
        assert (line["time"], line["measured"]) == (row["time"], str(row["measured"]).lower())
        assert (float(line["estimate"]) if line["estimate"] else None) == row["estimate"]


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ({"every": 0}, 422),
        ({"every": "0m"}, 422),
        ({"every": "1M"}, 422),
        ({"until": START - 1}, 422),
        ({"location": "Z"}, 404),
        ({"quantity": "q"}, 404),
        ({"every": 3e-6}, 413),
    ],
)
def test_a_series_that_cannot_be_given_is_refused_at_once(warm, query, status):
    asked = {"since": START, "until": NEXT, "every": 60, "format": "csv"} | query
    assert warm.request("GET", "/series", **asked).status_code == status


@pytest.mark.parametrize(
    ("every", "seconds"), [("30s", 30), ("5m", 300), ("1.5h", 5400), ("1d", 86_400), (None, 60)]
)
def test_a_series_takes_a_duration_and_by_default_the_usual_pace(warm, every, seconds):
    grid = {"since": START, "until": START + 2 * seconds}
    rows = series(warm, **grid, **({"every": every} if every else {}))
    assert rows == series(warm, **grid, every=seconds)
    assert len({row["time"] for row in rows}) == 3


def test_the_pages_of_a_series_keep_its_default_step(api):
    api.report(rounds(["dock"], 5))
    api.configure(step_seconds=120)
    first = api.get("/series", limit=1)
    api.configure(step_seconds=3600)
    (row,) = api.get("/series", limit=1, cursor=first["next"])["series"]
    assert row["time"] == "2023-11-14T22:15:20Z"


def test_a_sensor_that_stops_pushing_is_stale_everywhere(api):
    now = time.time() // 1
    api.report(
        [
            reading(name, 20 + step % 3, now - 60 * step)
            for name in "AB"
            for step in range(60)
            if name == "A" or step > 30
        ]
    )
    for rows in api.locations(), api.estimates():
        assert [rows[name]["status"] for name in "AB"] == ["ok", "stale"]
    assert f'location="B",network="{api.name}"' in api.request("GET", "/metrics").text


@pytest.mark.parametrize("method", ["POST", "PUT"])
def test_readings_older_than_a_full_history_are_reported_as_not_kept(small, method):
    with small.client() as client:
        api = Api(client)
        api.report(rounds(NAMES, 2000))
        items = [reading("A", 20.0, START - 30), reading("A", 20.0, START + 60 * 1990 + 1)]
        receipt = api.request(method, "/observations", json=items).json()
        assert receipt["accepted"] + receipt["late"] == 1
        (rejected,) = receipt["rejected"]
        assert (rejected["index"], "history is full" in rejected["reason"]) == (0, True)
