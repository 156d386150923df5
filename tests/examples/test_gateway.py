"""The example gateway as a process, against the real service."""

import re
import sys
from collections import Counter
from contextlib import closing

import pytest

from examples import gateway as example
from tests.support.api import Api
from tests.support.processes import ROOT, Process, wait_until
from tests.support.relay import Relay
from tests.support.service import Service

SENSORS = ROOT / "examples" / "sensors.toml"


def logged(output):
    """What the gateway says it read. Simulated values never repeat."""
    return [(name, float(value)) for name, value in re.findall(r"read (\w+): (\S+)\n", output)]


def kept(api):
    return [(row["location"], row["value"]) for row in api.history()]


def gateway(folder, url, *arguments):
    command = [sys.executable, ROOT / "examples" / "gateway.py", SENSORS, "--url", url]
    command += ["--k", 2, "--every", 0.05, *arguments]
    return Process(command, folder / "gateway.log", cwd=folder)


def wait_for_readings(process, more):
    goal = len(logged(process.output)) + more
    wait_until(lambda: len(logged(process.output)) >= goal)


def test_it_polls_what_the_schedule_says(api, run_example):
    api.configure(k=2)
    done = run_example("gateway.py", SENSORS, "--steps", 6, "--every", 0, "--name", "north")
    assert done.returncode == 0, done.stderr
    assert len(kept(api)) == 12
    assert kept(api) == logged(done.stderr)
    polls = Counter(name for name, _ in kept(api))
    for name, row in api.locations().items():
        assert (row["hand_outs"], row["gateways"]) == (polls[name], ["north"])


def test_a_wrong_key_loses_nothing(api, run_example):
    refused = run_example("gateway.py", SENSORS, "--steps", 3, "--every", 0, RAPTOR_API_KEY="wrong")
    assert "401" in refused.stderr
    mended = run_example("gateway.py", SENSORS, "--steps", 1)
    assert len(kept(api)) == 4
    assert kept(api) == logged(refused.stderr + mended.stderr)


@pytest.mark.slow
def test_nothing_is_lost_or_doubled_through_a_restart_and_an_outage(tmp_path):
    with Service(tmp_path) as service, service.client() as client:
        api = Api(client, "default")
        with gateway(tmp_path, service.url) as process:
            wait_for_readings(process, 10)
            service.stop()
            wait_for_readings(process, 10)
            service.start()
            before = len(logged(process.output))
            wait_until(lambda: len(kept(api)) >= before)

            service.kill()
            wait_for_readings(process, 10)
            process.kill()  # the gateway loses power too, with its buffer full
        service.start()
        with gateway(tmp_path, service.url) as process:
            wait_for_readings(process, 10)
            assert process.stop() == 0
        history, said = kept(api), logged(process.output)
        assert len(set(history)) == len(history)
        assert set(said) <= set(history)
        # The kill may fall between storing a reading and logging it.
        assert len(history) - len(said) in (0, 1)


def test_readings_whose_reply_was_lost_are_stored_once(tmp_path):
    with Service(tmp_path) as service, service.client() as client, Relay(service.port) as relay:
        api = Api(client, "default")
        link = example.Service(f"http://127.0.0.1:{relay.port}", "default", None)
        with closing(example.Buffer(tmp_path / "buffer", 100)) as buffer:
            poller = example.Gateway(link, {"a": example.Simulated()}, buffer, "", 1)
            for _ in range(3):
                poller.poll("a")
            relay.lose_replies = True
            with pytest.raises(example.Failed):
                poller.report()
            assert len(kept(api)) == len(buffer.oldest(10)) == 3
            relay.lose_replies = False
            poller.report()
            assert (len(kept(api)), buffer.oldest(10)) == (3, {})


@pytest.mark.parametrize(
    "text", ["[a]\nreader = 'serial'", "[a]\nreader = 'modbus'\nhots = 'x'", "a = 1", "[a", ""]
)
def test_a_wrong_sensors_file_is_explained(run_example, tmp_path, text):
    (tmp_path / "wrong.toml").write_text(text)
    done = run_example("gateway.py", "wrong.toml", "--steps", 1)
    assert done.returncode == 2
    assert "error: wrong.toml: " in done.stderr


def test_one_poll_reads_every_quantity_and_a_dead_probe_spoils_only_its_own(
    api, run_example, tmp_path
):
    (tmp_path / "plot.toml").write_text(
        "[plot.temp]\nreader = 'simulated'\nmean = 100\n"
        "[plot.moisture]\nreader = 'simulated'\nmean = nan\n"
        "[plot.battery]\nreader = 'simulated'\nmean = 3\n"
    )
    done = run_example("gateway.py", "plot.toml", "--steps", 1)
    assert "no answer from plot.moisture" in done.stderr
    assert api.inspect()["readings"]["accepted"] == 1
    values = [api.locations(quantity=q)["plot"]["value"] for q in ("temp", "moisture", "battery")]
    assert values == [pytest.approx(100, abs=2), None, pytest.approx(3, abs=2)]
