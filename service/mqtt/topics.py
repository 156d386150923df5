"""The topics that the bridge reads, and those that it writes."""

import re
from itertools import combinations, zip_longest
from urllib.parse import quote, unquote

from paho.mqtt.client import topic_matches_sub

DISCOVERY_PREFIX = "homeassistant"

# Matches the topics that bridges publish, which must not be mistaken for readings.
_OUTPUT = re.compile(
    rf"raptor/[^/]+/(status|(poll|estimate|wake)/[^/]+)|{DISCOVERY_PREFIX}/[^/]+/raptor/.*"
)
_NOT_A_STATE = re.compile(r"bridge/.*|.*/(availability|action|[gs]et(/.*)?)")
"""Zigbee2MQTT's topics that hold no readings: its own status, and commands to devices."""
_FILTER = re.compile(r"((\+|[^+#/\0]*)/)*([+#]|[^+#/\0]*)")


def output(network: str, kind: str, location: str | None = None) -> str:
    """A topic that the bridge publishes. Each name is escaped so that it stays one level.

    >>> output("orchard", "poll", "row 1/#2")
    'raptor/orchard/poll/row 1%2F%232'
    """
    levels = [network, kind] if location is None else [network, kind, location]
    return "/".join(["raptor", *map(_level, levels)])


def _level(name: str) -> str:
    return "".join(quote(c, safe="") if c in "%/+#" or not c.isprintable() else c for c in name)


class Subscriptions:
    """The topic filters that the bridge reads, and how to find the location in a topic.

    `location_level` counts from 1, and defaults to the filter's first wildcard. With `to_end`,
    the location's name is that level and all the levels after it.
    """

    def __init__(
        self, filters: list[str], location_level: int | None = None, to_end: bool = False
    ) -> None:
        self.filters = list(dict.fromkeys(filters))
        for each in self.filters:
            if not (each and _FILTER.fullmatch(each)):
                raise ValueError(
                    f"{each!r} is not a topic filter; + must fill a level, and # the last level"
                )
        for one, other in combinations(self.filters, 2):
            if _overlap(one, other):
                raise ValueError(f"{one!r} and {other!r} overlap, so a message could come twice")
        self._location_level, self._to_end = location_level, to_end

    def parts(self, topic: str) -> tuple[str | None, str] | None:
        """The topic's location and the levels after it, or None if the topic is to be ignored.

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
