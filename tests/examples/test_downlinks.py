"""The downlink example, between the real service and a stand-in for the network server."""

import pytest
from chirpstack_api import api as chirpstack
from google.protobuf import json_format

from tests.examples.stand_in import stand_in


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
