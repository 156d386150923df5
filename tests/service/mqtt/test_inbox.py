"""Replies that the real service gives only at great size or expense."""

import time
from types import SimpleNamespace

import pytest
from paho.mqtt.client import MQTTMessage

from service.mqtt.api import Failed
from service.mqtt.inbox import Inbox
from service.mqtt.topics import Subscriptions


def pass_on(payloads, refuse, clock_offset=0.0):
    """What the service took, and the packet ids that were acknowledged."""
    taken, acknowledged = [], []

    def report(publications):
        if status := refuse(publications):
            raise Failed(f"status {status}", status)
        taken.extend(publications)
        return {"rejected": [], "locations": []}

    api = SimpleNamespace(report=report, clock_offset=clock_offset)
    client = SimpleNamespace(ack=lambda packet_id, _: acknowledged.append(packet_id))
    inbox = Inbox(api, Subscriptions(["o/+"]), lambda _: None)
    for packet_id, payload in enumerate(payloads, 1):
        message = MQTTMessage(packet_id, b"o/a")
        message.qos, message.payload = 1, payload
        inbox.receive(client, message)
    inbox.close()
    inbox.run()
    return taken, acknowledged


def test_a_message_that_can_never_fit_is_reported_and_blocks_nothing():
    def refuse(publications):
        return 413 if any(each.payload == "huge" for each in publications) else None

    taken, acknowledged = pass_on([b"1", b"huge", b"3"], refuse)
    assert [each.fault or each.payload for each in taken] == ["1", "status 413", "3"]
    assert acknowledged == [1, 2, 3]


@pytest.mark.parametrize("status", [400, 401, 413, 503])
def test_nothing_is_acknowledged_without_a_receipt(status):
    assert pass_on([b"1", b"2"], lambda _: status) == ([], [])


@pytest.mark.parametrize(("quiet_seconds", "waited"), [(3600, True), (1, False)])
def test_what_a_broker_held_back_while_the_service_was_away_has_waited(
    monkeypatch, quiet_seconds, waited
):
    clock, taken = SimpleNamespace(now=0.0), []
    fake_time = SimpleNamespace(monotonic=lambda: clock.now, time=time.time, sleep=time.sleep)
    monkeypatch.setattr("service.mqtt.inbox.time", fake_time)

    def report(publications):
        if not clock.now:
            clock.now = quiet_seconds
            raise Failed("away")
        taken.extend(publications)
        return {"rejected": [], "locations": []}

    def deliver(packet_id):
        message = MQTTMessage(packet_id, b"o/a")
        message.qos, message.payload = 1, b"4.5"
        inbox.receive(client, message)

    client = SimpleNamespace(ack=lambda last, _: deliver(2) if last == 1 else inbox.close())
    api = SimpleNamespace(report=report, clock_offset=0.0)
    inbox = Inbox(api, Subscriptions(["o/+"]), lambda _: None)
    inbox.note_subscribed()
    deliver(1)
    inbox.run()
    assert [each.waited for each in taken] == [False, waited]


def test_untimed_messages_get_rising_times_on_the_services_clock():
    taken, _ = pass_on([b"1"] * 1000, lambda _: None, clock_offset=-3600)
    times = [each.time for each in taken]
    assert times == sorted(set(times))
    assert times[0] == pytest.approx(time.time() - 3600, abs=60)
