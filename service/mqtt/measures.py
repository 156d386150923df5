"""Tells Home Assistant what a quantity measures: its device class, state class, unit and precision.

Home Assistant refuses a sensor whose unit does not suit its device class, or is spelled in another
way. So the unit decides which classes are possible, and the quantity's name chooses among them.
"""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from service.formats import units

_NO_UNIT = ""
_PRESSURES = "Pa hPa kPa mbar cbar bar psi inHg mmHg"
_ENERGIES = "Wh kWh MWh J kJ MJ GJ"
_VOLUMES = "L m³ ft³ gal"
_SPEEDS = "m/s km/h mph kn ft/s"

# Each row has a device class, its units, and a pattern that must match the start of a word in the
# quantity's name. The first row that fits is used.
DEVICE_CLASSES = (
    ("temperature", "°C °F K", ""),
    ("battery", "%", r"batt|bat\b|soc\b"),
    ("moisture", "%", "soil|moist|vwc|leaf"),
    ("humidity", "%", r"hum|rh\b|relhum"),
    ("absolute_humidity", "g/m³", r"hum|ah\b"),
    ("pressure", _PRESSURES, "soil|water|tension|diff|vapo|vpd"),
    ("atmospheric_pressure", "hPa mbar inHg", ""),
    ("pressure", _PRESSURES, ""),
    ("precipitation", "mm cm in", "rain|precip|prcp"),
    ("precipitation_intensity", "mm/h mm/d in/h in/d", "rain|precip|prcp"),
    ("distance", "mm cm m km in ft", ""),
    ("wind_direction", "°", "wind|wd|vane|dir"),
    ("wind_speed", _SPEEDS, "wind|gust|ws"),
    ("speed", _SPEEDS, ""),
    ("pm25", "μg/m³", r"pm 2 ?5\b"),
    ("pm10", "μg/m³", r"pm 10\b"),
    ("pm1", "μg/m³", r"pm 1\b"),
    ("carbon_dioxide", "ppm", r"e?co 2\b|carbon dioxide"),
    ("carbon_monoxide", "ppm", r"co\b|carbon monoxide"),
    ("nitrogen_dioxide", "μg/m³ ppb", r"no 2\b|nitrogen dioxide"),
    ("sulphur_dioxide", "μg/m³ ppb", r"so 2\b|sul(ph|f)ur dioxide"),
    ("ozone", "μg/m³ ppb", r"o 3\b|ozone"),
    ("volatile_organic_compounds", "μg/m³ mg/m³", "t?voc"),
    ("volatile_organic_compounds_parts", "ppm ppb", "t?voc"),
    ("aqi", _NO_UNIT, r"aqi\b"),
    ("illuminance", "lx", ""),
    ("irradiance", "W/m²", ""),
    ("voltage", "V mV kV", ""),
    ("current", "A mA", ""),
    ("power", "W kW MW", ""),
    ("frequency", "Hz", ""),
    ("energy_storage", _ENERGIES, r"batt|bat\b|stor"),
    ("energy", _ENERGIES, ""),
    ("gas", "L m³ ft³", r"gas\b"),
    ("volume_storage", _VOLUMES, ""),
    ("water", _VOLUMES, ""),
    ("volume_flow_rate", "L/s L/min L/h m³/s m³/min m³/h ft³/min gal/min", ""),
    ("conductivity", "μS/cm mS/cm S/cm", ""),
    ("ph", _NO_UNIT, r"p ?h\b"),
    ("sound_pressure", "dB dBA", r"noise|sound|spl\b|la ?eq"),
    ("signal_strength", "dB dBm", "rssi|snr|signal"),
    ("weight", "g kg lb", ""),
)
_ONLY_TOTALS = {"energy", "gas", "water"}
_ALSO_TOTALS = {"precipitation", "distance", "weight"}
"""Home Assistant lets no other device class be a total."""

