"""The downlink example, between the real service and a stand-in for the network server."""

import base64
import importlib
import re
import time
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pytest
from chirpstack_api import api as chirpstack
from google.protobuf import json_format

from tests.examples.stand_in import stand_in
from tests.scheduler.rig import Rig
from tests.support.api import reading
from tests.support.processes import ROOT


@pytest.fixture
def send(api, run_example):
    api.put(["a", "b", "c"])

    def send(server, answer=lambda _: (200, {}, "")):
        with stand_in(answer) as (url, requests):
            options = "--payload", "01ff", "--port", 15, "--k", 2
            done = run_example("downlinks.py", server, url, *options, LORAWAN_API_KEY="theirs")
        assert {each.headers["Authorization"] for each in requests} == {"Bearer theirs"}
        return done, requests

    return send


def handed_out(api):
    return [name for name, row in api.locations().items() if row["hand_outs"]]


def test_things_stack(api, send):
    done, requests = send("things-stack")
    assert done.returncode == 0
    paths = [f"/devices/{name}/down/replace" for name in handed_out(api)]
    assert sorted(each.path for each in requests) == paths
    downlink = {"f_port": 15, "frm_payload": "Af8=", "priority": "NORMAL"}
    assert requests[0].body == {"downlinks": [downlink]}


def test_chirpstacks_queue_is_cleared_by_its_own_call(api, send):
    done, requests = send("chirpstack")
    assert done.returncode == 0
    for name in handed_out(api):
        own = [each.command for each in requests if each.path == f"/api/devices/{name}/queue"]
        assert own == ["DELETE", "POST"]
    assert len(requests) == 4
    asked = json_format.ParseDict(requests[1].body, chirpstack.EnqueueDeviceQueueItemRequest())
    assert (asked.queue_item.f_port, asked.queue_item.data) == (15, b"\x01\xff")


def test_one_refusal_does_not_stop_the_others(send):
    replies = [(200, {}, "{}"), (200, {}, "{}"), (404, {}, "no such device")]
    done, _ = send("chirpstack", lambda _: replies.pop())
    assert (done.returncode, done.stdout.count("queued for")) == (1, 1)
    assert "404 no such device" in done.stderr


@pytest.fixture
def report(api, run_example):
    """One device, which should report every day. Gives the commands that its report led to."""
    api.configure(step_seconds=60)
    api.put([{"location": "a", "min_interval_seconds": 86_400}, "never-heard"])
    now = time.time()

    def report(second, *options, payload="01{minutes:2}ff"):
        api.report([reading("a", 1.0, now - 100 + second)])
        with stand_in(lambda _: (200, {}, "")) as (url, requests):
            arguments = "things-stack", url, "--payload", payload, *options
            done = run_example("downlinks.py", *arguments, LORAWAN_API_KEY="theirs")
        assert done.returncode == 0, done.stderr
        return [base64.b64decode(each.body["downlinks"][0]["frm_payload"]) for each in requests]

    return report


def test_an_interval_is_sent_again_if_it_was_missed_but_only_within_the_allowance(report):
    sent = [report(second, "--allowance", 2) for second in range(6)]
    assert list(map(len, sent)) == [0, 1, 0, 1, 0, 0]
    (command,) = sent[1]
    assert (command[0], command[3]) == (0x01, 0xFF)
    assert 24 * 60 <= int.from_bytes(command[1:3]) < 24 * 60 + 10


def test_an_interval_is_cut_to_fit_and_sent_only_if_it_is_far_from_the_real_one(report):
    assert report(-400, payload="{seconds:1}") == report(-170, payload="{seconds:1}") == []
    assert report(0, payload="{seconds:1}") == [b"\xff"]


def test_the_low_byte_can_go_first(report):
    report(0)
    (command,) = report(1, payload="{seconds:4le}")
    assert 86_400 <= int.from_bytes(command, "little") < 87_000


def test_a_payload_that_is_no_template_is_refused(run_example):
    done = run_example("downlinks.py", "chirpstack", "unused", "--payload", "01{hours:2}")
    assert done.returncode == 2
    assert "01{hours:2}" in done.stderr


