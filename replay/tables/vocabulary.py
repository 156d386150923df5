"""Column names that show what a column holds, such as a time, a flag or a temperature."""

import re
import unicodedata
from functools import lru_cache

from replay.tables.limits import MAX_COLUMNS


@lru_cache(maxsize=MAX_COLUMNS)
def words(name: str) -> str:
    """A name as lower-case words, however it was joined.

    >>> words("AirTemp2_Avg"), words("_time")
    ('air temp 2 avg', 'time')
    """
    apart = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", apart.casefold()))


class Names:
    """A set of names, given as a pattern that a name's `words` must match in full.

    >>> "Sensor_ID" in LOCATION
    True
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)

    def __contains__(self, name: str) -> bool:
        return self._pattern.fullmatch(words(name)) is not None


def _anywhere(alternatives: str) -> Names:
    return Names(rf"(.* )?({alternatives})( .*)?")


TIME = _anywhere(
    "time|date|datetime|timestamp|ts|epoch|unix|unixtime|utc|datum|zeit|zeitstempel|fecha|hora|"
    "heure|created at"
)
PLAIN_TIME = Names("time|date|date ?time|time ?stamp")
ELAPSED = Names("t|step|tick|day|(elapsed )?(sec|secs|seconds)|elapsed")
LOCATION = Names(
    "(location|loc|sensor|station|stn|site|device|dev|node|mote|probe|logger|gauge|meter|series|"
    "entity|room|place|well|buoy|city|mac|standort) ?(id|name|code|no|nr|number|eui)?|"
    ".* (location|sensor|station|site|device) (id|name|code|identifier)|stations id|id|name"
)
PLACE = Names("room|place|well|buoy")
"""Location names under which whole numbers may be readings, so they are not taken as ids."""
CHANNEL = Names(r"(field|channel|chan|ch|value|val|data|input|analog) \d+")
PERIODS = {
    12: Names("(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"),
    24: Names(r"((h|hr|hour|he) )?([01]?\d|2[0-4])( h)?"),
    31: Names(r"((d|day) )?([0-2]?\d|3[01])"),
}
"""Headings for the 12 months, the 24 hours and the 31 days."""
POSITION = Names("lat|latitude|lon|lng|long|longitude")
LATITUDE = Names("(.* )?(lat|latitude)( (deg|dd|n|wgs).*)?")
LONGITUDE = Names("(.* )?(lon|lng|long|longitude)( (deg|dd|e|wgs).*)?")
X, Y = Names("(x|easting)( c?m| ft)?"), Names("(y|northing)( c?m| ft)?")
VALUE = Names("value|val|reading|state|result|measurement|observation|(data|obs) value|wert|valor")
QUANTITY = Names("(field|quantity|variable|parameter|param|metric|element|data ?type)( name)?")
MAYBE_QUANTITY = Names("((sensor|measurement) )?(type|kind)|measurement|measure|channel")
UNIT = Names("units?|uom|unit of measure(ment)?|units? name")
COUNTER = Names(
    r"|unnamed \d+|index( level \d+)?|idx|id|no|nr|table|counter|f ?cnt|uptime|millis|elapsed|step|"
    "(row|line|rec|record|entry|sample|scan|seq|sequence|packet|frame|message|msg|reading) "
    "?(id|no|nr|num|number|count|counter)|row|line|rec|record|scan|seq|sequence"
)
CALENDAR = Names("year|month|day|hour|minute|second|week|weekday|dow|doy|day of (year|week)")
FLAG = Names(
    r"(.* )?([a-z]?flags?|qc|qa|qf|qn|cd|status|valid|alarm|error|attributes)( code| \d+)?|"
    "((?!air |water ).* )?quality( code| level)?"
)
MAYBE_FLAG = _anywhere("flag|qc|qa|qf|status|alarm")
CODE = Names("(.* )?(code|grade|qualifier|approval( level)?|validity|state of .*)")
"""Names under which whole numbers are codes for a reading's quality or method."""
REMARK = _anywhere("remarks?|notes?|comments?|description")
HOUSEKEEPING = Names(
    "(.* )?(battery|batt|battv|vbat|vbatt)( (\\d+|m?v|volts?|voltage|level|pct|percent|min|avg))*|"
    "(.* )?(rssi|snr|lqi|latitude|longitude)( .*)?|"
    "lat|lon|lng|elevation|elev|altitude"
)

