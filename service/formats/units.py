"""Which labels name the same unit. Units are never converted."""

_SPELLINGS = {
    "°C": "c cel °c ℃ degc celsius",
    "°F": "f °f ℉ degf fahrenheit",
    "K": "k kelvin",
    "%": "% %rh %el percent",
    "V": "v volt volts",
    "A": "a amp amps ampere amperes",
}
_SYMBOLS = "mV mA W kW Wh kWh J Pa hPa kPa bar psi mm cm m km in ft m/s km/h mph kn ppm ppb g kg lb"
_USUAL = {word: symbol for symbol, words in _SPELLINGS.items() for word in words.split()}
_KNOWN = {*_SPELLINGS, *_SYMBOLS.split()}


def usual(label: str) -> str:
    """A unit's usual spelling.

    >>> usual("Cel"), usual("mV")
    ('°C', 'mV')
    """
    return _USUAL.get(label.lower(), label)


def surely_differ(one: str, other: str) -> bool:
    """False also where a label is free text, such as "degrees"."""
    return usual(one) != usual(other) and {usual(one), usual(other)} <= _KNOWN
