"""The topics that the bridge reads, and those that it writes."""

import re
from itertools import combinations, zip_longest
from urllib.parse import quote, unquote

from paho.mqtt.client import topic_matches_sub

DISCOVERY_PREFIX = "homeassistant"

_OUTPUT = re.compile(
    rf"raptor/[^/]+/(status|(poll|estimate|wake)/[^/]+)|{DISCOVERY_PREFIX}/sensor/raptor/.*"
)
_NOT_A_STATE = re.compile(r"bridge/.*|.*/(availability|action|[gs]et(/.*)?)")
"""Where Zigbee2MQTT puts its own news, and a device's commands, among the devices' names."""
_FILTER = re.compile(r"((\+|[^+#/\0]*)/)*([+#]|[^+#/\0]*)")


def output(network: str, kind: str, location: str | None = None) -> str:
    """One of the bridge's own topics. A name is one level, whatever it holds.

    >>> output("orchard", "poll", "row 1/#2")
    'raptor/orchard/poll/row 1%2F%232'
    """
    levels = [network, kind] if location is None else [network, kind, location]
    return "/".join(["raptor", *map(_level, levels)])


def _level(name: str) -> str:
    return "".join(quote(c, safe="") if c in "%/+#" or not c.isprintable() else c for c in name)


class Subscriptions:
    """Topic filters, and which level of each names the location, alone or `to_end` of the topic."""

    def __init__(
        self, filters: list[str], location_level: int | None = None, to_end: bool = False
    ) -> None:
        self.filters = list(dict.fromkeys(filters))
        for each in self.filters:
            if not (each and _FILTER.fullmatch(each)):
                raise ValueError(
                    f"{each!r} is no topic filter; + is a whole level, and # the whole last one"
                )
        for one, other in combinations(self.filters, 2):
            if _overlap(one, other):
                raise ValueError(f"{one!r} and {other!r} overlap, so a message could come twice")
        self._location_level, self._to_end = location_level, to_end

    def parts(self, topic: str) -> tuple[str | None, str] | None:
        """The location and the levels after it. None for a topic that is not to be read.

        >>> Subscriptions(["orchard/+/#"]).parts("orchard/plot-7/soil/temp")
        ('plot-7', 'soil/temp')
        """
        matched = next((each for each in self.filters if topic_matches_sub(each, topic)), None)
        if matched is None or _OUTPUT.fullmatch(topic):
            return None
        levels = topic.split("/")
        wildcards = (n for n, level in enumerate(matched.split("/"), 1) if level in ("+", "#"))
        number = self._location_level or next(wildcards, None)
        if number is None:
            return topic, ""
        if number > len(levels):
            return None, ""
        if self._to_end:
            name = "/".join(levels[number - 1 :])
            return None if _NOT_A_STATE.fullmatch(name) else (unquote(name), "")
        return unquote(levels[number - 1]), "/".join(levels[number:])


def _overlap(one: str, other: str) -> bool:
    for pair in zip_longest(one.split("/"), other.split("/")):
        if "#" in pair:
            return True
        if None in pair or (pair[0] != pair[1] and "+" not in pair):
            return False
    return True
