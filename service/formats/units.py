"""Recognises different spellings of the same unit. Units are never converted."""

_SPELLINGS = {
    "°C": "c cel °c ºc ℃ degc degreesc celsius",
    "°F": "f °f ℉ degf degreesf fahrenheit",
    "K": "k kelvin",
    "hPa": "hpa mbar",
    "ug/m3": "µg/m3 µg/m³ μg/m3 μg/m³",
    "%": "% %rh %el percent",
    "V": "v volt volts",
    "A": "a amp amps ampere amperes",
}
_SYMBOLS = """
    mV mA W kW Wh kWh J VA var Ohm Hz Pa kPa bar psi inHg mm cm m km in ft m2 m3 l l/s m3/s
    m/s km/h mph kn mm/h ppm ppb ug/m3 mg/l g kg lb lx W/m2 dB dBm pH S/m s rad count
"""
_USUAL = {word: symbol for symbol, words in _SPELLINGS.items() for word in words.split()}
_KNOWN = {*_SPELLINGS, *_SYMBOLS.split()}


def usual(label: str) -> str:
    """A unit's usual spelling.

    >>> usual("Cel"), usual("mV")
    ('°C', 'mV')
    """
    return _USUAL.get(label.lower().replace(" ", "").replace("_", ""), label)


def is_known(label: str) -> bool:
    """Whether the label is a known unit. "degrees" is not, nor is "pump-2" in `unit=pump-2`."""
    return usual(label) in _KNOWN


def conflict(one: str, other: str) -> bool:
    """Whether the labels differ in more than spelling, and at least one is a recognised unit."""
    return usual(one) != usual(other) and (is_known(one) or is_known(other))
