"""MQTT messages that carry no time, and may be older than their arrival suggests.

A hub that restarts may publish a dead sensor's last values again. And readings that waited in the
broker, while the bridge was down, all arrive at once.
"""

from msgspec import Struct

from scheduler import Engine

_LOCATIONS_LISTED = 100


class Repeat(Struct, array_like=True):
    """A message that repeats a stale location's last values.

    `usual_gap` is the seconds between the location's readings, and `stale_after` the age in seconds
    at which it becomes stale.
    """

    location: str
    time: float
    usual_gap: float
    stale_after: float


class Repeats(Struct, tag="repeats"):
    """Asks whether each repeat is a new reading, or only a state that a hub had cached."""

    repeats: list[Repeat]


class Backlog(Struct, tag="backlog"):
    """Notes that readings waited in the broker. It is journalled before the readings themselves."""

    stamps: dict[str, tuple[int, float]]
    """By location: the number of readings that waited, and the time stamped on the last of them."""


class Waited(Struct):
    """How many of a location's readings were taken after `since`, but stored at about `until`."""

    readings: int
    since: float | None
    until: float


class Untimed(Struct):
    """Remembers repeats and backlogs of MQTT messages that had no time. Field names are stored."""

    repeated_at: dict[str, float] = {}
    """For each location, the time of the first repeat, which was treated as a cached state."""
    lost_times: dict[str, Waited] = {}
    """Each location's last backlog, oldest first."""

    def is_cached(self, repeat: Repeat) -> bool:
        """Whether a repeated message is only a hub's cached state, and not a new reading.

        The first repeat is assumed to be cached. If another follows more than half the usual gap
        later, but within `stale_after`, the sensor is really reporting again.
        """
        first = self.repeated_at.setdefault(repeat.location, repeat.time)
        if repeat.time - first > repeat.stale_after:
            first = self.repeated_at[repeat.location] = repeat.time
        return repeat.time - first <= repeat.usual_gap / 2

    def note(self, backlog: Backlog, network: Engine) -> None:
        """Records a backlog. A long one comes in several requests, and any may be sent twice."""
        newest = [network.newest_readings(backlog.stamps, it) for it in network.settings.quantities]
        for location, (count, until) in backlog.stamps.items():
            since = max((each[location].time for each in newest if location in each), default=None)
            earlier = self.lost_times.pop(location, None)
            if earlier and until <= earlier.until:  # the same request again
                count, since, until = earlier.readings, earlier.since, earlier.until
            elif earlier and (since is None or since <= earlier.until):  # its next part
                count, since = earlier.readings + count, earlier.since
            self.lost_times[location] = Waited(count, since, until)
            if len(self.lost_times) > _LOCATIONS_LISTED:
                del self.lost_times[next(iter(self.lost_times))]

    def forget(self, location: str) -> None:
        """Drops what is known about a location that was removed."""
        self.repeated_at.pop(location, None)
        self.lost_times.pop(location, None)
