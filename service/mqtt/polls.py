"""`--poll`: each step, ask the scheduled locations for a reading."""

import math
import time

from msgspec import json

from service.client import Client
from service.mqtt.broker import Broker
from service.mqtt.publisher import Publisher

DEFAULT_STEP_SECONDS = 30.0
"""The time between rounds of polls, until the network's `step_seconds` is set."""
_UNSET_RECHECK_SECONDS = 2.0


class PollPublisher(Publisher):
    """Publishes one message for each location on the step's schedule."""

    def __init__(self, service: Client, broker: Broker, gateway: str | None, k: int | None) -> None:
        super().__init__(service, broker)
        self._gateway, self._k = gateway, k
        self._polled_at, self._due = -math.inf, 0.0

    def _publish_if_due(self) -> None:
        if (now := time.monotonic()) < self._due:
            return
        configured = self._service.describe().settings["step_seconds"]
        step = configured or DEFAULT_STEP_SECONDS
        if now >= self._polled_at + step:
            self._poll(step)
            # After a delay, skip the missed steps instead of polling for all of them at once.
            self._polled_at = self._polled_at + step if now < self._polled_at + 1.5 * step else now
        # Check the setting again before a long step ends, in case it has been shortened.
        recheck_seconds = DEFAULT_STEP_SECONDS if configured else _UNSET_RECHECK_SECONDS
        self._due = min(self._polled_at + step, now + recheck_seconds)

    def _poll(self, step: float) -> None:
        schedule = self._service.schedule(self._k, gateway=self._gateway)
        for pick in schedule.locations:
            poll = json.encode({"location": pick.location, "at": schedule.at})
            self._broker.send(self._topic("poll", pick.location), poll, step)
