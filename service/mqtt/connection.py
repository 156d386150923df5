"""One connection to a broker: logging in, subscribing, and the loop that serves its socket."""

import selectors
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

V5, V311 = MQTTProtocolVersion.MQTTv5, MQTTProtocolVersion.MQTTv311
SESSION_SECONDS = 30 * 86400
UNACKNOWLEDGED = 50_000
"""The most messages that a broker may send without an acknowledgement. Only MQTT 5 can set it."""

_KEEPALIVE_SECONDS = 30
_IDLE_SECONDS = 0.25
_READS_IN_A_ROW = 1_000


@dataclass(frozen=True)
class Session:
    """The broker's address, the bridge's login, and the topic filters to subscribe to."""

    host: str
    port: int
    client_id: str
    username: str | None
    password: str | None
    tls: ssl.SSLContext | None
    filters: list[str]
    status_topic: str | None
    """Where the broker publishes "offline", as the last will, if the bridge drops out."""


class BrokerConnection:
    """One connection to the broker, with its own paho client.

    MQTT reuses packet ids, so a delayed acknowledgement must never go out on a later connection. A
    separate client for each connection ensures that.
    """

    def __init__(
        self,
        session: Session,
        version: MQTTProtocolVersion,
        on_ready: Callable[[Client], None],
        on_message: Callable[[Client, MQTTMessage], None],
    ) -> None:
        self.answer: ReasonCode | None = None
        """The broker's answer to the request to connect, or None if it gave none."""
        self.denied: list[str] = []
        """The topic filters that the broker refused."""
        self._session, self._on_ready, self._on_message = session, on_ready, on_message
        self._received = 0
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            session.client_id,
            clean_session=None if version == V5 else False,
            protocol=version,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_message = self._receive
        client.username_pw_set(session.username, session.password)
        if session.tls:
            client.tls_set_context(session.tls)
        if session.status_topic:
            client.will_set(session.status_topic, "offline", qos=1, retain=True)

    def run(self) -> None:
        """Connects, and serves until either side hangs up."""
        client, session = self._client, self._session
        options: dict[str, Any] = {}
        if client.protocol == V5:
            limits = {"SessionExpiryInterval": SESSION_SECONDS, "ReceiveMaximum": UNACKNOWLEDGED}
            options = {
                "clean_start": False,
                "properties": properties(PacketTypes.CONNECT, **limits),
            }
        # A thread that has something to send wakes `select` by writing to this socket pair.
        woken, waker = socket.socketpair()

        def wake(*_: Any) -> None:
            with suppress(OSError):
                waker.send(b"!")

        # paho's own loop makes two more system calls per message, which halves the throughput.
        with woken, waker, selectors.DefaultSelector() as selector:
            waker.setblocking(False)
            client.on_socket_register_write = wake
            client.connect(session.host, session.port, _KEEPALIVE_SECONDS, **options)
            link: Any = client.socket()
            selector.register(woken, selectors.EVENT_READ)
            selector.register(link, selectors.EVENT_READ)
            while client.socket() is not None:
                writing = selectors.EVENT_WRITE if client.want_write() else 0
                selector.modify(link, selectors.EVENT_READ | writing)
                # `select` cannot see bytes that TLS has already decrypted.
                buffered = session.tls and link.pending()
                if any(
                    key.fileobj is woken
                    for key, _ in selector.select(0 if buffered else _IDLE_SECONDS)
                ):
                    woken.recv(4096)
                self._read()
                client.loop_write()
                client.loop_misc()

    def _read(self) -> None:
        for _ in range(_READS_IN_A_ROW):
            before = self._received
            self._client.loop_read()
            if self._received == before:
                break

    def _receive(self, client: Client, _: Any, message: MQTTMessage) -> None:
        self._received += 1
        self._on_message(client, message)

    def _connected(self, client: Client, _: Any, __: Any, answer: ReasonCode, ___: Any) -> None:
        self.answer = answer
        if not answer.is_failure:
            client.subscribe([(each, 1) for each in self._session.filters])

    def _subscribed(
        self, client: Client, _: Any, __: int, codes: list[ReasonCode], ___: Any
    ) -> None:
        # Later subscriptions only look for retained messages, and may be denied without harm.
        client.on_subscribe = None
        answers = zip(self._session.filters, codes, strict=False)
        self.denied = [each for each, code in answers if code.is_failure]
        if self.denied:
            client.disconnect()
        else:
            self._on_ready(client)


def properties(packet: int, **values: int) -> Properties:
    """The MQTT 5 properties for a packet of this type."""
    made = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        setattr(made, name, value)
    return made
