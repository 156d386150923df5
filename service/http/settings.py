"""The request bodies that change settings, derived from the scheduler's settings models."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, create_model

from scheduler import MAX_QUANTITIES, POLICIES, LocationSettings, QuantitySettings, Settings
from service.http.parameters import BodyTime, LocationName, Name
from service.http.validation import StrictModel


def _changes_to(settings: type[BaseModel], name: str, **others: Any) -> Any:
    """Copy a model with every field made optional. `others` adds or replaces fields."""
    fields = {}
    for setting, declared in settings.model_fields.items():
        kind: Any = Annotated[declared.annotation, *declared.metadata, None]
        default = f" Default: {declared.default}." if declared.default not in (None, (), {}) else ""
        fields[setting] = _optional(kind, f"{declared.description}{default}")
    about = "A setting that is left out stays as it is. Null puts it back to its default."
    return create_model(name, __base__=StrictModel, __doc__=about, **fields | others)


def _optional(kind: Any, description: str) -> Any:
    return kind | None, Field(None, description=description)


LocationChanges = _changes_to(
    LocationSettings,
    "LocationChanges",
    location=(LocationName, ...),
    serviced_at=_optional(
        BodyTime,
        "When the sensor was last checked, moved or recalibrated, as RFC 3339 with an offset or "
        "as Unix seconds. No earlier shift is listed.",
    ),
)
QuantityChanges = _changes_to(
    QuantitySettings,
    "QuantityChanges",
    rename=_optional(Name, "A new name for the quantity. Its history is kept."),
)
NetworkChanges = _changes_to(
    Settings,
    "NetworkChanges",
    policy=_optional(Literal[tuple(POLICIES)], "How locations are chosen. Default: evar-raptor."),
    quantities=_optional(
        Annotated[dict[Name, QuantityChanges | None], Field(max_length=MAX_QUANTITIES)],  # type: ignore[valid-type]
        "Each quantity's settings, by name. New quantities are added after the existing ones.",
    ),
    location_key=_optional(
        Name,
        "For line protocol, SenML, LoRaWAN and MQTT: the tag or id whose value names the location. "
        "To combine several, separate them with commas, as in `site,depth`.",
    ),
    ignore_tags=_optional(
        Annotated[list[Name], Field(max_length=100)],
        "For line protocol, SenML, LoRaWAN and MQTT: tags to ignore when checking that a "
        "location's readings all come from one sensor and are in one unit.",
    ),
)