def test_devices_that_only_follow_an_interval_keep_to_k_on_average(script, monkeypatch, tmp_path):
    rig = Rig(step=900, sd=np.geomspace(0.1, 1, 12))
    settings = {"settings": vars(rig.network.settings)}
    monkeypatch.setattr(script, "time", SimpleNamespace(time=lambda: rig.at))
    monkeypatch.setattr(script, "request", lambda *_: (settings, None))

    def stamp(seconds):
        return datetime.fromtimestamp(seconds, UTC).isoformat()

    def call(method, path, expect, location=None):
        if path == "/wake":
            return stamp(rig.network.wake(location, rig.at))
        rest = {"enabled": True, "gateways": []}
        return [{"location": n, "time": stamp(t), **rest} for n, t in rig.column("time").items()]

    service = SimpleNamespace(call=call, url="", network="", key=None)
    options = SimpleNamespace(memory=tmp_path / "memory", name="", allowance=10, change=0.25)
    options.payload = script.Template("{seconds:3}")
    interval, due = dict.fromkeys(rig.names, rig.step), dict.fromkeys(rig.names, rig.at + 1)
    queued, reports = {}, []
    for _ in range(300):
        rig.tick()
        reports.append([name for name in rig.names if due[name] <= rig.at])
        for name in reports[-1]:
            rig.network.observe(name, rig.truth(name), due[name])
            interval[name] = queued.pop(name, interval[name])
            due[name] += interval[name]
        queued |= {name: int.from_bytes(it) for name, it in script.intervals(service, options)}
    assert np.mean(list(map(len, reports[100:]))) == pytest.approx(rig.k, 0.1)
    assert interval["s000"] > 2 * interval["s011"]


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    return importlib.import_module("downlinks")


@pytest.fixture
def manual():
    """The manual's payload with bands, and its decoder."""
    text, names = (ROOT / "docs/guides/gateways.md").read_text(), {}
    exec(re.search(r"```python\n(import struct.*?)```", text, re.S)[1], names)
    return re.search(r"--payload '(02.*)'", text)[1], names["decode"]


def test_each_report_of_a_watching_device_is_answered_within_the_allowance(api, report, manual):
    payload, decode = manual
    api.configure(quantities={"temp": {"below": 0.95}})
    api.put([{"location": "a", "watches": True, "min_interval_seconds": 0}])
    noise, now = np.random.default_rng(0), time.time()
    api.report([reading("a", noise.normal(3, 1), now - 60 * age) for age in range(60, 2, -1)])
    (command,) = report(0, payload=payload)
    wake = api.get("/wake", location="a")
    seconds, low, high = decode(command)
    assert (len(command), wake["bands"]["temp"]["low"], low) == (8, 0.95, 1.0)
    assert 0 <= wake["bands"]["temp"]["high"] - high < 0.1
    assert seconds == pytest.approx(wake["sleep_seconds"] + 100 + time.time() - now, abs=5)

    with pytest.raises(AssertionError, match="not queued for a: it has had its --allowance"):
        report(1, "--allowance", 1, payload=payload)
    assert api.locations()["a"]["hand_outs"] == 1


def test_a_device_that_does_not_watch_is_named(api, report, manual):
    api.configure(quantities={"temp": {}})
    with pytest.raises(AssertionError, match=r"not queued for a: .* set its `watches`"):
        report(0, payload=manual[0])


def test_rounding_changes_nothing_for_a_device_that_measures_in_tenths(script, manual):
    payload, decode = manual
    template, noise = script.Template(payload), np.random.default_rng(0)
    tenths = np.arange(-200, 200) / 10
    for value in noise.choice(tenths, 500):
        # An end may be the reading itself, a threshold in tenths, or anything else.
        down, up = noise.choice([0, 0.3, 0.01, noise.exponential()], 2)
        low, high = round(value - down, 9), round(value + up, 9)
        _, sent_low, sent_high = decode(template.fill(60, {"temp": (low, high, value)}))
        assert low <= sent_low <= value <= sent_high <= high
        inside = (low <= tenths) & (tenths <= high)
        assert np.array_equal(inside, (sent_low <= tenths) & (tenths <= sent_high))


@pytest.mark.parametrize(
    ("band", "sent"),
    [
        ((350.04, 10.06, 5), (350.1, 10)),
        ((359.97, 3, 0), (360, 3)),
        ((-1e9, 1e9, 0), (-3276.8, 3276.7)),
        (None, (-3276.8, 3276.7)),
    ],
)
def test_a_band_across_north_or_too_wide_for_its_bytes_only_shrinks(script, manual, band, sent):
    payload, decode = manual
    assert decode(script.Template(payload).fill(60, band and {"temp": band}))[1:] == sent


@pytest.mark.parametrize("band", [(0.02, 3, 0.04), (0.02, 0.07, 0.05), (3000, 5000, 4000)])
def test_a_band_that_would_leave_the_reading_outside_is_not_sent(script, manual, band):
    with pytest.raises(script.Failed, match="more bytes or a finer unit"):
        script.Template(manual[0]).fill(60, {"temp": band})
