"""MQTT messages with no time of their own that are, or may be, older than they seem."""

from msgspec import Struct

from scheduler import Engine

_LOCATIONS_LISTED = 100


class Repeat(Struct, array_like=True):
    """A message with a stale location's last values, and that location's pace in seconds."""

    location: str
    time: float
    usual_gap: float
    stale_after: float


class Repeats(Struct, tag="repeats"):
    """Each may be a reading, or a state that a hub had cached."""

    repeats: list[Repeat]


class Backlog(Struct, tag="backlog"):
    """Readings that waited in the broker. It is journalled before they are."""

    stamps: dict[str, tuple[int, float]]
    """By location: how many there are, and the time that the last was given."""


class Waited(Struct):
    """A location's readings that were taken between two times, and stored at the second."""

    readings: int
    since: float | None
    until: float


class Untimed(Struct):
    """Part of the fold. These names are stored."""

    repeated_at: dict[str, float] = {}
    """When each location's first withheld repeat came."""
    lost_times: dict[str, Waited] = {}
    """Each location's last backlog, oldest first."""

    def is_cached(self, repeat: Repeat) -> bool:
        """Only a sensor that is back repeats itself at about its usual pace."""
        first = self.repeated_at.setdefault(repeat.location, repeat.time)
        if repeat.time - first > repeat.stale_after:
            first = self.repeated_at[repeat.location] = repeat.time
        return repeat.time - first <= repeat.usual_gap / 2

    def note(self, backlog: Backlog, network: Engine) -> None:
        """A long backlog comes in several requests, any of which may be sent twice."""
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
        """For a location that was removed."""
        self.repeated_at.pop(location, None)
        self.lost_times.pop(location, None)
