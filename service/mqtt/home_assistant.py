"""Home Assistant's MQTT discovery: a device for each location, with entities for each quantity."""

import hashlib
import json
from typing import Any

import msgspec

from service.mqtt import topics
from service.mqtt.changes import Row
from service.mqtt.measures import Measure

CONFIGS = f"{topics.DISCOVERY_PREFIX}/+/raptor/+/config"
"""A filter for the discovery messages of every network."""

# Home Assistant stores a row whenever an attribute changes. The age changes with every message,
# and the figures of a warning have entities of their own.
_NOT_ATTRIBUTES = [
    "age_seconds",
    "chance_above_within",
    "chance_below_within",
    "warning",
    "crossing_at",
]
_TEMPERATURE_WARNINGS: dict[tuple[str, ...], str] = {("below",): "cold", ("above",): "heat"}

_Options = dict[str, Any]


class _Config(msgspec.Struct):
    state_topic: str


def configs(
    network: str, location: str, quantity: str, measure: Measure, row: Row, expiry_seconds: int
) -> dict[str, bytes]:
    """The discovery messages, by topic, for the entities that show one row of estimates."""
    state_topic = topics.output(network, "estimate", location)
    shared = {
        "device": {
            "identifiers": [f"raptor_{_id(network, location)}"],
            "name": location,
            "model": network,
        },
        "origin": {"name": "evar-raptor"},
        "state_topic": state_topic,
        "expire_after": expiry_seconds,
        "availability_topic": topics.output(network, "status"),
    }
    # The quantity's name is quoted as JSON, so that the template cannot run it as code.
    figures = f"value_json[{json.dumps(quantity, ensure_ascii=False)}]"
    # Each entity has its platform, the words that follow the quantity in its name, and options.
    entities: list[tuple[str, list[str], _Options]] = [("sensor", [], _estimate(figures, measure))]
    if "warning" in row:
        sides = tuple(it for it in ("above", "below") if row.get(f"chance_{it}") is not None)
        entities += [("sensor", ["chance", side], _chance(figures, side)) for side in sides]
        if sides:
            entities.append(("binary_sensor", ["warning"], _warning(figures, measure, sides)))

    messages = {}
    for platform, suffix, options in entities:
        entity = _id(network, location, quantity, *suffix)
        options |= {"name": " ".join([quantity, *suffix]), "unique_id": f"raptor_{entity}"}
        if "json_attributes_template" in options:
            options["json_attributes_topic"] = state_topic
        topic = f"{topics.DISCOVERY_PREFIX}/{platform}/raptor/{entity}/config"
        messages[topic] = msgspec.json.encode(shared | options)
    return messages


def _estimate(figures: str, measure: Measure) -> _Options:
    attributes = f"dict({figures}.items() | rejectattr('0', 'in', {_NOT_ATTRIBUTES}))"
    return {
        "value_template": _template(f"None if {figures}.outdated else {figures}.estimate"),
        "json_attributes_template": _template(f"{attributes} | tojson"),
        **{name: value for name, value in measure._asdict().items() if value is not None},
    }


def _chance(figures: str, side: str) -> _Options:
    chance = f"{figures}.get('chance_{side}_within')"
    is_unknown = f"{figures}.outdated or {chance} is none"
    return {
        "value_template": _template(f"None if {is_unknown} else (100 * {chance}) | round | int"),
        "state_class": "measurement",
        "unit_of_measurement": "%",
        "suggested_display_precision": 0,
    }


def _warning(figures: str, measure: Measure, sides: tuple[str, ...]) -> _Options:
    warning = f"{figures}.get('warning')"
    classes = _TEMPERATURE_WARNINGS if measure.device_class == "temperature" else {}
    # While the warning is off its attribute stands still, so nothing is stored.
    crossing_at = f"{figures}.get('crossing_at') if {warning} else None"
    return {
        "value_template": _template(f"None if {warning} is none else 'ON' if {warning} else 'OFF'"),
        "json_attributes_template": _template(f"dict(crossing_at={crossing_at}) | tojson"),
        "device_class": classes.get(sides, "problem"),
    }


def _template(expression: str) -> str:
    return "{{ " + expression + " }}"


def state_topic_in(payload: bytes) -> str | None:
    """The state topic that a discovery message names, or None for any other payload."""
    try:
        return msgspec.json.decode(payload, type=_Config).state_topic
    except msgspec.DecodeError:
        return None


def _id(*names: str) -> str:
    """A unique id for the names. It is a hash, since ids may hold only letters, digits, _ and -."""
    return hashlib.blake2b(json.dumps(names).encode(), digest_size=10).hexdigest()
