"""Publishes a network's estimates, the bridge's status and Home Assistant's discovery messages."""

import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from msgspec import json

from service.client import Client, ServiceError
from service.mqtt import home_assistant
from service.mqtt.broker import Broker
from service.mqtt.figures import Figures, Row
from service.mqtt.home_assistant import Measure
from service.mqtt.outbox import Job

HEARTBEAT_SECONDS = 30
EXPIRY_SECONDS = 3 * HEARTBEAT_SECONDS
"""A bridge that loses power cannot say so, and its broker may have lost power with it."""

_REPORTING = ("ok", "suspect")

Table = dict[tuple[str, str], Figures]
"""By location and quantity."""


class Estimates(Job):
    """Changes go out as readings come, and everything again at each heartbeat."""

    def __init__(
        self, service: Client, broker: Broker, discovery: bool, is_held_up: Callable[[], bool]
    ) -> None:
        super().__init__(service, broker)
        self._discovery, self._is_held_up = discovery, is_held_up
        self._published: Table = {}
        self._configs: dict[str, bytes] = {}
        self._left_over: list[str] = []
        """Topics that an earlier run retained, whose locations may have been deleted since."""
        self._said_offline = False
        self._published_to: object = None
        self._has_news = False
        self._rested_at = self._heartbeat_at = self._last_seconds = 0.0

    def stored(self, locations: list[str]) -> None:
        self._has_news = True

    def _work(self) -> None:
        client, start = self._broker.client, time.monotonic()
        if self._published_to is None:
            self._find_left_overs()
        if client is not self._published_to:
            # A broker that restarts may forget what was retained.
            self._configs = dict.fromkeys(self._configs, b"")
            self._published_to, self._said_offline, self._heartbeat_at = client, False, start
        is_heartbeat = start >= self._heartbeat_at
        if not (is_heartbeat or (self._has_news and start >= self._rested_at)):
            return
        self._has_news = False
        try:
            measures, table = self._fetch()
        except ServiceError:
            if not self._said_offline:
                self._broker.retain(self._topic("status"), b"offline")
            self._said_offline, self._heartbeat_at = True, start
            raise
        self._publish(measures, table, is_heartbeat)
        if is_heartbeat:
            self._broker.retain(self._topic("status"), b"online", EXPIRY_SECONDS)
            self._said_offline, self._heartbeat_at = False, start + HEARTBEAT_SECONDS
        # Between heartbeats, estimates take a tenth of the time. One slow reply is not their cost.
        seconds = time.monotonic() - start
        self._rested_at = start + max(1.0, 10 * min(seconds, self._last_seconds))
        self._last_seconds = seconds

    def _fetch(self) -> tuple[dict[str, Measure], Table]:
        """Each quantity's unit and kind, and the figures wherever there is an estimate."""
        if self._is_held_up():  # a full Redis still answers questions
            raise ServiceError("no estimates are published while the service takes no readings")
        measures, table = {}, {}
        try:
            page = self._service.describe()
            for quantity, settings in page.settings["quantities"].items():
                is_angle = page.kinds[quantity] == "angle"
                measures[quantity] = Measure(settings["unit"], is_angle)
                # As plain dicts, so that subscribers get exactly the columns that the service gave.
                query = {"network": page.network, "quantity": quantity}
                reply = self._service.request("GET", "/estimates", dict, **query)
                rows, at = reply["locations"], datetime.fromisoformat(reply["at"]).timestamp()
                # While any location reports, the others' estimates follow it.
                mark = {"outdated": not any(row["status"] in _REPORTING for row in rows)}
                for row in rows:
                    if row["estimate"] is not None:
                        location = row.pop("location")
                        table[location, quantity] = Figures.of(row | mark, at, is_angle)
        except ServiceError as failure:
            if failure.status == 404 and "no locations" in str(failure):
                return {}, {}
            raise
        return measures, table

    def _publish(self, measures: dict[str, Measure], table: Table, is_heartbeat: bool) -> None:
        network = self._service.network
        configs = {
            home_assistant.topic(network, location, quantity): home_assistant.config(
                network, location, quantity, measures[quantity], EXPIRY_SECONDS
            )
            for location, quantity in (table if self._discovery else ())
        }
        for topic, config in configs.items():
            if self._configs.get(topic) != config:
                self._broker.retain(topic, config)

        states: defaultdict[str, dict[str, Row]] = defaultdict(dict)
        changed = {self._topic("estimate", name) for name, _ in self._published.keys() - table}
        for key, figures in table.items():
            topic, published = self._topic("estimate", key[0]), self._published.get(key)
            if published is None or figures.is_news(published):
                changed.add(topic)
            else:
                figures.row.update(published.row, age_seconds=figures.row["age_seconds"])
            states[topic][key[1]] = figures.row
        for topic, state in states.items():
            if is_heartbeat or topic in changed:
                self._broker.retain(topic, json.encode(state), EXPIRY_SECONDS)

        earlier = {*changed, *self._configs}
        while self._left_over:
            earlier.add(self._left_over.pop())
        # Sorted, a sensor goes before its state, which Home Assistant could not read once empty.
        for gone in sorted(earlier - states.keys() - configs.keys()):
            self._broker.retain(gone, b"")
        self._published, self._configs = table, configs

    def _find_left_overs(self) -> None:
        states = self._topic("estimate") + "/"

        def note(topic: str, payload: bytes) -> None:
            if (home_assistant.state_topic_in(payload) or topic).startswith(states):
                self._left_over.append(topic)
                self._has_news = True

        self._broker.read_retained(states + "+", note)
        if self._discovery:
            self._broker.read_retained(home_assistant.CONFIGS, note)
