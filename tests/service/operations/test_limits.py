"""Each limit, on a service whose memory the system caps."""

import gzip
import json
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import psutil
import pytest

from scheduler.settings import MAX_GATEWAYS
from service import limits
from tests.support.api import START, Api, reading, rounds
from tests.support.processes import wait_until
from tests.support.scrape import Scrape
from tests.support.service import Service, capped

GZIP = {"Content-Encoding": "gzip"}


def padded(size):
    """One reading, in a body of exactly this size."""
    return b'{"location": "dock", "value": 1}'.ljust(size)


def at_once(count, request):
    with ThreadPoolExecutor(count) as pool:
        return Counter(reply.status_code for reply in pool.map(lambda _: request(), range(count)))


@pytest.fixture(scope="module")
def service(tmp_path_factory, own_redis_url):
    folder = tmp_path_factory.mktemp("capped")
    with Service(folder, redis_url=own_redis_url, program=capped(1024)) as service:
        yield service
        assert '"level":"error"' not in service.output


@pytest.fixture
def api(service):
    with service.client(timeout=60) as client:
        yield Api(client)


def send(api, content, **options):
    return api.request("POST", "/observations", content=content, **options)


@pytest.mark.parametrize(
    ("wrap", "headers"),
    [(bytes, None), (lambda body: iter([body]), None), (gzip.compress, GZIP)],
    ids=["plain", "chunked", "gzip"],
)
def test_the_size_limit_is_exact_and_counts_unpacked_bytes(api, wrap, headers):
    assert send(api, wrap(padded(limits.BODY_BYTES)), headers=headers).status_code == 200
    reply = send(api, wrap(padded(limits.BODY_BYTES + 1)), headers=headers)
    assert reply.status_code == 413
    assert "16 MiB" in reply.json()["detail"]
    assert api.inspect()["readings"]["accepted"] == 1


def test_a_client_that_reads_only_after_sending_still_learns_the_limit(service):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:
        opener.open(f"{service.url}/observations", padded(3 * limits.BODY_BYTES))
    with refusal.value as reply:
        assert reply.status == 413


@pytest.mark.slow
def test_many_bodies_that_swell_are_refused(api):
    gigabyte = gzip.compress(b" " * 32 * limits.MIB) * 32
    statuses = at_once(80, lambda: send(api, gigabyte, headers=GZIP))
    assert {413} <= statuses.keys() <= {413, 503}


@pytest.mark.slow
def test_many_large_bodies_at_once_are_taken_or_put_off(api):
    body = padded(limits.BODY_BYTES)
    statuses = at_once(70, lambda: send(api, body))
    assert {200} <= statuses.keys() <= {200, 503}
    assert api.inspect()["readings"]["accepted"] == statuses[200]
    assert send(api, body).status_code == 200


@pytest.mark.slow
def test_bodies_that_parse_into_far_more_take_turns(api):
    body = json.dumps(reading("dock", 1) | {"extra": [{"a": 1}] * 700_000}).encode()
    statuses = at_once(10, lambda: send(api, body))
    assert {200} <= statuses.keys() <= {200, 503}


@pytest.mark.parametrize(
    "body", [b"[" * 1_000_000, b'{"a":' * 100_000, b"[" * 250 + b"]" * 250], ids=len
)
def test_deep_nesting_is_refused(api, body):
    for method, path in (("POST", "/observations"), ("PUT", "/locations")):
        reply = api.request(method, path, content=body)
        assert reply.status_code == 400
        assert "200 deep" in reply.json()["detail"]


def test_nesting_within_the_limit_is_taken(api):
    body = b'{"location": "dock", "value": 1, "extra": %b}' % (b"[" * 199 + b"]" * 199)
    assert send(api, body).status_code == 200


def test_too_many_values_are_refused_unparsed(api):
    reply = send(api, b"[" + b"{}," * 5_000_000)
    assert reply.status_code == 413
    assert "2,000,000 values" in reply.json()["detail"]


