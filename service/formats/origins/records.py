"""The stored records of origins. Their field names, and the order of `Claim`'s, must not change."""

from msgspec import Struct

from service.formats.fields import Origin
from service.formats.messages import Tags, WantedQuantity

Sample = tuple[float | None, float]
"""A reading as (time, value). The time is None if the sender gave none."""

TAGS_KEPT = 32
"""The most tags, sensor ids or field names that are stored in any one list."""


class Claim(Struct, array_like=True):
    """A request to accept an origin as the source of one quantity at one location."""

    quantity: WantedQuantity
    location: str
    origin: Origin
    samples: list[Sample]
    """The first and the last reading from this origin in the request."""
    rivals: list[str]
    """If the request offered several fields for this location and quantity, all their names."""
    apart: list[str]
    """If another origin sent a different value for the same time, the tags in which they differ."""


class KnownOrigin(Struct, omit_defaults=True):
    """Where a location's readings of one quantity have come from so far."""

    origin: Origin
    sample: Sample | None = None
    """The last reading in the most recently admitted claim."""
    earlier_tags: list[Tags] = []
    """The tags of the origins that the location had before this one, oldest first."""
    alternates: bool = False
    """Whether an earlier set of tags has come back, which suggests two sensors taking turns."""
    apart: list[str] = []
    """Tags known to distinguish two sensors here. A reading that changes one is refused."""
    changed_ids: list[str] = []
    """The names of sensor ids that have changed value. Only each one's first change is reported."""

    def matches(self, origin: Origin) -> bool:
        """Whether `origin` is this origin, allowing for sensor ids that are absent or ignored."""
        ids = self.origin.sensor_ids
        return origin == self.origin or (
            origin._replace(sensor_ids=ids) == self.origin
            and all(each in ids or each[0] in self.changed_ids for each in origin.sensor_ids)
        )


def differing_tags(one: Tags, other: Tags) -> list[str]:
    """The names of the tags whose values differ, or that are in only one of the two sets."""
    return sorted({name for name, value in set(one) ^ set(other) if value is not None})
