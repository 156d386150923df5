"""A question costs what it asks, only while its client waits, and only its own network's time.

The service runs in this process, so that its work can be counted and held at a gate.
"""

import contextlib
import gc
import socket
import threading
import zipfile
from urllib.parse import urlencode

import httpx
import pytest
import uvicorn

from scheduler import Network, Plan, Snapshot, Training
from scheduler.planning import planner
from service import limits
from service.config import Config
from service.formats import json as json_format
from service.http.app import create_app
from service.http.connections import LimitedConnection
from service.metrics import estimates as estimate_metrics
from service.store import shifts
from tests.support.api import START, Api, near_twenty, reading, rounds
from tests.support.processes import wait_until
from tests.support.scrape import Scrape

PATIENCE = 20
"""Seconds. Only a test that fails waits this long."""
ENDLESS = {"since": START, "until": START + 10**7, "every": 7, "format": "csv"}
LONG_NAMES = [f"{number:0200}" for number in range(50)]
"""Replies with these are more than a socket holds."""


class Gate:
    """Counts the calls of a function, and holds those that `applies` to while it is shut."""

    def __init__(self, function, applies):
        self.calls, self.opened = [], threading.Event()

        def gated(*args, **named):
            if applies(*args):
                self.calls.append(function.__name__)
                self.opened.wait()
            return function(*args, **named)

        self.function = gated


