"""Publishes a network's estimates, the bridge's status and Home Assistant's discovery messages."""

import time
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime

from msgspec import json

from service.client import Client, ServiceError
from service.mqtt import home_assistant
from service.mqtt.broker import Broker
from service.mqtt.changes import RoundedRow, Row
from service.mqtt.measures import Measure
from service.mqtt.publisher import Publisher

HEARTBEAT_SECONDS = 30
EXPIRY_SECONDS = 3 * HEARTBEAT_SECONDS
"""Retained messages expire, as "offline" is never sent if bridge and broker fail together."""

_REPORTING = ("ok", "suspect")

_Rows = dict[tuple[str, str], RoundedRow]
"""Rounded estimates, keyed by location and quantity."""


class EstimatePublisher(Publisher):
    """Publishes changed estimates as readings arrive, and all estimates at each heartbeat."""

    def __init__(
        self, service: Client, broker: Broker, discovery: bool, is_blocked: Callable[[], bool]
    ) -> None:
        super().__init__(service, broker)
        self._discovery, self._is_blocked = discovery, is_blocked
        self._published: _Rows = {}
        self._configs: dict[str, bytes] = {}
        self._left_over: list[str] = []
        """Retained topics from an earlier run. They are cleared if their location is gone."""
        self._said_offline = False
        self._published_to: object = None
        """The MQTT client that was last used. A different one means a new connection."""
        self._may_have_changed = False
        self._next_allowed_at = self._heartbeat_at = self._last_seconds = 0.0

    def on_stored(self, locations: list[str]) -> None:
        self._may_have_changed = True

    def _publish_if_due(self) -> None:
        client, start = self._broker.client, time.monotonic()
        if self._published_to is None:
            self._find_left_overs()
        if client is not self._published_to:
            # The broker may have restarted and lost its retained messages, so send them all again.
            self._configs = dict.fromkeys(self._configs, b"")
            self._published_to, self._said_offline, self._heartbeat_at = client, False, start
        is_heartbeat = start >= self._heartbeat_at
        if not (is_heartbeat or (self._may_have_changed and start >= self._next_allowed_at)):
            return
        self._may_have_changed = False
        try:
            measures, rounded = self._fetch()
        except ServiceError:
            if not self._said_offline:
                self._broker.retain(self._topic("status"), b"offline")
            self._said_offline, self._heartbeat_at = True, start
            raise
        self._publish(measures, rounded, is_heartbeat)
        if is_heartbeat:
            self._broker.retain(self._topic("status"), b"online", EXPIRY_SECONDS)
            self._said_offline, self._heartbeat_at = False, start + HEARTBEAT_SECONDS
        # Pause so that estimates take at most a tenth of the service's time. Use the shorter of the
        # last two durations, so that a single slow reply does not cause a long pause.
        seconds = time.monotonic() - start
        self._next_allowed_at = start + max(1.0, 10 * min(seconds, self._last_seconds))
        self._last_seconds = seconds

    def _fetch(self) -> tuple[dict[str, Measure], _Rows]:
        """What each quantity measures, and a rounded row for each estimate that exists."""
        # If Redis is full, the service stores no readings, so its estimates would be out of date.
        if self._is_blocked():
            raise ServiceError("no estimates are published while the service takes no readings")
        try:
            network = self._service.describe()
        except ServiceError as failure:
            # A 404 means an unknown network or a wrong URL. With a wrong URL, `networks` raises
            # too.
            if failure.status == 404 and self._service.network not in self._service.networks():
                return {}, {}
            raise
        measures, rounded = {}, {}
        quantities = network.settings["quantities"] if network.locations else {}
        for quantity, settings in quantities.items():
            kind = network.kinds[quantity]
            measures[quantity] = Measure.of(quantity, settings, kind)
            # Decode into plain dicts, so that subscribers get exactly the fields that the service
            # sent.
            query = {"network": self._service.network, "quantity": quantity}
            reply = self._service.request("GET", "/estimates", dict, **query)
            rows, at = reply["locations"], datetime.fromisoformat(reply["at"]).timestamp()
            # One working sensor is enough to keep the other locations' estimates current.
            mark = {"outdated": not any(row["status"] in _REPORTING for row in rows)}
            for row in rows:
                if row["estimate"] is not None:
                    location = row.pop("location")
                    rounded[location, quantity] = RoundedRow.of(row | mark, at, kind == "angle")
        return measures, rounded

    def _publish(self, measures: dict[str, Measure], rounded: _Rows, is_heartbeat: bool) -> None:
        network = self._service.network
        configs: dict[str, bytes] = {}
        if self._discovery:
            for (location, quantity), latest in rounded.items():
                configs |= home_assistant.configs(
                    network, location, quantity, measures[quantity], latest.row, EXPIRY_SECONDS
                )
        for topic, config in configs.items():
            if self._configs.get(topic) != config:
                self._broker.retain(topic, config)

        states: defaultdict[str, dict[str, Row]] = defaultdict(dict)
        changed = {self._topic("estimate", name) for name, _ in self._published.keys() - rounded}
        for key, latest in rounded.items():
            topic, published = self._topic("estimate", key[0]), self._published.get(key)
            if published is not None:
                latest.steady_crossing(published)
            if published is None or latest.differs_from(published):
                changed.add(topic)
            else:  # repeat the published figures, so that small drifts can add up to a change
                latest.row.update(published.row, age_seconds=latest.row["age_seconds"])
            states[topic][key[1]] = latest.row

        earlier = {*changed, *self._configs}
        while self._left_over:
            earlier.add(self._left_over.pop())
        # An empty retained message clears a topic. Sorted order removes a sensor's
        # homeassistant/... topic before its raptor/... state, because Home Assistant cannot parse
        # a state that has no figures for a sensor that still exists.
        for gone in sorted(earlier - states.keys() - configs.keys()):
            self._broker.retain(gone, b"")
        for topic, state in states.items():
            if is_heartbeat or topic in changed:
                self._broker.retain(topic, json.encode(state), EXPIRY_SECONDS)
        self._published, self._configs = rounded, configs

    def _find_left_overs(self) -> None:
        states = self._topic("estimate") + "/"

        def note(topic: str, payload: bytes) -> None:
            if (home_assistant.state_topic_in(payload) or topic).startswith(states):
                self._left_over.append(topic)
                self._may_have_changed = True

        self._broker.read_retained(states + "+", note)
        if self._discovery:
            self._broker.read_retained(home_assistant.CONFIGS, note)
