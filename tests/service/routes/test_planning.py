import csv
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from tests.support.api import START, reading, rounds

NAMES = [f"n{number}" for number in range(12)]
STEP = 100


def seconds(stamp):
    return datetime.fromisoformat(stamp).timestamp()


def wake(api, name, at=START):
    return seconds(api.get("/wake", location=name, at=at)["wake_at"])


@pytest.fixture(autouse=True)
def network(api):
    api.configure(k=3, step_seconds=STEP)
    api.report(rounds(NAMES, 10, first=-9, pace=STEP))


@pytest.mark.parametrize("policy", ["evar-raptor", "evar-field", "sequential"])
def test_a_plan_is_the_same_on_every_replica_and_records_nothing(api, elsewhere, policy):
    api.configure(policy=policy)
    before = api.locations(at=START)
    steps = api.get("/plan", steps=8, at=START + STEP)["steps"]
    assert elsewhere.get("/plan", steps=8, at=START + STEP)["steps"] == steps
    assert [seconds(step["at"]) for step in steps] == [START + STEP * n for n in range(1, 9)]
    assert len({name for step in steps for name in step["locations"]}) > 9
    assert api.locations(at=START) == before
    assert api.ask(at=START + STEP) == steps[0]["locations"]


def test_a_plan_prints_as_a_row_for_each_visit(api):
    api.put([{"location": "=far", "lat": 1.5, "lon": 2, "gateways": ["van"]}])
    query = {"steps": 2, "k": 13, "at": START, "gateway": "van"}
    rows = list(csv.DictReader(api.request("GET", "/plan", format="csv", **query).iter_lines()))
    planned = [
        (s["at"], name) for s in api.get("/plan", **query)["steps"] for name in s["locations"]
    ]
    assert [(row["at"], row["location"].lstrip("'")) for row in rows] == planned
    assert {"at": planned[0][0], "location": "'=far", "lat": "1.5", "lon": "2.0"} in rows


def test_a_wake_up_holds_on_every_replica_until_the_node_reports(api, elsewhere):
    given = api.get("/wake", location="n0", at=START + 10)
    wake_at = seconds(given["wake_at"])
    assert wake_at % STEP == 0
    assert given["sleep_seconds"] == wake_at - START - 10
    assert wake(elsewhere, "n0", START + 20) == wake_at
    assert elsewhere.locations()["n0"]["wake_at"] == given["wake_at"]
    assert "n0" not in elsewhere.ask(at=START + 30, k=12, preview=True)
    elsewhere.report([reading("n0", 20.0, wake_at)])
    assert wake(api, "n0", wake_at) > wake_at


def test_racing_nodes_get_one_time_each_and_at_most_k_to_a_step(api, elsewhere):
    names = [f"m{number}" for number in range(40)]
    api.report([reading(name, 20.0, START) for name in names])
    asks = [(replica, name) for name in names for replica in (api, elsewhere, api)]
    with ThreadPoolExecutor(12) as threads:
        given = set(threads.map(lambda ask: (ask[1], wake(*ask)), asks))
    assert len(given) == len(names)
    assert max(Counter(time for _, time in given).values()) == 3


def test_a_schedule_that_races_with_wake_ups_shares_the_step_with_them(api, elsewhere):
    api.configure(policy="sequential")
    with ThreadPoolExecutor(7) as threads:
        times = [threads.submit(wake, api, name) for name in NAMES[:3]]
        listed = threads.submit(elsewhere.ask, at=START + STEP, among=NAMES[6:])
        times += [threads.submit(wake, elsewhere, name) for name in NAMES[3:6]]
    assert [it.result() for it in times].count(START + STEP) + len(listed.result()) == 3


def test_a_refused_wake_up_spoils_no_other_request(api):
    api.put([{"location": "off", "enabled": False}])
    with ThreadPoolExecutor(9) as threads:
        replies = threads.map(
            lambda name: api.request("GET", "/wake", location=name), ["nowhere", "off", "n1"] * 6
        )
    assert [reply.status_code for reply in replies] == [404, 422, 200] * 6


def test_head_promises_nothing(api):
    assert api.request("HEAD", "/wake", location="n0").status_code == 200
    assert api.locations()["n0"]["wake_at"] is None


@pytest.mark.parametrize(
    ("step", "path", "query", "cause"),
    [
        (None, "/plan", {}, "step_seconds"),
        (None, "/plan", {}, "set it with PUT /networks/{name}"),
        (None, "/wake", {"location": "n0"}, "step_seconds"),
        (None, "/wake", {"location": "n0"}, "set it with PUT /networks/{name}"),
        (STEP, "/plan", {"steps": 10_001}, "steps"),
        (1e10, "/plan", {"steps": 100}, "year 9999"),
        (STEP, "/wake", {"location": "n0", "at": "2999-01-01T00:00:00Z"}, "ahead of the server"),
    ],
)
def test_a_refusal_names_its_cause(api, step, path, query, cause):
    api.configure(step_seconds=step)
    reply = api.request("GET", path, **query)
    assert reply.status_code == 422
    assert cause in reply.json()["detail"]