@pytest.fixture
def server(own_redis_url):
    app = create_app(Config(redis_url=own_redis_url))
    server = uvicorn.Server(uvicorn.Config(app, http=LimitedConnection, ws="none", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server.address = listener.getsockname()
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        wait_until(lambda: server.started)
        yield server
        server.should_exit = True
        thread.join()


@pytest.fixture
def api(server):
    url = "http://{}:{}".format(*server.address)
    with httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE) as client:
        yield Api(client)


@pytest.fixture
def gate(server, monkeypatch):
    with contextlib.ExitStack() as stack:

        def gate(owner, name, applies=lambda *_: True):
            shut = Gate(getattr(owner, name), applies)
            monkeypatch.setattr(owner, name, shut.function)
            stack.callback(shut.opened.set)
            return shut

        yield gate


@pytest.fixture
def start(server, api):
    """Sends a request about the network, and gives the connection without reading from it."""
    with contextlib.ExitStack() as stack:

        def start(path, method="GET", **query):
            connection = stack.enter_context(socket.create_connection(server.address, PATIENCE))
            url = f"{path}?{urlencode({'network': api.name, **query})}"
            connection.sendall(f"{method} {url} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
            return connection

        yield start


@pytest.fixture
def no_collections():
    """A worker seldom looks for reference cycles, so memory must come back without that."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def alive(kind):
    return sum(type(each) is kind for each in gc.get_objects())


def hang_up(server, connection):
    """Returns once the service knows."""
    client = connection.getsockname()
    connection.close()
    wait_until(lambda: all(it.client != client for it in list(server.server_state.connections)))


def wait_until_idle(server):
    wait_until(lambda: not server.server_state.tasks, seconds=PATIENCE)


@pytest.mark.parametrize(
    ("path", "query", "held"),
    [
        ("/series", ENDLESS, Snapshot),
        ("/observations", {"format": "csv"}, Snapshot),
        ("/plan", {"steps": 10_000, "format": "csv"}, Plan),
        ("/plan", {"steps": 10_000}, Plan),
    ],
    ids=["series", "export", "plan as CSV", "plan as JSON"],
)
def test_memory_comes_back_when_a_client_hangs_up(
    server, api, start, no_collections, path, query, held
):
    api.configure(step_seconds=60, k=20)
    api.report(rounds(LONG_NAMES, 800))
    before = alive(held)
    connection = start(path, **query)
    wait_until(lambda: alive(held) > before)
    assert connection.recv(100).startswith(b"HTTP/1.1 200")
    hang_up(server, connection)
    wait_until(lambda: alive(held) == before, seconds=PATIENCE)


@pytest.mark.parametrize("form", ["json", "csv"])
def test_a_plan_stops_when_nobody_waits(server, api, start, gate, form):
    api.configure(step_seconds=60)
    api.report(rounds("abc", 5))
    steps = gate(planner, "propose")
    connection = start("/plan", steps=3_000, format=form)
    wait_until(lambda: steps.calls)
    hang_up(server, connection)
    steps.opened.set()
    wait_until_idle(server)
    api.get("/plan", steps=1)  # its turn comes after whatever is left of the other
    assert len(steps.calls) < 1_000


def test_a_backup_stops_when_nobody_waits(server, api, start, gate):
    for first in range(0, 3_000, 1_000):
        api.report(rounds(list(map(str, range(50))), 1_000, first=first))
    members = gate(zipfile.ZipFile, "writestr")
    connection = start("/backup")
    wait_until(lambda: members.calls)
    hang_up(server, connection)
    members.opened.set()
    wait_until_idle(server)
    api.request("GET", "/backup").raise_for_status()
    in_both = len(members.calls)
    api.request("GET", "/backup").raise_for_status()
    in_one = len(members.calls) - in_both
    assert in_both < 2 * in_one


@pytest.mark.parametrize("path", ["/series", "/estimates", "/dashboard/summary"])
def test_a_question_that_waits_is_dropped_when_its_client_leaves(server, api, start, gate, path):
    api.report(rounds(list(map(str, range(400))), 3))
    api.get("/estimates")
    pieces = gate(Snapshot, "series")
    estimates = gate(Snapshot, "estimates")
    first = start("/series", **ENDLESS)
    wait_until(lambda: pieces.calls)
    snapshots = alive(Snapshot)
    second = start(path, **{"/series": ENDLESS, "/estimates": {}}.get(path, {"location": "0"}))
    wait_until(lambda: alive(Snapshot) > snapshots)
    hang_up(server, second)
    hang_up(server, first)
    pieces.opened.set()
    estimates.opened.set()
    wait_until_idle(server)
    assert (len(pieces.calls), len(estimates.calls)) == (1, 0)


def test_head_works_out_no_long_reply(server, api, start):
    api.report(rounds(LONG_NAMES, 3))
    connection = start("/series", "HEAD", **ENDLESS)
    assert connection.recv(100).startswith(b"HTTP/1.1 200")
    wait_until_idle(server)


def test_a_reading_is_kept_though_its_sender_hangs_up(server, api, gate):
    body = b"[%b]" % b",".join(b'{"location": %d, "value": 1}' % n for n in range(5_000))
    head = f"POST /observations?network={api.name} HTTP/1.1\r\nHost: localhost\r\n"
    parsing = gate(json_format, "parse")
    with socket.create_connection(server.address) as connection:
        connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        wait_until(lambda: parsing.calls)
        hang_up(server, connection)
    parsing.opened.set()
    wait_until_idle(server)
    assert api.inspect()["readings"]["accepted"] == 5_000


@pytest.mark.parametrize("rows", [100, 10_000])
def test_one_networks_series_hold_up_no_other_network(api, start, gate, rows):
    other = Api(api.client)
    api.report(rounds(["slow"], 5))
    other.report(rounds(list(map(str, range(400))), 3))
    pieces = gate(Snapshot, "series", lambda snapshot, *_: snapshot.locations == ["slow"])
    for _ in range(12):
        start("/series", every=181, limit=rows)
    wait_until(lambda: pieces.calls)
    assert len(other.estimates()) == 400
    assert len(other.get("/series", since=START, until=START + 60, every=30)["series"]) == 1_200
    assert len(pieces.calls) == 1


def test_one_networks_learning_holds_up_no_other_network(api, start, gate):
    other = Api(api.client)
    api.report([{"location": "dock", "values": {"a": 1, "b": 2, "c": 3}}])
    other.report(rounds("abc", 5))
    learning = gate(Training, "learn", lambda _: not learning.calls)
    for quantity in "abc":
        start("/estimates", quantity=quantity)
    wait_until(lambda: learning.calls)
    assert len(other.estimates()) == 3


def test_a_search_for_shifts_holds_up_nothing_else(api, start, gate, monkeypatch):
    monkeypatch.setattr(estimate_metrics, "_SEARCH_SECONDS", 0.1)
    other = Api(api.client)
    api.configure(policy="evar-field")
    api.report(rounds(list(map(str, range(400))), 3))
    other.report(rounds("abc", 5))
    searches = gate(shifts, "shifts_of", lambda snapshot: len(snapshot.locations) == 400)
    for _ in range(8):
        start("/shifts")
    wait_until(lambda: searches.calls)
    assert api.report(reading("0", 20.0))["accepted"] == len(api.ask()) == 1
    assert len(api.estimates()) == 400
    assert other.get("/shifts") == {"shifts": []}

    def counted():
        return Scrape(api.client, network=api.name, estimates=True).by("shifts", "quantity")

    assert counted() == {}
    assert len(searches.calls) == 1
    searches.opened.set()
    wait_until(lambda: counted() == {"value": 0})


def test_one_networks_downloads_leave_memory_for_another(server, api, start, monkeypatch):
    monkeypatch.setattr(limits, "WAIT_SECONDS", 10 * PATIENCE)
    monkeypatch.setattr(limits, "BUSY_TIMEOUT_SECONDS", 10 * PATIENCE)  # as if they read slowly
    other = Api(api.client)
    for each in api, other:
        each.report(rounds(LONG_NAMES, 3))
    downloads = 60
    for _ in range(downloads):
        start("/series", **ENDLESS)
    wait_until(lambda: len(server.server_state.tasks) == downloads)
    file = other.request("GET", "/series", **ENDLESS | {"until": START}).raise_for_status().text
    assert len(file.splitlines()) == 1 + len(LONG_NAMES)


def test_a_sparse_series_is_worked_out_in_short_stretches_of_the_record(api, monkeypatch):
    names, spans, series = list(map(str, range(100))), [], Snapshot.series
    for first in 0, 500:
        api.report(rounds(names, 500, first=first))

    def noted(snapshot, times, *rest, **options):
        spans.append(times[-1] - times[0])
        return series(snapshot, times, *rest, **options)

    monkeypatch.setattr(Snapshot, "series", noted)
    rows = api.get("/series", location="0", every=1810, until=START + 60_000)["series"]
    assert len({row["time"] for row in rows}) == len(rows) == 34
    assert max(spans) <= 200 * 60


def item(location, step, quantities=("a", "b", "c")):
    values = {name: near_twenty(location + name, step) for name in quantities}
    return {"location": location, "values": values, "time": START + 60 * step}


def picks(api, **query):
    listed = api.get("/schedule", preview=True, **query)["locations"]
    return [(pick["location"], pick["score"]) for pick in listed]


@pytest.mark.parametrize(
    ("method", "step", "query"),
    [
        ("POST", 7.5, {}),
        ("POST", 7.5, {"at": START + 6_000}),
        ("PUT", 7, {"at": START + 6_000}),
        ("POST", 96, {}),
    ],
    ids=["late", "late, at a named time", "corrected", "the record has grown enough"],
)
def test_a_schedule_does_not_wait_for_learning_that_one_reading_set_off(
    server, api, gate, method, step, query
):
    api.configure(policy="evar-field", k=2)
    api.report([item(name, each) for each in range(96) for name in "ABCDEFGH"][:-1])
    picks(api, **query)
    learning = gate(Training, "learn")
    changed = item("A", step) | {"values": {"a": 20.1, "b": 20.2, "c": 20.3}}
    api.request(method, "/observations", json=changed).raise_for_status()
    assert len(picks(api, **query)) == 2
    wait_until(lambda: learning.calls)

    server.lifespan.state["store"].mirrors.clear()  # as after five idle minutes
    assert len(api.ask(**query)) == 2
    learning.opened.set()
    wait_until(lambda: len(learning.calls) == 3, seconds=PATIENCE)


def test_a_schedule_takes_up_what_was_learned_in_the_background(api):
    bare, at = Network(policy="evar-field", k=2), START + 12_000
    api.configure(policy="evar-field", k=2)
    for readings in rounds("ABCDEFGH", 200), [reading("A", 20.4, START + 450)]:
        api.report(readings)
        bare.observe_many(*zip(*map(dict.values, readings), strict=True))
        wanted = [(it.location, it.score) for it in bare.schedule(at, preview=True).picks]
        wait_until(lambda wanted=wanted: picks(api, at=at) == wanted, seconds=PATIENCE)


def test_a_replay_gets_the_lists_of_the_bare_scheduler_however_slow_learning_is(api):
    bare = Network(policy="evar-field", k=2)
    api.configure(policy="evar-field", k=2)
    for first in range(0, 600, 200):
        readings, at = rounds("ABCDEFGH", 200, first=first), START + 60 * (first + 200)
        api.report(readings)
        bare.observe_many(*zip(*map(dict.values, readings), strict=True))
        wanted = [(it.location, it.score) for it in bare.schedule(at, preview=True).picks]
        assert picks(api, at=at) == wanted
