"""The loop shared by everything that the bridge publishes: estimates, polls and wake-ups."""

import logging
import time
from abc import ABC, abstractmethod

from service.client import Client, ServiceError
from service.mqtt import topics
from service.mqtt.broker import Broker

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0
_TICK_SECONDS = 0.1


class Publisher(ABC):
    """Asks the service for one kind of answer, and publishes it while the broker is connected.

    Each publisher runs in a thread of its own, so that a slow estimate does not delay a poll.
    """

    def __init__(self, service: Client, broker: Broker) -> None:
        self._service, self._broker = service, broker
        self._last_failure = ""

    def on_stored(self, locations: list[str]) -> None:  # noqa: B027
        """Called from the inbox's thread when the service has stored these locations' readings."""

    def run(self) -> None:
        """Runs until the process ends. A failure that keeps repeating is logged once."""
        while True:
            time.sleep(_TICK_SECONDS)
            try:
                if self._broker.client is not None:
                    self._publish_if_due()
            except ServiceError as failure:
                if str(failure) != self._last_failure:
                    log.warning("%s", failure)
                self._last_failure = str(failure)
                time.sleep(_RETRY_SECONDS)

    @abstractmethod
    def _publish_if_due(self) -> None:
        """Called ten times a second, so it must return quickly when nothing is due."""

    def _topic(self, kind: str, location: str | None = None) -> str:
        return topics.output(self._service.network, kind, location)
