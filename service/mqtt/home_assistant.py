"""Home Assistant's MQTT discovery: a device for each location, with a sensor for each quantity."""

import hashlib
import json

from service.formats import units
from service.mqtt import topics

_TEMPERATURES = ("°C", "°F", "K")


def topic(network: str, location: str, quantity: str) -> str:
    """Of a sensor's discovery message."""
    return f"{topics.DISCOVERY_PREFIX}/sensor/raptor/{_id(network, location, quantity)}/config"


def config(network: str, location: str, quantity: str, unit: str | None) -> bytes:
    """Its payload."""
    state_topic = topics.output(network, "estimate", location)
    # As a JSON string, a name stays text in the template.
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
        "value_template": f"{{{{ {row}.estimate }}}}",
        "json_attributes_topic": state_topic,
        "json_attributes_template": f"{{{{ {row} | tojson }}}}",
        "availability_topic": topics.output(network, "status"),
        "state_class": "measurement",
    }
    if unit and units.usual(unit) in _TEMPERATURES:
        sensor |= {"unit_of_measurement": units.usual(unit), "device_class": "temperature"}
    elif unit:
        sensor["unit_of_measurement"] = unit
    return json.dumps(sensor).encode()


def _id(*names: str) -> str:
    """Ids may hold only letters, digits, _ and -, and unlike names must not share one."""
    return hashlib.blake2b(json.dumps(names).encode(), digest_size=10).hexdigest()
