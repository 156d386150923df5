"""Starts the bridge's threads, and stops them on a signal or a failure."""

import argparse
import logging
import signal
import sys
import threading
from collections.abc import Callable

from service.client import Client
from service.mqtt.broker import Broker, BrokerRefusal
from service.mqtt.connection import Session
from service.mqtt.estimates import EstimatePublisher
from service.mqtt.inbox import Inbox
from service.mqtt.polls import PollPublisher
from service.mqtt.publisher import Publisher
from service.mqtt.topics import Subscriptions
from service.mqtt.wake_ups import WakeUpPublisher

log = logging.getLogger(__name__)

_CLOSING_SECONDS = 15.0


def run_bridge(
    options: argparse.Namespace, service: Client, session: Session, subscriptions: Subscriptions
) -> None:
    """Runs until SIGINT or SIGTERM, then delivers the messages that it holds and exits."""
    publishers: list[Publisher] = []

    def on_stored(locations: list[str]) -> None:
        for publisher in publishers:
            publisher.on_stored(locations)

    inbox = Inbox(service, subscriptions, on_stored)
    broker = Broker(session, inbox.receive, inbox.note_subscribed, inbox.note_loss)
    if options.estimates:
        publishers.append(
            EstimatePublisher(service, broker, options.home_assistant, inbox.is_blocked)
        )
    if options.poll:
        publishers.append(PollPublisher(service, broker, options.gateway, options.k))
    if options.wake:
        publishers.append(WakeUpPublisher(service, broker))

    stopping = threading.Event()
    faults: list[str] = []

    def on_fault(fault: threading.ExceptHookArgs) -> None:
        """Exits if any thread dies. Otherwise the bridge would look healthy but do nothing."""
        if not isinstance(fault.exc_value, BrokerRefusal):
            log.error("a thread failed", exc_info=fault.exc_value)
        faults.append(f"raptor-mqtt: {fault.exc_value}")
        stopping.set()

    threading.excepthook = on_fault
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    reporting = _start(inbox.run)
    _start(broker.run)
    for publisher in publishers:
        _start(publisher.run)
    stopping.wait()
    inbox.close()
    reporting.join(_CLOSING_SECONDS)
    broker.close()
    sys.exit(faults[0] if faults else None)


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread
