import os
import signal

import httpx
import pytest

from replay.comparing.study import study
from replay.errors import ReplayError
from replay.interrupts import Interrupted, stop_signals_raise
from replay.networks.remote import connect, fresh_network
from replay.playing.policies import by_name
from replay.playing.scenario import prepare
from tests.examples.stand_in import stand_in
from tests.support.processes import free_port
from tests.support.service import Service


@pytest.fixture(scope="module")
def service(tmp_path_factory, redis_url):
    with Service(tmp_path_factory.mktemp("remote"), redis_url=redis_url) as running:
        yield running


def test_another_kind_of_server_is_recognised():
    with (
        stand_in(lambda _: (200, {}, "<html>Welcome</html>")) as (url, _),
        pytest.raises(ReplayError, match="check --url"),
        connect(url, None),
    ):
        pass


def test_a_rejected_reading_stops_the_replay_rather_than_skew_it(service):
    with connect(service.url, None) as client:
        before = client.networks()
        with (
            pytest.raises(ReplayError, match=r"rejected a reading of 'b': .*milliseconds"),
            fresh_network(client, [{"location": "a"}, {"location": "b"}], {}) as network,
        ):
            network.observe(["a", "b"], [1.0, 2.0], [0.0, 1.7e12])
        assert client.networks() == before


def test_a_signal_during_the_removal_waits_for_its_answer(service):
    removals = []

    def lose_the_first_removal(request):
        if request.method == "DELETE":
            removals.append(request)
            if len(removals) == 1:
                os.kill(os.getpid(), signal.SIGTERM)
                raise httpx.ConnectError("lost")

    with connect(service.url, None) as client:
        before = client.networks()
        client.http.event_hooks["request"] = [lose_the_first_removal]
        with pytest.raises(Interrupted), stop_signals_raise(), fresh_network(client, [], {}):
            pass
        assert len(removals) == 2
        assert client.networks() == before


@pytest.mark.slow
def test_a_replay_outlasts_a_restart_of_the_service(service, walks):
    scenario, policies, requests = prepare([walks(steps=40)]), by_name(["evar-raptor"]), []

    def crash_once(request):
        requests.append(request)
        if len(requests) == 50:
            service.kill()
            service.spawn()

    def polled(client):
        run = study(scenario, policies, 2, seeds=1, client=client).run("evar-raptor")
        return run.polled.tolist()

    with connect(service.url, None) as client:
        client.retry_seconds = 120
        client.http.event_hooks["request"] = [crash_once]
        assert polled(client) == polled(None)
    assert requests[49].url == requests[50].url


def test_no_answer_names_the_address_without_its_password():
    with (
        pytest.raises(ReplayError, match=r"no answer from the service at http://127") as caught,
        connect(f"http://me:secret@127.0.0.1:{free_port()}", None),
    ):
        pass
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("url", ["localhost:8000", "", "ftp://localhost", "http://localhost:x"])
def test_a_malformed_address_is_refused(url):
    with pytest.raises(ReplayError, match="--url"), connect(url, None):
        pass
