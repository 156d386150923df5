"""What the journal records. An entry is a JSON array of these events.

Their tags and field names are stored, so they never change, and a new field needs a default. That
also holds for the fields of the scheduler's `Schedule`, `Request` and `Pick`.
"""

from typing import Any

import msgspec

from scheduler import Schedule
from service import limits
from service.store.sources import Claims, InferFields
from service.store.untimed import Backlog, Repeats


class Items(msgspec.Struct, omit_defaults=True):
    """One request's usable items, as columns, and notes about those that were rejected."""

    locations: list[str]
    values: list[float | dict[str, float | None] | None]
    times: list[float | None]
    retry_key: str | None = None
    """A second request with the same key is a retry, and is not applied."""
    rejected: int = 0
    rejections: list[tuple[str | None, str]] = []
    """The location and the reason, for the first few rejections."""
    unusable: list[str] = []
    """The locations that sent a rejected item."""

    def reject(self, location: str | None, reason: str) -> None:
        """Counts a rejected item, and notes its location and the reason."""
        self.rejected += 1
        self.remark(location, reason)
        if location is not None:
            self.unusable.append(location)

    def remark(self, location: str | None, reason: str) -> None:
        """Notes why something was left out, for `GET /networks/NAME` to show."""
        if len(self.rejections) < limits.REJECTIONS_KEPT:
            self.rejections.append((location and location[: limits.NAME_CHARACTERS], reason))


class Observations(Items, tag="readings"):
    """What gateways reported."""


class Corrections(Items, tag="corrections"):
    """Readings that replace any with the same location and time."""


class HandOut(msgspec.Struct, tag="hand-out"):
    """A list that a gateway was given, or a wake-up."""

    schedule: Schedule


class Configure(msgspec.Struct, tag="configure"):
    """Changes of the network's settings."""

    changes: dict[str, Any]


class PutLocations(msgspec.Struct, tag="put-locations"):
    """Locations added or updated."""

    locations: list[dict[str, Any]]


class LimitHistory(msgspec.Struct, tag="limit-history"):
    """Sets how many readings the network keeps. As an event, it makes all workers trim alike."""

    readings: int


class Erasure(msgspec.Struct):
    """An event that removes data. A full Redis accepts it, and a checkpoint frees the room."""


class RemoveLocation(Erasure, tag="remove-location"):
    """Removes a location."""

    location: str


class RemoveReadings(Erasure, tag="remove-readings"):
    """Removes a location's readings of one quantity, both ends included."""

    location: str
    since: float
    until: float
    quantity: str | None


class RemoveQuantity(Erasure, tag="remove-quantity"):
    """Removes a quantity."""

    quantity: str


class TrimHistory(Erasure, tag="trim-history"):
    """Drops the oldest readings, because all the networks together keep too many."""

    keep: int


class Blank(Erasure, tag="blank"):
    """Does nothing. It follows a removal, so that the removed name leaves Redis entirely.

    Trimming always keeps the journal's last entry, which would otherwise be the removal itself.
    """


Event = (
    Observations
    | Corrections
    | HandOut
    | Configure
    | PutLocations
    | LimitHistory
    | RemoveLocation
    | RemoveReadings
    | RemoveQuantity
    | TrimHistory
    | Blank
    | Claims
    | InferFields
    | Repeats
    | Backlog
)

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(list[Event]).decode
