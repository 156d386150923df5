"""Stays connected to the broker, and publishes to it.

While the bridge is disconnected, the broker keeps its session and queues messages for it.
"""

import logging
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from service.mqtt.connection import V5, V311, BrokerConnection, Session, properties

log = logging.getLogger(__name__)

_REPLY_SECONDS = 5.0
_FIRST_BACK_OFF_SECONDS = 0.25
_LONGEST_BACK_OFF_SECONDS = 5.0


class BrokerRefusal(Exception):
    """The broker refused the bridge's login or subscription. Trying again is unlikely to help."""


class Broker:
    """The link to one broker. `run` needs a thread of its own, and any thread may publish."""

    def __init__(
        self,
        session: Session,
        on_message: Callable[[Client, MQTTMessage], None],
        on_ready: Callable[[], None],
        on_loss: Callable[[], None],
    ) -> None:
        self.client: Client | None = None
        """The MQTT client of the present connection, or None while there is none."""
        self._session, self._on_message = session, on_message
        self._on_ready, self._on_loss = on_ready, on_loss
        self._closing, self._hung_up = threading.Event(), threading.Event()
        self._has_connected = False

    def run(self) -> None:
        """Connects, and reconnects after each loss, until `close` is called.

        `BrokerRefusal` is raised only if the bridge has never connected, since its options are then
        probably wrong. Later refusals are logged and retried.
        """
        back_off = 0.0
        while not self._closing.wait(back_off):
            back_off = min(2 * back_off or _FIRST_BACK_OFF_SECONDS, _LONGEST_BACK_OFF_SECONDS)
            try:
                # Some brokers, such as The Things Stack's, speak only MQTT 3.1.1.
                if not (self._connect(V5) or self._connect(V311)):
                    lacking = "--cert-file" if self._session.tls else "mqtts://"
                    raise OSError(f"the broker hung up without an answer; does it need {lacking}?")
                back_off = _FIRST_BACK_OFF_SECONDS
            except (BrokerRefusal, OSError) as error:
                lasting = isinstance(error, BrokerRefusal | ssl.SSLCertVerificationError)
                if lasting and not self._has_connected:
                    raise BrokerRefusal(f"the broker cannot be used: {error}") from None
                log.warning("no connection to the broker: %s", error)
        self._hung_up.set()

    def send(self, topic: str, payload: bytes, expiry_seconds: float) -> None:
        """Publishes at QoS 1, with an expiry so that an offline device gets no stale messages."""
        if client := self.client:
            client.publish(topic, payload, 1, properties=_expiry(client, expiry_seconds))

    def retain(self, topic: str, payload: bytes, expiry_seconds: float | None = None) -> None:
        """Publishes a retained message at QoS 0. The caller must repeat it after a reconnection."""
        if client := self.client:
            client.publish(topic, payload, retain=True, properties=_expiry(client, expiry_seconds))

    def read_retained(self, topic_filter: str, on_message: Callable[[str, bytes], None]) -> None:
        """Calls `on_message` for each matching retained message that the bridge may read."""

        def receive(_: Client, __: object, message: MQTTMessage) -> None:
            if message.retain:
                on_message(message.topic, bytes(message.payload))

        if client := self.client:
            client.message_callback_add(topic_filter, receive)
            client.subscribe(topic_filter)
            client.unsubscribe(topic_filter)

    def close(self) -> None:
        """Disconnects. The broker keeps the session, and queues messages for the next run."""
        self._closing.set()
        client, self.client = self.client, None
        if client is None:
            return
        if topic := self._session.status_topic:
            # Once this is acknowledged, the broker has also received everything sent before it.
            with suppress(RuntimeError):
                client.publish(topic, "offline", 1, retain=True).wait_for_publish(_REPLY_SECONDS)
        client.disconnect()
        self._hung_up.wait(_REPLY_SECONDS)

    def _connect(self, version: MQTTProtocolVersion) -> bool:
        """Runs one connection until it ends. Returns False if the broker refused this version."""
        connection = BrokerConnection(self._session, version, self._ready, self._on_message)
        try:
            connection.run()
        finally:
            self.client = None
        answer = connection.answer
        if answer is None or answer == "Unsupported protocol version":
            return False
        if answer in ("Bad user name or password", "Not authorized"):
            raise BrokerRefusal(f"{answer}; check the user name and RAPTOR_MQTT_PASSWORD")
        if answer.is_failure:
            raise OSError(str(answer))
        if connection.denied:
            raise BrokerRefusal(
                f"access is denied to the topic {connection.denied[0]!r}; check the user's rights"
            )
        self._on_loss()
        if not self._closing.is_set():
            log.warning("lost the broker; if this repeats, give each bridge its own --client-id")
        return True

    def _ready(self, client: Client) -> None:
        self._on_ready()
        self.client, self._has_connected = client, True
        log.info("subscribed to %s", ", ".join(self._session.filters))


def _expiry(client: Client, seconds: float | None) -> Properties | None:
    """The properties that make a message expire. Only MQTT 5 has them."""
    if seconds is None or client.protocol != V5:
        return None
    return properties(PacketTypes.PUBLISH, MessageExpiryInterval=min(int(seconds) + 1, 2**31))
