"""Replies that the real service gives only at great size or expense."""

import itertools
import time
from types import SimpleNamespace

import pytest
from paho.mqtt.client import MQTTMessage

from service.client import ServiceError
from service.mqtt.inbox import Inbox
from service.mqtt.topics import Subscriptions
from service.replies import MqttReceipt


def service_that(report):
    def request(method, path, reply_type, body, network):
        return report(body)

    return SimpleNamespace(network="n", request=request, stamp=itertools.count(1).__next__)


def pass_on(payloads, refuse):
    """What the service took, and the packet ids that were acknowledged."""
    taken, acknowledged = [], []

    def report(publications):
        if status := refuse(publications):
            raise ServiceError(f"status {status}", status)
        taken.extend(publications)
        return MqttReceipt(len(publications), 0, 0, [], [])

    api = service_that(report)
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
            raise ServiceError("away")
        taken.extend(publications)
        return MqttReceipt(len(publications), 0, 0, [], [])

    def deliver(packet_id):
        message = MQTTMessage(packet_id, b"o/a")
        message.qos, message.payload = 1, b"4.5"
        inbox.receive(client, message)

    client = SimpleNamespace(ack=lambda last, _: deliver(2) if last == 1 else inbox.close())
    api = service_that(report)
    inbox = Inbox(api, Subscriptions(["o/+"]), lambda _: None)
    inbox.note_subscribed()
    deliver(1)
    inbox.run()
    assert [each.waited for each in taken] == [False, waited]


def test_untimed_messages_get_the_clients_stamps():
    taken, _ = pass_on([b"1"] * 3, lambda _: None)
    assert [each.time for each in taken] == [1, 2, 3]
