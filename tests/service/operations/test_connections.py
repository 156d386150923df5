"""Clients that stall, dawdle or speak oddly, and a service that stops while they are there."""

import contextlib
import http.client
import json
import select
import socket
import sys
import time

import httpx
import psutil
import pytest

from service import limits
from service.cli import GRACE_SECONDS
from service.http.routes.locations import _ROW_BYTES
from tests.support.api import Api, reading
from tests.support.processes import wait_until
from tests.support.scrape import Scrape
from tests.support.service import Service

BODY = json.dumps(reading("dock", 1)).encode()


def head(line, length=0, *more):
    lines = [f"{line} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *more]
    return "\r\n".join([*lines, "", ""]).encode()


def reply_on(connection):
    with http.client.HTTPResponse(connection) as reply:
        reply.begin()
        return reply.status, json.load(reply)


def is_open_at_the_service(service, connection):
    clients = {each.raddr for each in psutil.Process(service.pid).net_connections("tcp4")}
    return connection.getsockname() in clients


@pytest.fixture
def connect():
    """Opens a connection to a service and sends the bytes."""
    with contextlib.ExitStack() as stack:

        def connect(service, data=b""):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16_384)
            connection.settimeout(40)
            connection.connect(("127.0.0.1", service.port))
            connection.sendall(data)
            return connection

        yield connect


def faultless(folder, **settings):
    with Service(folder, **settings) as service:
        yield service
        assert '"level":"error"' not in service.output


@pytest.fixture(scope="module")
def impatient(tmp_path_factory, redis_url):
    yield from faultless(tmp_path_factory.mktemp("hasty"), redis_url=redis_url, client_timeout=1)


@pytest.fixture(scope="module")
def patient(tmp_path_factory, redis_url):
    """It would wait longer than any test does, so only a want of room makes it hang up."""
    yield from faultless(tmp_path_factory.mktemp("calm"), redis_url=redis_url, client_timeout=3600)


@pytest.fixture(scope="module")
def large(patient):
    """The name of a network whose list of locations is more than a socket holds."""
    with patient.client() as client:
        api = Api(client)
        api.put(list(range(100_000)))
        yield api.name
        client.delete(f"/networks/{api.name}")


@pytest.mark.slow
def test_stalled_clients_are_dropped_and_hold_up_nobody(impatient, connect, large):
    with impatient.client() as client:
        api = Api(client)
        request = head(f"POST /observations?network={api.name}", len(BODY)) + BODY
        silent = connect(impatient)
        in_head, in_body = connect(impatient, request[:30]), connect(impatient, request[:-1])
        deaf = connect(impatient, head(f"GET /locations?network={large}"))
        assert api.report(reading("roof", 1))["accepted"] == 1

        assert silent.recv(1) == b""
        assert reply_on(in_head)[0] == reply_on(in_body)[0] == 408
        wait_until(lambda: not is_open_at_the_service(impatient, deaf))
        assert list(api.locations()) == ["roof"]


@pytest.mark.slow
def test_a_slow_but_steady_client_is_served_and_a_trickle_is_not(impatient, connect):
    steady = connect(impatient, head("POST /observations?network=steady", 40_000))
    trickle = connect(impatient, head("POST /observations?network=trickle", 40_000))
    body = BODY.ljust(40_000)
    for start in range(0, len(body), 1000):
        steady.sendall(body[start : start + 1000])
        if not select.select([trickle], [], [], 0)[0]:
            trickle.sendall(b" ")
        time.sleep(0.1)  # the client's pace
    assert reply_on(steady)[0] == 200
    assert reply_on(trickle)[0] == 408


@pytest.mark.slow
def test_stalled_uploads_give_way_to_a_live_one(patient, connect):
    almost = head("POST /observations", limits.BODY_BYTES) + b" " * (limits.BODY_BYTES - 1)
    count = limits.BODY_BYTES_IN_FLIGHT // limits.BODY_BYTES
    stalled = [connect(patient, almost) for _ in range(count)]
    with patient.client() as client:
        api = Api(client)
        wait_until(lambda: Scrape(client).total("body_bytes") >= count * (limits.BODY_BYTES - 1))

        def status():
            return api.request("POST", "/observations", content=BODY.ljust(10**6)).status_code

        small = connect(patient, head("POST /observations?network=steady", len(BODY)) + BODY[:-1])
        assert status() == 503
        assert api.report(reading("dock", 1))["accepted"] == 1
        wait_until(lambda: status() == 200)
    assert {reply_on(connection)[0] for connection in stalled} == {503}
    small.sendall(BODY[-1:])
    assert reply_on(small)[0] == 200


