"""What the example gateway does with each kind of reply."""

import time
from contextlib import closing
from datetime import datetime
from types import SimpleNamespace

import pytest

from examples.gateway import Buffer, Gateway, Service, Simulated
from tests.examples.stand_in import stand_in


@pytest.fixture
def buffer(tmp_path):
    with closing(Buffer(tmp_path / "buffer", limit=8)) as buffer:
        yield buffer


def gateway_to(service, buffer, k=1):
    return Gateway(service, {name: Simulated() for name in "abc"}, buffer, "", k)


def waiting(buffer):
    return [reading["location"] for reading in buffer.oldest(100).values()]


@pytest.mark.parametrize(
    ("status", "body"),
    [(code, '{"detail": "no"}') for code in (400, 401, 403, 404, 413, 422, 500, 503)]
    + [(200, "<html>Log in to this Wi-Fi</html>"), (200, '{"ok": true}'), (204, "")],
)
def test_only_a_receipt_empties_the_buffer(buffer, status, body):
    with stand_in(lambda _: (status, {}, body)) as (url, requests):
        gateway = gateway_to(Service(url, "n", None), buffer)
        gateway.poll("a")
        gateway.attempt(gateway.report)
    assert (len(requests), waiting(buffer)) == (1, ["a"])


def test_it_waits_as_told_and_reads_in_turn_meanwhile(buffer):
    with stand_in(lambda _: (503, {"Retry-After": "600"}, "")) as (url, requests):
        gateway = gateway_to(Service(url, "n", None), buffer, k=2)
        for _ in range(3):
            gateway.step()
    assert (len(requests), waiting(buffer)) == (1, list("abcabc"))
    assert gateway.next_try - time.monotonic() > 500


def test_back_off_doubles_up_to_a_limit(buffer):
    with stand_in(lambda _: (503, {}, "")) as (url, _):
        gateway = gateway_to(Service(url, "n", None), buffer)
        waits = []
        for _ in range(10):
            gateway.next_try = 0
            gateway.step()
            waits.append(gateway.back_off)
    assert waits == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300]


def test_a_batch_that_is_too_large_is_split(buffer):
    def proxy(request):
        return (413, {}, "") if len(request.body) > 2 else (200, {}, '{"rejected": []}')

    with stand_in(proxy) as (url, requests):
        gateway = gateway_to(Service(url, "n", None), buffer)
        for name in "abcab":
            gateway.poll(name)
        gateway.report()
    assert [len(request.body) for request in requests] == [5, 2, 2, 1]
    assert waiting(buffer) == []


def test_a_full_buffer_keeps_the_newest_and_says_so(buffer, caplog):
    for number in range(10):
        buffer.add({"location": number})
    assert waiting(buffer) == list(range(2, 10))
    assert caplog.text.count("buffer is full") == 2


def test_a_rejected_reading_is_logged_and_does_not_block(api, examples_service, buffer, caplog):
    buffer.add({"location": "a", "value": 1, "time": 2**32 - 1})
    gateway_to(Service(examples_service.url, api.name, api.gateway_key), buffer).report()
    assert waiting(buffer) == []
    assert "ten minutes ahead" in caplog.text


def test_alone_it_still_spares_batteries_and_disabled_sensors(api, examples_service, buffer):
    api.put([{"location": "a", "min_interval_seconds": 3600}, {"location": "b", "enabled": False}])
    gateway = gateway_to(Service(examples_service.url, api.name, api.gateway_key), buffer)
    gateway.register()
    gateway.next_try = float("inf")
    for _ in range(4):
        gateway.step()
    assert waiting(buffer) == list("accc")

    restarted = gateway_to(Service(examples_service.url, api.name, None), buffer, k=3)
    assert restarted.in_turn() == ["a", "c"]


def test_a_second_gateway_leaves_the_first_its_reach(api, examples_service, buffer):
    service = Service(examples_service.url, api.name, api.gateway_key)
    for name in ("north", "south"):
        Gateway(service, {"shared": Simulated()}, buffer, name, 1).register()
    assert api.locations()["shared"]["gateways"] == ["north", "south"]


@pytest.mark.parametrize("error", [3600, -50 * 365 * 86400])
def test_a_wrong_clock_gives_way_to_the_services(api, examples_service, buffer, monkeypatch, error):
    wrong = SimpleNamespace(time=lambda: time.time() + error, monotonic=time.monotonic)
    monkeypatch.setattr("examples.gateway.time", wrong)
    gateway_to(Service(examples_service.url, api.name, api.gateway_key), buffer).step()
    (reading,) = api.history()
    assert datetime.fromisoformat(reading["time"]).timestamp() == pytest.approx(time.time(), abs=30)
