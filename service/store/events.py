"""What the journal records. An entry is a JSON array of these events."""

from typing import Any

import msgspec

from scheduler import Schedule
from service import limits


class Readings(msgspec.Struct, tag="readings", omit_defaults=True):
    """One request's usable readings, as columns, and what it is worth keeping of the rest."""

    locations: list[str]
    values: list[float | None]
    times: list[float | None]
    retry_key: str | None = None
    rejected: int = 0
    rejections: list[tuple[str | None, str]] = []
    unusable: list[str] = []

    def reject(self, location: str | None, reason: str) -> None:
        """Notes a rejected item, and that its location did answer."""
        self.rejected += 1
        if len(self.rejections) < limits.REJECTIONS_KEPT:
            self.rejections.append((location and location[: limits.NAME_CHARACTERS], reason))
        if location is not None:
            self.unusable.append(location)


class HandOut(msgspec.Struct, tag="hand-out"):
    """A list that a gateway was given."""

    schedule: Schedule


class Configure(msgspec.Struct, tag="configure"):
    """Changes of the network's settings."""

    changes: dict[str, Any]


class PutLocations(msgspec.Struct, tag="put-locations"):
    """Locations added or updated."""

    locations: list[dict[str, Any]]


class RemoveLocation(msgspec.Struct, tag="remove-location"):
    """A location forgotten."""

    location: str


class InferFields(msgspec.Struct, tag="infer-fields"):
    """The field that a wire format read for each location, while the network had chosen none."""

    fields: dict[str, str]


Event = Readings | HandOut | Configure | PutLocations | RemoveLocation | InferFields

encode = msgspec.json.Encoder().encode
decode = msgspec.json.Decoder(list[Event]).decode
