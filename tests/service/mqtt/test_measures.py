"""The device class, state class and unit that Home Assistant is given for a quantity."""

import json
import subprocess

import pytest

from service.mqtt.measures import DEVICE_CLASSES, Measure
from tests.support.home_assistant import HomeAssistant, its_python
from tests.support.processes import wait_until

COMMON = {
    # name: the unit as typed, the kind, the device class, the unit as announced, and decimals
    "temp": ("Cel", "level", "temperature", "°C", 1),
    "soil_temp": ("degF", "level", "temperature", "°F", 1),
    "rh": ("%", "level", "humidity", "%", 1),
    "air": ("%RH", "level", "humidity", "%", 1),
    "bathroom_humidity": ("%", "level", "humidity", "%", 1),
    "pressure": ("hpa", "level", "atmospheric_pressure", "hPa", 1),
    "soil_tension": ("hPa", "level", "pressure", "hPa", 1),
    "soilHumidity": ("percent", "level", "moisture", "%", 1),
    "vwc_30": ("m3/m3", "level", None, "m³/m³", 3),
    "rain": ("mm", "level", "precipitation", "mm", 1),
    "rainfall": ("mm", "total", "precipitation", "mm", 1),
    "rain_rate": ("mm/hr", "level", "precipitation_intensity", "mm/h", 1),
    "drain_level": ("mm", "level", "distance", "mm", 1),
    "stage": ("m", "level", "distance", "m", 2),
    "wind": ("m/s", "level", "wind_speed", "m/s", 1),
    "wind_dir": ("deg", "angle", "wind_direction", "°", 0),
    "PM2.5": ("ug/m3", "level", "pm25", "μg/m³", 1),
    "pm10": ("µg/m³", "level", "pm10", "μg/m³", 1),
    "pm1_0": ("ug/m^3", "level", "pm1", "μg/m³", 1),
    "eCO2": ("PPM", "level", "carbon_dioxide", "ppm", 0),
    "co": ("ppm", "level", "carbon_monoxide", "ppm", 0),
    "light": ("Lux", "level", "illuminance", "lx", 0),
    "battery": ("%", "level", "battery", "%", 1),
    "battery_voltage": ("mV", "level", "voltage", "mV", 0),
    "flow": ("m3/s", "level", "volume_flow_rate", "m³/s", 2),
    "tank": ("l", "level", "volume_storage", "L", 1),
    "meter": ("m3", "total", "water", "m³", 3),
    "energy": ("kWh", "total", "energy", "kWh", 2),
    "new_meter": ("KWH", "level", "energy", "kWh", 2),
    "ec": ("uS/cm", "level", "conductivity", "μS/cm", 0),
    "acidity": ("pH", "level", "ph", None, 2),
    "pH": (None, "level", "ph", None, 2),
}
DOUBTFUL = {
    "temperature": (None, "level", None, None, None),
    "cloud": ("%", "level", None, "%", 1),
    "phase": (None, "level", None, None, None),
    "heading": (None, "angle", None, "°", 0),
    "wind_direction": ("°", "level", None, "°", 0),
    "degree_days": ("°C", "total", None, "°C", 1),
    "reservoir": ("ML", "level", None, "ML", None),
    "standby": ("mw", "level", None, "mw", None),
    "co2": ("%", "level", None, "%", 1),
}


@pytest.mark.parametrize("name", COMMON | DOUBTFUL)
def test_the_unit_and_the_name_give_the_class(name):
    unit, kind, *expected = (COMMON | DOUBTFUL)[name]
    device_class, _, *shown = Measure.of(name, {"unit": unit}, kind)
    assert [device_class, *shown] == expected


def test_the_field_names_a_quantity_that_plain_values_created():
    measure = Measure.of("value", {"unit": "%", "field": "SI7021.Humidity"}, "level")
    assert measure.device_class == "humidity"


RULES = """
import json
from homeassistant.components.sensor import const
rules = const.DEVICE_CLASS_UNITS, const.DEVICE_CLASS_STATE_CLASSES
print(json.dumps(rules, default=list))
"""


@pytest.mark.slow
def test_home_assistants_own_rules_allow_every_class_with_its_units_and_state_classes():
    units, state_classes = json.loads(subprocess.check_output([its_python(), "-I", "-c", RULES]))
    names = [*COMMON, "gas", "no2", "so2", "o3", "voc", "aqi", "noise", "rssi", "humidity"]
    used = set()
    for _, symbols, _ in DEVICE_CLASSES:
        for unit in symbols.split(" "):
            for name in names:
                for kind in "level", "total", "angle":
                    measure = Measure.of(name, {"unit": unit}, kind)
                    if device_class := measure.device_class:
                        assert measure.unit_of_measurement in units[device_class]
                        assert measure.state_class in [*state_classes[device_class], None]
                        used.add((device_class, measure.unit_of_measurement or ""))
    assert used == {(name, it) for name, symbols, _ in DEVICE_CLASSES for it in symbols.split(" ")}


@pytest.mark.slow
def test_home_assistant_shows_every_common_quantity(tmp_path, api, broker, bridge):
    api.configure(quantities={name: {"unit": it[0], "kind": it[1]} for name, it in COMMON.items()})
    api.report({"location": "a", "values": dict.fromkeys(COMMON, 7)})

    def shown():
        known = [it for it in home.changes if it["state"] not in ("unknown", "unavailable")]
        return {it["attributes"]["friendly_name"][2:]: it["attributes"] for it in known}

    with HomeAssistant(tmp_path, broker) as home, bridge(broker.url, "--home-assistant"):
        wait_until(lambda: home.complaints or len(shown()) == len(COMMON))
        assert home.complaints == []
    classes = {name: attributes.get("device_class") for name, attributes in shown().items()}
    assert classes == {name: it[2] for name, it in COMMON.items()}
    assert shown()["energy"]["state_class"] == "total_increasing"