@pytest.mark.slow
def test_a_million_unknown_settings_get_one_error(api):
    settings = dict.fromkeys(map(str, range(1_000_000)), 1)
    reply = api.request("PUT", "/locations", json=[{"location": "dock"} | settings])
    assert reply.status_code == 422
    assert "unknown setting '0'" in reply.json()["detail"]


def test_an_unknown_setting_of_a_quantity_lists_a_quantitys_own(api):
    reply = api.client.put(f"/networks/{api.name}", json={"quantities": {"temp": {"units": "K"}}})
    assert reply.json()["detail"].startswith(
        "quantities temp: unknown setting 'units'; the known ones are: weight, unit,"
    )
    thresholds = dict.fromkeys(map(str, range(10_000)), "wrong")
    reply = api.request("PUT", "/locations", json=[{"location": "dock", "above": thresholds}])
    assert reply.json()["detail"] == "item 0: above: a network has at most 32 quantities"


def test_readings_in_a_request(api):
    most = limits.READINGS_PER_REQUEST
    assert api.post([reading("dock", None)] * (most + 1)).status_code == 413
    assert api.report([reading("dock", None)] * most)["accepted"] == most


@pytest.mark.slow
def test_locations_in_a_request_and_in_a_network(api):
    def put(first, last):
        return api.request("PUT", "/locations", json=list(range(first, last)))

    assert put(0, 100_001).status_code == 413
    for first, last in ((0, 100_000), (100_000, 200_000), (200_000, 250_000)):
        assert put(first, last).status_code == 200
    for reply in (put(249_999, 250_001), api.post(reading("one more", 1))):
        assert reply.status_code == 413
        assert "250,000 locations" in reply.json()["detail"]
    assert api.report(reading("7", 1))["accepted"] == 1
    assert api.inspect()["locations"] == 250_000
    api.client.delete(f"/networks/{api.name}").raise_for_status()


@pytest.mark.slow
def test_gateways_in_a_network(api):
    api.put(["dock"])
    for number in range(MAX_GATEWAYS):
        assert api.ask(gateway=number) == ["dock"]
    reply = api.request("GET", "/schedule", gateway="one more")
    assert reply.status_code == 413
    assert "1,000 gateways" in reply.json()["detail"]
    assert api.ask(gateway=0) == ["dock"]


def test_quantities_in_a_network(api):
    api.report({"location": "dock", "values": {f"q{number}": 1 for number in range(32)}})
    reply = api.post({"location": "dock", "values": {"one more": 1}})
    assert "limit of 32" in reply.json()["rejected"][0]["reason"]
    reply = api.client.put(f"/networks/{api.name}", json={"quantities": {"one more": {}}})
    assert reply.status_code == 413


def test_lengths_of_names_and_lists(api):
    long = "x" * (limits.NAME_CHARACTERS + 1)
    gateways = list(map(str, range(101)))
    codes = list(range(101))
    replies = [
        api.post(reading(long, 1)),
        api.post(reading("dock", 1), network=long),
        api.request("GET", "/schedule", gateway=long),
        api.request("PUT", "/locations", json=[{"location": "dock", "gateways": gateways}]),
        api.client.put(f"/networks/{api.name}", json={"missing_values": codes}),
    ]
    assert [reply.status_code for reply in replies] == [422] * len(replies)


@pytest.mark.slow
def test_a_series_of_any_length_streams_in_bounded_memory(api, service):
    api.report(rounds(list(map(str, range(20))), 50))
    worker = psutil.Process(service.pid)
    query = {"since": START, "until": START + 40_000_000, "every": 1, "format": "csv"}
    held = []
    with api.client.stream("GET", "/series", params={"network": api.name, **query}) as reply:
        for piece in islice(reply.iter_bytes(10**7), 5):
            assert len(piece) == 10**7
            held.append(worker.memory_info().rss)
    assert held[-1] - held[1] < 15 * 10**6
    wait_until(lambda: Scrape(api.client).total("requests_in_flight") == 0)
    assert api.request("GET", "/series", **query | {"every": 0.5}).status_code == 413
