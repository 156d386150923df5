"""`--wake`: tell each sleeping node when to report next."""

import logging

from msgspec import json

from service.client import Client, ServiceError, ServiceUnavailable
from service.mqtt.broker import Broker
from service.mqtt.publisher import Publisher

log = logging.getLogger(__name__)

_EXPIRY_SECONDS = 10.0


class WakeUpPublisher(Publisher):
    """Answers each stored report with the time of that location's next wake-up."""

    def __init__(self, service: Client, broker: Broker) -> None:
        super().__init__(service, broker)
        self._waiting: dict[str, None] = {}

    def on_stored(self, locations: list[str]) -> None:
        self._waiting.update(dict.fromkeys(locations))

    def _publish_if_due(self) -> None:
        for location in list(self._waiting):
            del self._waiting[location]
            try:
                wake = self._service.wake(location)
            except ServiceUnavailable:
                self._waiting[location] = None
                raise
            except ServiceError as failure:
                log.warning("no wake-up for %r: %s", location, failure)
                continue
            # The message is not retained, because `sleep_seconds` counts from this moment.
            self._broker.send(self._topic("wake", location), json.encode(wake), _EXPIRY_SECONDS)
