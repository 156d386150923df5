"""What a network remembers of how wire formats name its locations and fields."""

from typing import Any, Self

import msgspec

from scheduler import Network

SETTINGS = ("location_key",)
"""Network settings that only the wire formats read."""


class InferFields(msgspec.Struct, tag="infer-fields"):
    """The field that a wire format read for each location, while the network had chosen none."""

    fields: dict[str, str]


class Sources:
    """Part of the fold."""

    def __init__(self) -> None:
        self.settings: dict[str, Any] = dict.fromkeys(SETTINGS)
        self.inferred_fields: dict[str, str] = {}

    def configure(self, changes: dict[str, Any]) -> None:
        """Sees every change of the network's settings, once the scheduler has taken its share."""
        self.settings |= {name: changes[name] for name in SETTINGS if name in changes}
        if not changes.keys().isdisjoint(["value_field", *SETTINGS]):
            self.inferred_fields = {}

    def apply(self, event: InferFields, network: Network) -> None:
        """Folds the event in."""
        for location, field in event.fields.items():
            if location in network:
                self.inferred_fields.setdefault(location, field)

    def forget(self, location: str) -> None:
        """For a location that was removed."""
        self.inferred_fields.pop(location, None)

    def state(self) -> dict[str, Any]:
        """A copy, as plain data. These names are stored."""
        return {"settings": self.settings.copy(), "inferred_fields": self.inferred_fields.copy()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of `state`."""
        sources = cls()
        sources.settings |= state["settings"]
        sources.inferred_fields = state["inferred_fields"]
        return sources
