"""Passes the broker's messages on to the service, in batches.

A message is acknowledged only once the service has stored it, so an outage loses none.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from paho.mqtt.client import Client as MqttClient
from paho.mqtt.client import MQTTMessage

from service.client import Client, ServiceError
from service.client.base import ITEMS_PER_REQUEST, in_parts
from service.formats.mqtt import Publication
from service.mqtt.topics import Subscriptions
from service.replies import MqttReceipt

log = logging.getLogger(__name__)

PAYLOAD_BYTES = 256 * 1024
HELD_MESSAGES = 1_000_000
"""The queue's size limit. It applies to QoS 0 only, as at QoS 1 the broker limits what it sends."""

_BATCH_CHARACTERS = 1_000_000
_PAUSE_SECONDS = 0.002
_GATHER_SECONDS = 0.1
_LONGEST_BACK_OFF_SECONDS = 5.0
_ACK_SECONDS = 2.0
"""An acknowledgement sent this shortly before a connection was lost may not have arrived."""
_HELD_BACK_SECONDS = 30.0
"""If nothing arrives for this long while the service is down, the broker is probably queueing."""
_RELEASE_SECONDS = 1.0
"""After such an outage, messages that arrive within this time are assumed to have been queued."""


def send(service: Client, publications: list[Publication]) -> MqttReceipt:
    """Returns once the service has stored the messages. Sending them again is harmless."""
    return service.request("POST", "/mqtt", MqttReceipt, publications, network=service.network)


@dataclass(slots=True)
class _Delivery:
    """A message from the broker, and what is needed to acknowledge it."""

    client: MqttClient
    packet_id: int
    qos: int
    digest: int
    publication: Publication | None = None
    """None if the message is ignored. It is still queued, as acknowledgements must be in order."""
    acknowledged_at: float = math.inf


class Inbox:
    """A queue of messages. The broker's thread fills it with `receive`, and `run` empties it."""

    def __init__(
        self, service: Client, subscriptions: Subscriptions, on_stored: Callable[[list[str]], None]
    ) -> None:
        self._service, self._on_stored = service, on_stored
        self._parts = lru_cache(100_000)(subscriptions.parts)
        self._held: deque[_Delivery] = deque()
        self._by_packet_id: dict[int, _Delivery] = {}
        self._arrived, self._closing = threading.Event(), threading.Event()
        self._lost_at = self._received_at = -math.inf
        self._backlog_until = math.inf
        """Messages that arrive before this time are marked as having waited in the broker."""
        self._dropped = 0
        self._back_off = 0.0

    def receive(self, client: MqttClient, message: MQTTMessage) -> None:
        """Queues a message. Retained, empty and repeated messages are only acknowledged."""
        if self._closing.is_set():
            return
        if not message.qos and len(self._held) >= HELD_MESSAGES:
            self._dropped += 1
            return
        topic, payload, self._received_at = message.topic, message.payload, time.monotonic()
        delivery = _Delivery(client, message.mid, message.qos, hash((topic, payload)))
        is_new = payload and not message.retain and not (message.dup and self._has_seen(delivery))
        if is_new and (parts := self._parts(topic)):
            publication = delivery.publication = Publication(
                topic, "", *parts, self._service.stamp()
            )
            publication.waited = self._received_at < self._backlog_until
            if len(payload) > PAYLOAD_BYTES:
                publication.fault = f"the payload is over {PAYLOAD_BYTES // 1024} KiB; shorten it"
            else:
                publication.payload = payload.decode(errors="replace")
        self._by_packet_id[message.mid] = delivery
        self._held.append(delivery)
        if not self._arrived.is_set():
            self._arrived.set()

    def note_subscribed(self) -> None:
        """Stops marking messages as delayed. Brokers send queued messages before the SUBACK."""
        self._backlog_until = -math.inf

    def note_loss(self) -> None:
        """Notes a lost connection, after which the broker resends all unacknowledged messages."""
        self._lost_at, self._backlog_until = time.monotonic(), math.inf

    def is_blocked(self) -> bool:
        """Whether the last attempt to pass messages on failed."""
        return self._back_off > 0

    def run(self) -> None:
        """Passes messages on until `close`. Then it delivers the rest, unless a request fails."""
        while self._held or not self._closing.is_set():
            if not self._held:
                self._arrived.wait()
                self._arrived.clear()
            self._gather()
            batch = self._take()
            try:
                self._report([each.publication for each in batch if each.publication])
            except ServiceError as failure:
                self._held.extendleft(reversed(batch))
                log.warning("%s; holding %d messages", failure, len(self._held))
                if self._closing.is_set():
                    return
                self._back_off = min(max(2 * self._back_off, 0.25), _LONGEST_BACK_OFF_SECONDS)
                self._closing.wait(self._back_off)
            else:
                now = time.monotonic()
                if self._back_off and now - self._received_at > _HELD_BACK_SECONDS:
                    # The broker may be waiting for these acknowledgements before it sends more.
                    self._backlog_until = max(self._backlog_until, now + _RELEASE_SECONDS)
                self._back_off = 0.0
                for delivery in batch:
                    delivery.client.ack(delivery.packet_id, delivery.qos)
                    delivery.publication, delivery.acknowledged_at = None, now
            if dropped := self._dropped:
                self._dropped -= dropped
                log.error("lost %d QoS 0 messages because the queue was full; use QoS 1", dropped)

    def close(self) -> None:
        """Stops taking messages. The broker keeps those that are not acknowledged."""
        self._closing.set()
        self._arrived.set()

    def _has_seen(self, delivery: _Delivery) -> bool:
        """Whether this is the broker's resend of a message that is already queued or stored."""
        earlier = self._by_packet_id.get(delivery.packet_id)
        return (
            earlier is not None
            and earlier.digest == delivery.digest
            and earlier.acknowledged_at > self._lost_at - _ACK_SECONDS
        )

    def _gather(self) -> None:
        """Waits briefly for more messages, since one request costs as much as fifty messages."""
        give_up, seen = time.monotonic() + _GATHER_SECONDS, 0
        while seen < (seen := len(self._held)) < ITEMS_PER_REQUEST and time.monotonic() < give_up:
            time.sleep(_PAUSE_SECONDS)

    def _take(self) -> list[_Delivery]:
        batch: list[_Delivery] = []
        characters = 0
        while self._held and len(batch) < ITEMS_PER_REQUEST and characters < _BATCH_CHARACTERS:
            batch.append(self._held.popleft())
            if publication := batch[-1].publication:
                characters += len(publication.payload) + len(publication.topic)
        return batch

    def _report(self, publications: list[Publication]) -> None:
        if not publications:
            return
        for _, receipt in in_parts(self._send, publications):
            if bad := receipt.rejected:
                log.warning("%d rejected; the first reason is %r", len(bad), bad[0].reason)
            self._on_stored(receipt.locations)
        if waited := sum(each.waited for each in publications):
            log.warning(
                "%d messages waited in the broker; those with no timestamp got their arrival time",
                waited,
            )

    def _send(self, part: list[Publication]) -> MqttReceipt:
        """Sends messages. One that is too large even alone is replaced by an error report."""
        try:
            return send(self._service, part)
        except ServiceError as failure:
            if failure.status != 413 or len(part) > 1:
                raise
            return send(self._service, [Publication(part[0].topic, "", fault=str(failure))])