_UNITS_BY_DECIMALS = (
    "° Pa ppm ppb lx W/m² mV W Wh J μS/cm dBm g",
    "°C °F K % g/m³ hPa mbar cbar psi mmHg mm cm mm/h mm/d m/s km/h mph kn ft/s μg/m³ mA kJ "
    "L gal L/min L/h ft³/min gal/min dB dBA",
    "kPa bar inHg in in/h in/d m km ft mg/m³ mg/L V kV A kW MW Hz kWh MJ ft³ L/s m³/s m³/min m³/h "
    "mS/cm kg lb",
    "MWh GJ m³ m³/m³ S/cm",
)
_DECIMALS = {unit: n for n, group in enumerate(_UNITS_BY_DECIMALS) for unit in group.split()}
_SPELLINGS = {
    "°": "deg degree degrees",
    "lx": "lux",
    "km/h": "kph kmh",
    "kn": "kt knot knots",
    "mm/h": "mm/hr",
    "m³/s": "cumecs",
    "mS/cm": "ds/m",
    "dBA": "db(a)",
    "kWh": "kwh",
    "ppm": "ppm",
    _NO_UNIT: "ph aqi",
}


def _plain(unit: str) -> str:
    """The unit as it is typed in ASCII.

    >>> _plain("µg/m³"), _plain("W/m^2")
    ('ug/m3', 'W/m2')
    """
    return unicodedata.normalize("NFKC", unit).replace("μ", "u").replace("^", "")


# A capital tells "MW" from "mW", so a unit that starts with one is never matched in lower case.
_SYMBOLS = {_plain(it).lower(): it for it in _DECIMALS if not it.startswith("M")}
_SYMBOLS |= {_plain(it): it for it in _DECIMALS}
_OTHER_NAMES = {word: symbol for symbol, words in _SPELLINGS.items() for word in words.split()}


class Measure(NamedTuple):
    """The options of a quantity's sensors, under Home Assistant's names. None leaves one out."""

    device_class: str | None
    state_class: str | None
    unit_of_measurement: str | None
    suggested_display_precision: int | None

    @classmethod
    def of(cls, quantity: str, settings: Mapping[str, Any], kind: str) -> Self:
        """Works from the quantity's name and kind, and its settings `field` and `unit`.

        >>> tuple(Measure.of("PM2.5", {"unit": "ug/m3"}, "level"))
        ('pm25', 'measurement', 'μg/m³', 1)
        """
        label = settings["unit"] or ""
        # An angle's state class allows no unit but "°".
        unit = "°" if kind == "angle" else _symbol(label)
        # A unit such as "%RH" or "pH" also says what is measured.
        words = _words(f"{quantity} {settings.get('field') or ''} {label}")
        fitting = (
            name
            for name, symbols, pattern in DEVICE_CLASSES
            if unit in symbols.split(" ")
            and _suits(name, kind)
            and re.search(rf"(^| )({pattern})", words)
        )
        device_class = next(fitting, None)
        decimals = 2 if device_class == "ph" else _DECIMALS.get(unit)
        return cls(device_class, _state_class(device_class, kind), unit or None, decimals)


def _symbol(label: str) -> str:
    """Home Assistant's spelling of a unit, or the label itself if that is unknown."""
    known = _SYMBOLS.get(_plain(label)) or _SYMBOLS.get(units.usual(label))
    return known or _OTHER_NAMES.get(label.lower(), label)


def _words(name: str) -> str:
    """The words and numbers in a name.

    >>> _words("soilMoisture_30"), _words("PM2.5")
    ('soil moisture 30', 'pm 2 5')
    """
    return " ".join(re.findall(r"[A-Z]*[a-z]+|[A-Z]+|\d+", _plain(name))).lower()


def _suits(device_class: str, kind: str) -> bool:
    if kind == "total":
        return device_class in _ONLY_TOTALS | _ALSO_TOTALS
    return (kind == "angle") == (device_class == "wind_direction")


def _state_class(device_class: str | None, kind: str) -> str | None:
    if kind == "angle":
        # With any other state class, Home Assistant would give 180 as the mean of 359 and 1.
        return "measurement_angle"
    if kind == "total":
        return "total_increasing"
    # A meter that is not yet recognised as one gets no statistics, since they would be means.
    return None if device_class in _ONLY_TOTALS else "measurement"
