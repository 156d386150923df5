"""Home Assistant's MQTT discovery: a device for each location, with a sensor for each quantity."""

import hashlib
import json
from typing import NamedTuple

import msgspec

from service.formats import units
from service.mqtt import topics

CONFIGS = f"{topics.DISCOVERY_PREFIX}/sensor/raptor/+/config"
"""A filter for the discovery messages of every network."""

_TEMPERATURES = ("°C", "°F", "K")


class Measure(NamedTuple):
    """A quantity's unit, and whether it is an angle."""

    unit: str | None
    is_angle: bool


class _Config(msgspec.Struct):
    state_topic: str


def topic(network: str, location: str, quantity: str) -> str:
    """The topic of a sensor's discovery message."""
    return CONFIGS.replace("+", _id(network, location, quantity))


def config(
    network: str, location: str, quantity: str, measure: Measure, expiry_seconds: int
) -> bytes:
    """The payload of a sensor's discovery message."""
    state_topic = topics.output(network, "estimate", location)
    # The quantity's name is quoted as JSON, so that the template cannot run it as code.
    row = f"value_json[{json.dumps(quantity, ensure_ascii=False)}]"
    sensor = {
        "name": quantity,
        "unique_id": f"raptor_{_id(network, location, quantity)}",
        "device": {
            "identifiers": [f"raptor_{_id(network, location)}"],
            "name": location,
            "model": network,
        },
        "origin": {"name": "evar-raptor"},
        "state_topic": state_topic,
        "value_template": f"{{{{ None if {row}.outdated else {row}.estimate }}}}",
        "json_attributes_topic": state_topic,
        # Leave out the age: it changes with every message, and Home Assistant stores each change.
        "json_attributes_template": (
            f"{{{{ dict({row}.items() | rejectattr('0', 'eq', 'age_seconds')) | tojson }}}}"
        ),
        "expire_after": expiry_seconds,
        "availability_topic": topics.output(network, "status"),
        "state_class": "measurement",
    }
    unit = measure.unit
    if measure.is_angle:
        # With any other state class, Home Assistant would give 180 as the mean of 359 and 1.
        # This class allows no unit but "°".
        sensor |= {"unit_of_measurement": "°", "state_class": "measurement_angle"}
    elif unit and units.usual(unit) in _TEMPERATURES:
        sensor |= {"unit_of_measurement": units.usual(unit), "device_class": "temperature"}
    elif unit:
        sensor["unit_of_measurement"] = unit
    return json.dumps(sensor).encode()


def state_topic_in(payload: bytes) -> str | None:
    """The state topic that a discovery message names, or None for any other payload."""
    try:
        return msgspec.json.decode(payload, type=_Config).state_topic
    except msgspec.DecodeError:
        return None


def _id(*names: str) -> str:
    """A unique id for the names. It is a hash, since ids may hold only letters, digits, _ and -."""
    return hashlib.blake2b(json.dumps(names).encode(), digest_size=10).hexdigest()
