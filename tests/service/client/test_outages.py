"""Retries: nothing is lost or stored twice when replies, the service or the clock fail."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest

from service.client import Client, ServiceError, ServiceUnavailable, api, base
from tests.support.processes import wait_until
from tests.support.relay import Relay
from tests.support.service import Service

NETWORKS = httpx.Response(200, json={"networks": []})


@pytest.fixture
def clock(monkeypatch):
    """The client's clocks, which move only when it sleeps. `error` puts its wall clock wrong."""
    clock = SimpleNamespace(waits=[], error=0.0)
    clock.sleep, clock.monotonic = clock.waits.append, lambda: sum(clock.waits)
    clock.time = lambda: time.time() + clock.error
    monkeypatch.setattr(base, "time", clock)
    return clock


def scripted(*responses, **options):
    """A client that gets these responses in turn, and then the last one for ever."""
    left = list(responses)
    transport = httpx.MockTransport(lambda _: left.pop(0) if len(left) > 1 else left[0])
    return Client(transport=transport, trust_env=False, **options)


def losing_each_first_reply(client):
    """Every request reaches the service twice, and the client sees only the second reply."""
    replies = []

    def lose(response):
        replies.append(response.read())
        if len(replies) % 2:
            raise httpx.ReadError("lost")

    client.http.event_hooks["response"] = [lose]
    return client


def test_a_reading_whose_reply_is_lost_is_stored_once(client, client_service, key):
    with (
        Relay(client_service.port) as relay,
        Client(f"http://127.0.0.1:{relay.port}", client.network, key=key, trust_env=False) as far,
        ThreadPoolExecutor() as pool,
    ):
        far.observe("a", 1.0)
        relay.lose_replies = True
        sending = pool.submit(far.observe_many, ["a", "a", "b"], [2.0, 2.0, 3.0])
        wait_until(lambda: relay.replies_lost >= 2)
        relay.lose_replies = False
        assert not sending.result().rejected
    assert [reading.value for reading in client.readings()] == [1.0, 2.0, 2.0, 3.0]


def test_every_call_has_the_same_effect_when_it_is_sent_twice(client, clock):
    def use(client):
        client.configure(step_seconds=60, quantities={"t": {}, "u": {}, "v": {}})
        client.put_locations(["a", "b", "c", "d"])
        for at in range(60, 1200, 60):
            names = [poll.location for poll in client.schedule(2, at=at).locations]
            client.observe_many(names, [None if it == "c" else at % 7 for it in names], [at, at])
        client.wake("a", at=1200)
        client.correct("a", 9.0, 60)
        client.remove_readings("b", 0, 120)
        client.configure(quantities={"u": {"rename": "w"}})
        client.remove_quantity("v")
        client.remove_location("d")
        outcome = list(client.readings()), client.locations(1200), client.describe().settings
        client.remove_network()
        return outcome

    assert use(client) == use(losing_each_first_reply(client))


@pytest.mark.slow
def test_a_gateway_outlasts_a_crash_and_its_readings_keep_their_times(tmp_path, redis_url, caplog):
    taken = []

    def gateway():
        client.put_locations(["dock", "roof", "cellar"])
        while len(taken) < 100:
            for poll in client.schedule(k=2).locations:
                if len(taken) == 50:
                    service.kill()
                taken.append((poll.location, float(len(taken))))
                client.observe(*taken[-1])

    with (
        Service(tmp_path, redis_url=redis_url) as service,
        Client(service.url, "crashing", key="", retry_seconds=120, trust_env=False) as client,
        ThreadPoolExecutor() as pool,
    ):
        running = pool.submit(gateway)
        wait_until(lambda: "trying again" in caplog.text)
        restarted = time.time()
        service.start()
        running.result()
        stored = list(client.readings())
    assert [(reading.location, reading.value) for reading in stored] == taken
    assert stored[50].time.timestamp() < restarted < stored[51].time.timestamp()


@pytest.mark.parametrize("error", [-50 * 365 * 86400, 3600])
def test_a_wrong_clock_stamps_no_reading_even_the_first_or_after_it_is_set(client, clock, error):
    start = time.time()
    clock.error = error
    client.observe("a", 1.0)
    clock.error = 0.0
    client.observe("a", 2.0)
    times = [reading.time.timestamp() for reading in client.readings()]
    assert times == pytest.approx([start, start], abs=60)


def test_a_reading_keeps_its_time_while_the_first_contact_fails(client, clock, monkeypatch):
    def fail_for_an_hour(_):
        if not clock.waits:
            clock.sleep(3600)
            raise httpx.ConnectError("away")

    monkeypatch.setattr(api, "monotonic", clock.monotonic)
    client.http.event_hooks["request"] = [fail_for_an_hour]
    client.observe("a", 1.0)
    assert next(client.readings()).time.timestamp() == pytest.approx(time.time() - 3600, abs=60)


def test_stamps_rise_and_follow_the_services_clock():
    date = {"Date": formatdate(time.time() - 3600, usegmt=True)}
    with scripted(httpx.Response(200, json={"networks": []}, headers=date)) as client:
        client.networks()
        stamps = [client.stamp() for _ in range(1000)]
    assert stamps == sorted(set(stamps))
    assert stamps[0] == pytest.approx(time.time() - 3600, abs=60)


def test_setting_a_wrong_clock_between_two_replies_moves_no_stamp(client, clock):
    """As when a bridge boots with an old date, and NTP corrects it just before a message comes."""
    clock.error = -3 * 86400
    client.networks()
    clock.error = 0.0
    assert client.stamp() == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503])
def test_it_waits_as_long_as_the_service_asks(clock, status):
    with scripted(httpx.Response(status, headers={"Retry-After": "7"}), NETWORKS) as client:
        assert client.networks() == []
    assert clock.waits == [7]


def test_retry_after_may_be_a_date(clock):
    later = {"Retry-After": formatdate(time.time() + 600, usegmt=True)}
    with scripted(httpx.Response(503, headers=later), NETWORKS, retry_seconds=700) as client:
        client.networks()
    assert clock.waits == pytest.approx([600], abs=60)


@pytest.mark.parametrize("retry_seconds", [0, 30])
def test_it_gives_up_after_retry_seconds_with_the_services_message(clock, retry_seconds):
    busy = httpx.Response(503, json={"detail": "Redis is away"})
    with (
        scripted(busy, retry_seconds=retry_seconds) as client,
        pytest.raises(ServiceUnavailable, match="503: Redis is away"),
    ):
        client.networks()
    assert sum(clock.waits) == pytest.approx(retry_seconds)


def test_with_no_limit_it_outlasts_an_hour_and_notices_the_return_soon(clock):
    with scripted(*[httpx.Response(502)] * 800, NETWORKS, retry_seconds=math.inf) as client:
        assert client.networks() == []
    assert sum(clock.waits) > 3600
    assert max(clock.waits) <= 10


@pytest.mark.parametrize("response", [httpx.Response(200, text="<html>"), httpx.Response(302)])
def test_a_reply_from_something_else_is_never_taken_for_a_receipt(clock, response):
    with scripted(response) as client, pytest.raises(ServiceError, match="not from evar-raptor"):
        client.observe("a", 1.0, 0)
    assert not clock.waits


def test_a_batch_that_a_proxy_finds_too_large_is_halved(client):
    def limit(request):
        if len(request.content) > 200:
            raise ServiceError("too large", 413)

    client.http.event_hooks["request"] = [limit]
    assert client.observe_many(["a"] * 20, range(20)).accepted == 20
    assert [reading.value for reading in client.readings()] == list(range(20))
