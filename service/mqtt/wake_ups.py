"""`--wake`: tell each sleeping node when to report next, and a watching node its bands."""

import logging

from msgspec import json

from service.client import Client, ServiceError, ServiceUnavailable
from service.mqtt.broker import Broker
from service.mqtt.publisher import Publisher

log = logging.getLogger(__name__)

_EXPIRY_SECONDS = 10.0


class WakeUpPublisher(Publisher):
    """Answers each report with the location's reply from `GET /wake`.

    A report that the service already had is answered too, and the reply is then the same as before.
    So a node that misses the answer only has to repeat its report.
    """

    def __init__(self, service: Client, broker: Broker) -> None:
        super().__init__(service, broker)
        self._waiting: dict[str, None] = {}

    def on_stored(self, locations: list[str]) -> None:
        self._waiting.update(dict.fromkeys(locations))

    def _publish_if_due(self) -> None:
        for location in list(self._waiting):
            del self._waiting[location]
            try:
                query = {"network": self._service.network, "location": location}
                wake = self._service.request("GET", "/wake", dict, **query)
            except ServiceUnavailable:
                self._waiting[location] = None
                raise
            except ServiceError as failure:
                log.warning("no wake-up for %r: %s", location, failure)
                continue
            # The message is not retained. `sleep_seconds` counts from this moment, and a node
            # would take old bands for the answer to its next report.
            self._broker.send(self._topic("wake", location), json.encode(wake), _EXPIRY_SECONDS)
