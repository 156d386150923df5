"""What the bridge publishes. Each job has a thread, so a slow estimate delays no poll."""

import logging
import math
import time
from abc import ABC, abstractmethod

from msgspec import json

from service.client import Client, ServiceError, ServiceUnavailable
from service.mqtt import topics
from service.mqtt.broker import Broker

log = logging.getLogger(__name__)

USUAL_STEP_SECONDS = 30.0
_RETRY_SECONDS = 2.0
_LOOK_SECONDS = 0.1
_WAKE_UP_SECONDS = 10.0


class Job(ABC):
    """Runs when it is due and the broker is connected."""

    def __init__(self, service: Client, broker: Broker) -> None:
        self._service, self._broker = service, broker
        self._last_failure = ""

    def stored(self, locations: list[str]) -> None:  # noqa: B027
        """Called from another thread, once readings of these are stored."""

    def run(self) -> None:
        """For as long as the process lives."""
        while True:
            time.sleep(_LOOK_SECONDS)
            try:
                if self._broker.client is not None:
                    self._work()
            except ServiceError as failure:
                if str(failure) != self._last_failure:
                    log.warning("%s", failure)
                self._last_failure = str(failure)
                time.sleep(_RETRY_SECONDS)

    @abstractmethod
    def _work(self) -> None:
        """Does what is due, if anything is."""

    def _topic(self, kind: str, location: str | None = None) -> str:
        return topics.output(self._service.network, kind, location)


class Polls(Job):
    """Each step's list, a message for each location."""

    def __init__(self, service: Client, broker: Broker, gateway: str | None, k: int | None) -> None:
        super().__init__(service, broker)
        self._gateway, self._k = gateway, k
        self._polled_at, self._due = -math.inf, 0.0

    def _work(self) -> None:
        if (now := time.monotonic()) < self._due:
            return
        given = self._service.describe().settings["step_seconds"]
        step = given or USUAL_STEP_SECONDS
        if now >= self._polled_at + step:
            self._poll(step)
            # Steps that were missed are skipped, never made up in a burst.
            self._polled_at = self._polled_at + step if now < self._polled_at + 1.5 * step else now
        # The step may be set, or shortened, before this one ends.
        recheck_seconds = USUAL_STEP_SECONDS if given else _RETRY_SECONDS
        self._due = min(self._polled_at + step, now + recheck_seconds)

    def _poll(self, step: float) -> None:
        schedule = self._service.schedule(self._k, gateway=self._gateway)
        for pick in schedule.locations:
            poll = json.encode({"location": pick.location, "at": schedule.at})
            self._broker.send(self._topic("poll", pick.location), poll, step)


class WakeUps(Job):
    """The answer to each report: when to wake next."""

    def __init__(self, service: Client, broker: Broker) -> None:
        super().__init__(service, broker)
        self._waiting: dict[str, None] = {}

    def stored(self, locations: list[str]) -> None:
        self._waiting.update(dict.fromkeys(locations))

    def _work(self) -> None:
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
            # Not retained: `sleep_seconds` is true only now.
            self._broker.send(self._topic("wake", location), json.encode(wake), _WAKE_UP_SECONDS)
