import json
import logging
import os
import signal
import time

import httpx
import pytest

from service import limits, logs
from service.config import Config
from tests.support.api import Api, reading, rounds
from tests.support.processes import wait_until
from tests.support.redis_servers import PASSWORD, RedisServer
from tests.support.scrape import Scrape
from tests.support.service import Service


def test_it_names_the_silent_and_says_how_stale_the_field_is(api, elsewhere):
    now, odd = time.time(), 'Küche "1"\\\n'
    ages = {"dock": 100, "roof": 1000, odd: 10_000, "retired": 100_000}
    api.report([reading(name, 1.0, now - age) for name, age in ages.items()])
    api.put([{"location": "retired", "enabled": False}, "unread"])
    assert not Scrape(elsewhere.client, network=api.name).by("location_unwell", "location")
    api.report([reading(odd, None), reading("dock", "wrong"), reading("dock", 1.0, now - 200)])

    scrape = Scrape(elsewhere.client, network=api.name)
    assert scrape.by("location_unwell", "location") == {odd: 1}
    counts = {status: n for status, n in scrape.by("locations", "status").items() if n}
    assert counts == {"ok": 2, "silent": 1, "new": 1, "disabled": 1}
    expected = {"newest": 100, "median": 1000, "oldest": 10_000}
    assert scrape.by("reading_age_seconds", "of") == pytest.approx(expected, abs=30)
    assert scrape.by("readings_total", "outcome") == api.inspect()["readings"]


def test_time_alone_makes_a_location_silent_and_a_field_older(api):
    api.configure(step_seconds=1, answer_within_seconds=1)
    api.report(reading("dock", 1.0))
    api.ask()
    wait_until(lambda: Scrape(api.client, network=api.name).total("locations", status="silent"))
    first, second = (Scrape(api.client, network=api.name) for _ in range(2))
    assert second.total("reading_age_seconds") > first.total("reading_age_seconds")


def test_a_networks_key_gets_nothing_of_other_networks_or_the_service(api, operator, make_key):
    for each in (api, Api(operator)):
        each.report(rounds(["dock"], 2))
    key = make_key(api.name, "viewer")["key"]
    scrape = Scrape(operator, headers={"Authorization": f"Bearer {key}"})
    assert {sample.labels.get("network") for sample in scrape.samples} == {api.name}


def test_series_are_bounded_and_pages_reach_every_network(api, operator):
    api.report([reading(number, None) for number in range(3 * limits.METRICS_LOCATIONS)])
    scrape = Scrape(operator, network=api.name)
    assert scrape.total("location_unwell") == limits.METRICS_LOCATIONS
    assert scrape.total("locations", status="silent") == 3 * limits.METRICS_LOCATIONS

    for _ in range(limits.METRICS_NETWORKS):
        Api(operator).put(["dock"])
    names = operator.get("/networks").json()["networks"]
    pages = [Scrape(operator, page=n + 1) for n in range(len(names) // limits.METRICS_NETWORKS + 1)]
    assert [name for page in pages for name in page.by("hand_outs_total", "network")] == names
    assert pages[0].total("networks_unreported") == len(names) - limits.METRICS_NETWORKS
    assert all("network" in sample.labels for sample in pages[1].samples)


@pytest.mark.slow
def test_counts_are_summed_over_workers_and_outlive_one(tmp_path, redis_url):
    with (
        Service(tmp_path, redis_url=redis_url, workers=2) as service,
        service.client(headers={"Connection": "close"}) as client,
    ):
        api, route = Api(client), "POST /observations"
        wait_until(lambda: Scrape(client).total("workers") == 2)
        for resting in service.workers():  # so that each worker takes its share
            os.kill(resting, signal.SIGSTOP)
            api.report(reading("dock", 1))
            api.post(reading("dock", "wrong"))
            os.kill(resting, signal.SIGCONT)

        def counts():
            scrape = Scrape(client)
            return [
                scrape.total("requests_total", route=route, status="200"),
                scrape.total("requests_total", route=route, status="422"),
                scrape.total("request_seconds_count", route=route),
            ]

        assert counts() == [2, 2, 4]
        os.kill(service.workers()[0], signal.SIGKILL)
        wait_until(
            lambda: Scrape(client).total("worker_starts_total") == 3, ignoring=httpx.TransportError
        )
        assert counts() == [2, 2, 4]
        assert Scrape(client).total("workers") == 2


def test_metrics_and_logs_tell_of_an_outage_and_keep_the_password(tmp_path):
    with (
        RedisServer(tmp_path, maxmemory="100mb") as server,
        Service(tmp_path, redis_url=server.url) as service,
        service.client() as client,
    ):
        api = Api(client)
        api.report(reading("dock", 1))
        scrape = Scrape(client)
        assert (scrape.total("redis_up"), scrape.total("redis_failures_total")) == (1, 0)
        assert 0 < scrape.total("redis_memory_bytes") < scrape.total("redis_memory_limit_bytes")
        assert scrape.total("redis_call_seconds_count") > 0

        server.kill()
        replies = [api.post(reading("dock", 1)) for _ in range(20)]
        scrape = Scrape(client)
        assert [s.value for s in scrape.samples if s.name == "raptor_redis_up"] == [0]
        assert scrape.total("redis_failures_total") == 20
        assert scrape.total("requests_total", route="POST /observations", status="503") == 20

    lines = [json.loads(line) for line in service.output.splitlines()]
    refusals = [line for line in lines if line.get("route") == "POST /observations"]
    assert 1 <= len(refusals) < 5
    assert refusals[0]["detail"] == replies[0].json()["detail"]
    assert PASSWORD not in service.output + replies[0].text


@pytest.mark.parametrize("as_json", [True, False])
def test_a_log_hides_secrets_and_keeps_a_users_text_on_its_line(as_json):
    secrets = ["the-operators-key", "redis://:hunter2@localhost", "raptor_" + "a" * 48]
    formatter = logs.Formatter(Config(api_key=secrets[0], redis_url=secrets[1]), as_json=as_json)
    error = ValueError(secrets[0])
    record = {"msg": "at %s", "args": secrets[1], "network": f"a\nb {secrets[2]}"}
    assert "\n" not in formatter.format(logging.makeLogRecord(record | {"levelname": "INFO"}))
    record |= {"levelname": "ERROR", "exc_info": (ValueError, error, None)}
    line = formatter.format(logging.makeLogRecord(record))
    assert line.count("[hidden]") == len(secrets)
    assert not any(secret in line for secret in secrets)
