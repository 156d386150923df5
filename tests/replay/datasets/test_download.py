import hashlib
import socket
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from replay.datasets import DATASETS, load
from replay.tables import DataError

WIND = b"".join(b"61  1  %d" % day + b"  4.50" * 12 + b"\n" for day in (1, 2, 3))


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        status, body = self.server.reply
        self.send_response(status)
        self.send_header("Content-Length", str(len(body) + self.server.shortfall))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def publish_at(port):
    url = f"http://127.0.0.1:{port}/file"
    checksum = hashlib.sha256(WIND).hexdigest()
    DATASETS["ireland-wind"] = replace(DATASETS["ireland-wind"], url=url, sha256=checksum)
    DATASETS["washington-rain"] = replace(DATASETS["washington-rain"], url=url)


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requests, server.reply, server.shortfall = 0, (200, WIND), 0
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        publish_at(server.server_port)
        yield server
        server.shutdown()
        thread.join()


def test_downloads_once(server, cache, capsys):
    assert not DATASETS["ireland-wind"].on_disk()
    for _ in range(2):
        assert load("ireland-wind").values.shape == (3, 12)
    assert (server.requests, DATASETS["ireland-wind"].on_disk()) == (1, True)
    assert (cache / "wind.data").read_bytes() == WIND
    assert capsys.readouterr().out == ""


def test_a_terminal_shows_progress(server, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    load("ireland-wind")
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "reply", "shortfall", "words"),
    [
        ("ireland-wind", (200, WIND.replace(b"4.5", b"4.6")), 0, "checksum"),
        ("ireland-wind", (404, b""), 0, "answered 404"),
        ("washington-rain", (200, WIND), 100, "broke off"),
        ("washington-rain", (200, b"<html>Please log in</html>"), 0, "discarded"),
    ],
)
def test_a_bad_download_leaves_nothing(server, cache, name, reply, shortfall, words):
    server.reply, server.shortfall = reply, shortfall
    with pytest.raises(DataError, match=f"{words}.*`copy`"):
        load(name)
    assert list(cache.iterdir()) == []


def test_offline():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        publish_at(closed.getsockname()[1])
        with pytest.raises(DataError, match=r"offline.*`copy`.*simulated"):
            load("ireland-wind")


def test_a_cache_that_cannot_be_written(server, cache):
    cache.write_text("a file in the folder's place")
    with pytest.raises(DataError, match="RAPTOR_CACHE_DIR"):
        load("ireland-wind")


def test_an_own_copy_is_neither_fetched_nor_cached(server, cache, tmp_path):
    (tmp_path / "mine").write_bytes(WIND)
    assert load("ireland-wind", copy=tmp_path / "mine").k == 2
    assert (server.requests, cache.exists()) == (0, False)