_QUANTITIES = {
    "dew point": _anywhere("dew ?point|dewp"),
    "temperature": Names(r"t( \d+)?|(.* )?(temp|temperature?|tmax|tmin|tavg|tair|tempc)( .*)?"),
    "humidity": _anywhere("rh|hum|humid|humidity|feuchte|luftfeuchte"),
    "pressure": _anywhere("pressure|pres|baro|luftdruck"),
    "wind direction": _anywhere("(wind ?)?(dir|direction)|wdir|wd|(wind)?richtung"),
    "wind speed": _anywhere("(wind ?)?(speed|spd|geschwindigkeit)|wspd|awnd"),
    "depth": Names("(water )?depth( to water)?( [cm]?m| ft)?"),
    "water level": Names("(head|stage|water level|ga[u]?ge height)( [cm]?m| ft)?"),
    "discharge": Names("(discharge|flow)( cfs| m 3 s| l s)?"),
    "rain": _anywhere("rain|rainfall|precip|precipitation|prcp"),
    "snow": _anywhere("snow|snowfall|snwd"),
    "moisture": _anywhere("moisture|vwc"),
    "light": _anywhere("light|lux|illuminance"),
    "voltage": _anywhere("voltage|volts?"),
    "power": _anywhere("power"),
    "co2": _anywhere("e?co 2"),
    "co": Names("co( gt| ppm| ppb)?"),
    "no2": _anywhere("no 2"),
    "nox": _anywhere("nox"),
    "so2": _anywhere("so 2"),
    "ozone": _anywhere("o 3|ozone"),
    "pm2.5": _anywhere("pm 2 5|pm 25"),
    "pm10": _anywhere("pm 10"),
}

UNIT_PATTERN = (
    r"(?i:[°º] ?[CF]|deg(?:rees?)?[ _]?[CFT]?|celsius|fahrenheit|kelvin|% ?(?:RH)?|percent|"
    r"pp[mb]|[hk]?Pa|mbar|bar|psi|inHg|mmHg|[cmk]m|mm/(?:h|hr|d|day)|inch(?:es)?|ft|m/s|km/h|mph|"
    r"miles/hour|knots?|kts?|lux|lx|W/m\^?[2²]|[µμum]g/m\^?[3³]|mg/L|[µμum]S/cm|m3/s|m³/s|cfs|"
    r"m3/m3|m³/m³|volts?|mV|mA|kW|k?Wh|dB[Am]?|NTU|Hz)|[°℃℉]"
)
_UNIT = re.compile(UNIT_PATTERN)
_UNIT_IN_NAME = re.compile(rf"(?:[(\[]|, ?)\s*({UNIT_PATTERN})\s*(?:[)\],(]|$)|([°º][CF])")
_TEMPERATURE_IN = re.compile(r"\btemp(?:erature)? ([cf])$")


def quantity_in(name: str) -> str | None:
    """The quantity that a name mentions.

    >>> quantity_in("cellar_RH"), quantity_in("cellar")
    ('humidity', None)
    """
    return next((quantity for quantity, names in _QUANTITIES.items() if name in names), None)


def unit_in(name: str) -> str | None:
    """The unit that a name mentions.

    >>> unit_in("Temp, °C (LGR S/N: 7)"), unit_in("Room (north)")
    ('°C', None)
    """
    found = _UNIT_IN_NAME.search(unicodedata.normalize("NFKC", name))
    if found:
        return found[1] or found[2]
    scale = _TEMPERATURE_IN.search(words(name)) if name[-1:] in ("C", "F") else None
    return f"°{scale[1].upper()}" if scale else None


def is_unit(text: str) -> bool:
    """Whether a cell of a header reads as a unit, or as the dash that stands for none."""
    bare = text.strip("()[] ")
    return bare in {"-", "C", "F", "K", "V", "W", "m", "in"} or bool(_UNIT.fullmatch(bare))


def unit_key(unit: str) -> str:
    """Normalise a unit's spelling, so that units can be compared.

    >>> unit_key("Deg C") == unit_key("°C")
    True
    """
    key = re.sub(r"[\s_^]", "", unicodedata.normalize("NFKC", unit.replace("º", "°")).casefold())
    key = re.sub(r"^(°|deg(rees?)?)(?=[cf])", "", key)
    return {"celsius": "c", "fahrenheit": "f", "kelvin": "k", "%rh": "%"}.get(key, key)