@pytest.mark.slow
def test_clients_that_do_not_read_give_way_to_one_that_does(patient, connect, large):
    """They take all the room for replies about the network, so the reader has to wait for it."""
    room = limits.POOL_SHARE_BYTES // (_ROW_BYTES * 100_000)
    deaf = [connect(patient, head(f"GET /locations?network={large}")) for _ in range(room)]
    for connection in deaf:
        assert connection.recv(100, socket.MSG_PEEK).startswith(b"HTTP/1.1 200")
    with patient.client() as client:
        reply = wait_until(lambda: Api(client, large).locations(), ignoring=httpx.HTTPStatusError)
    assert len(reply) == 100_000
    assert not all(is_open_at_the_service(patient, connection) for connection in deaf)


@pytest.mark.slow
def test_an_idle_connection_is_closed_after_its_last_reply(tmp_path, redis_url, connect):
    code = "from service import cli, limits; limits.KEEP_ALIVE_SECONDS = 1; cli.main()"
    program = [sys.executable, "-c", code]
    with Service(tmp_path, redis_url=redis_url, program=program, client_timeout=3600) as service:
        connection = connect(service, head("GET /healthz"))
        assert reply_on(connection)[0] == 200
        assert connection.recv(1) == b""


def test_long_urls_and_endless_headers_are_refused(patient, connect):
    status, reply = reply_on(connect(patient, head("GET /schedule?" + "among=a&" * 9_000)))
    assert (status, "URL" in reply["detail"]) == (413, True)
    endless = b"GET / HTTP/1.1\r\nCookie: ".ljust(limits.HEAD_BYTES + 1, b"a")
    status, reply = reply_on(connect(patient, endless))
    assert (status, "headers" in reply["detail"]) == (413, True)


@pytest.mark.parametrize(
    "data",
    [
        b"hello\r\n\r\n",
        head("GET /a b"),
        head("GET /?a=ü"),
        head("GET /", "x"),
        head("CONNECT localhost:1"),
    ],
)
def test_what_is_no_request_gets_an_error_in_json(patient, connect, data):
    status, reply = reply_on(connect(patient, data))
    assert (status, list(reply)) == (400, ["detail"])


def test_pipelining_works_but_not_without_end(patient, connect):
    few = connect(patient, head("GET /healthz") * 9 + head("GET /healthz", 0, "Connection: close"))
    with few.makefile("rb") as replies:
        assert replies.read().count(b"200 OK") == 10
    flood = connect(patient)
    with pytest.raises(ConnectionError):
        wait_until(lambda: flood.sendall(head("GET /readyz") * 3_000))


def test_an_offer_of_http2_is_declined_and_the_body_read(patient, connect):
    offer = "Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABk"
    request = head("POST /observations?network=steady", len(BODY), *offer) + BODY
    connection = connect(patient)
    for _ in range(2):
        connection.sendall(request)
        assert reply_on(connection)[1]["accepted"] == 1


def test_a_connection_that_asks_to_close_does_so_after_a_long_body(patient, connect):
    request = head("POST /observations?network=steady", 10**6, "Connection: close")
    connection = connect(patient, request + BODY.ljust(10**6))
    assert reply_on(connection)[0] == 200
    assert connection.recv(1) == b""


@pytest.mark.slow
def test_past_the_connection_limit_idle_ones_make_way(tmp_path, redis_url, connect):
    few_files = ["sh", "-c", 'ulimit -n 220; exec "$@"', "sh", sys.executable, "-m", "service"]
    with Service(tmp_path, redis_url=redis_url, program=few_files) as service:
        for _ in range(40):
            connect(service)
        assert reply_on(connect(service, head("GET /healthz")))[0] == 503
        wait_until(service.is_ready, seconds=20)


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2])
def test_stopping_finishes_requests_and_waits_for_no_stalled_one(tmp_path, connect, workers):
    with Service(tmp_path, workers=workers) as service:
        started = head("POST /observations", len(BODY), "Expect: 100-continue")
        under_way, stalled = connect(service, started), connect(service, started)
        for connection in (under_way, stalled):
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
        service.popen.terminate()
        wait_until(lambda: "Waiting for connections" in service.output)
        under_way.sendall(BODY)
        assert reply_on(under_way)[1]["accepted"] == 1
        assert reply_on(stalled)[0] == 503
        assert service.popen.wait(3 * GRACE_SECONDS) == 0
        assert '"level":"error"' not in service.output
        with service.start().client() as client:
            assert Api(client, "default").locations()["dock"]["readings"] == 1


def test_head_records_no_hand_out(patient):
    with patient.client() as client:
        api = Api(client)
        api.put(["dock"])
        assert api.request("HEAD", "/schedule").status_code == 200
        assert api.inspect()["hand_outs"] == 0
