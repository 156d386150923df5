"""Home Assistant's MQTT discovery: a device for each location, with a sensor for each quantity."""

import hashlib
import json

from service.formats import units
from service.mqtt import topics

_TEMPERATURES = ("°C", "°F", "K")


def sensor(network: str, location: str, quantity: str, unit: str | None) -> tuple[str, bytes]:
    """A discovery message's topic and payload."""
    state_topic = topics.output(network, "estimate", location)
    # As a JSON string, a name stays text in the template.
    row = f"value_json[{json.dumps(quantity, ensure_ascii=False)}]"
    own_id = _id(network, location, quantity)
    config = {
        "name": quantity,
        "unique_id": f"raptor_{own_id}",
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
        config |= {"unit_of_measurement": units.usual(unit), "device_class": "temperature"}
    elif unit:
        config["unit_of_measurement"] = unit
    return f"{topics.DISCOVERY_PREFIX}/sensor/raptor/{own_id}/config", json.dumps(config).encode()


def _id(*names: str) -> str:
    """Ids may hold only letters, digits, _ and -, and unlike names must not share one."""
    return hashlib.blake2b(json.dumps(names).encode(), digest_size=10).hexdigest()
