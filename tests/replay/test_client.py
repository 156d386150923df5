import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from replay.errors import ReplayError
from replay.interrupts import Interrupted, stop_signals_raise
from replay.networks.client import Client
from tests.support.processes import free_port


@pytest.fixture
def scripted():
    """A server that answers with `server.answer(method)`, and notes each method it finished."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = server.answer(self.command)
            server.finished.append(self.command)
            if status is None:
                return
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_POST = do_DELETE = respond

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.finished = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with Client(f"http://127.0.0.1:{server.server_port}") as server.client:
            yield server
        server.shutdown()


def test_a_busy_service_is_asked_again_but_not_for_ever(scripted):
    scripted.answer = lambda _: (503 if len(scripted.finished) < 2 else 200, b"{}")
    assert scripted.client.call("GET", "/schedule").status_code == 200
    scripted.answer = lambda _: (503, b'{"detail": "Redis is away"}')
    with pytest.raises(ReplayError, match="503: Redis is away"):
        scripted.client.call("GET", "/schedule")


def test_a_dropped_connection_does_not_end_the_replay(scripted):
    scripted.answer = lambda _: (200 if scripted.finished else None, b"{}")
    assert scripted.client.call("GET", "/schedule").status_code == 200
    assert scripted.finished == ["GET", "GET"]


def test_another_kind_of_server_is_recognised(scripted):
    scripted.answer = lambda _: (200, b"<html>Welcome</html>")
    with pytest.raises(ReplayError, match="check --url"):
        scripted.client.positions_of("default")


def test_a_rejected_reading_stops_the_replay_rather_than_skew_it(scripted):
    receipt = b'{"accepted":1,"duplicate":0,"late":0,"rejected":[{"index":1,"reason":"no"}]}'
    scripted.answer = lambda _: (200, receipt)
    with (
        pytest.raises(ReplayError, match="rejected a reading of 'b': no"),
        scripted.client.fresh_network([{"location": "a"}, {"location": "b"}], {}) as network,
    ):
        network.observe(["a", "b"], [1.0, 2.0], [0.0, 0.0])
    assert scripted.finished[-1] == "DELETE"


def test_a_signal_during_the_removal_waits_for_its_answer(scripted):
    def answer(method):
        if method == "DELETE" and "DELETE" not in scripted.finished:
            os.kill(os.getpid(), signal.SIGTERM)
            return 503, b"{}"
        return 200, b"{}"

    scripted.answer = answer
    with pytest.raises(Interrupted), stop_signals_raise(), scripted.client.fresh_network([], {}):
        pass
    assert scripted.finished[-2:] == ["DELETE", "DELETE"]


def test_no_answer_names_the_address_without_its_password():
    with (
        Client(f"http://me:secret@127.0.0.1:{free_port()}") as client,
        pytest.raises(ReplayError, match=r"no answer from the service at http://127") as caught,
    ):
        client.call("GET", "/readyz")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("url", ["localhost:8000", "", "ftp://localhost", "http://localhost:x"])
def test_a_malformed_address_is_refused(url):
    with pytest.raises(ReplayError, match="--url"):
        Client(url)
