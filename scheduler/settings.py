"""What can be set on a network, a quantity and a location, and the bounds of each.

The service's request bodies and its API reference are derived from these models.
"""

from collections.abc import Mapping
from datetime import timedelta
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from scheduler.errors import LimitError
from scheduler.screening import Kind
from scheduler.times import seconds_in, to_seconds

MAX_LOCATIONS = 250_000
MAX_QUANTITIES = 32
MAX_PAIRS = 1_000_000
"""The limit on locations × quantities, since memory grows with that product."""
MAX_GATEWAYS = 1_000
NAME_CHARACTERS = 200


def _in_order(ends: tuple[float | None, float | None]) -> tuple[float | None, float | None]:
    low, high = ends
    if low is not None and high is not None and low > high:
        raise ValueError("must be [lowest, highest], in that order")
    return ends


Name = Annotated[str, Field(min_length=1, max_length=NAME_CHARACTERS)]
Gateway = Annotated[str, Field(max_length=NAME_CHARACTERS)]
Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Seconds = Annotated[Number, Field(ge=0, le=1e10)]
Weight = Annotated[Number, Field(ge=0, le=1e6)]
Risk = Annotated[Number, Field(ge=-1e6, le=1e6)]
Range = Annotated[tuple[Number | None, Number | None], AfterValidator(_in_order)]
Codes = Annotated[tuple[Number, ...], Field(max_length=100)]
Deadband = Annotated[Number, Field(ge=0)]
Period = Annotated[Seconds, Field(gt=0)]
Chance = Annotated[Number, Field(gt=0, le=1)]
_BY_QUANTITY = Field(max_length=MAX_QUANTITIES)
Thresholds = Number | Annotated[dict[Name, Number | None], _BY_QUANTITY]
Deadbands = Deadband | Annotated[dict[Name, Deadband | None], _BY_QUANTITY]
Periods = Period | Annotated[dict[Name, Period | None], _BY_QUANTITY]


class _Declared(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)


class QuantitySettings(_Declared):
    """A quantity's settings."""

    weight: Weight = 1.0
    """How much the quantity's error counts in choosing polls. At 0 it never causes a poll."""
    unit: Name | None = None
    """A label for pages and files."""
    field: Name | None = None
    """The field that holds the quantity in a wire format, if that differs from its name."""
    kind: Kind | None = None
    """An angle in degrees, a meter's total, or a level. If unset, it is detected from readings."""
    risk: Risk = 0.0
    """A value above 0 favours polling locations with high readings; below 0, with low readings."""
    valid_range: Range | None = None
    """The lowest and highest usable reading; any other counts as no answer."""
    missing_values: Codes = ()
    """Codes, such as -999, that mean no answer."""
    above: Number | None = None
    """A threshold. Estimates give the chance of exceeding it, and polls favour locations near it.
    """
    below: Number | None = None
    """A threshold like `above`, for the chance of being below it."""
    warn_within_seconds: Seconds | None = None
    """Warn of a threshold that may be crossed within this time, and ask such locations sooner."""
    warn_chance: Chance = 0.3
    """A warning begins at this chance of a crossing, and ends under half of it."""
    deadband: Deadband | None = None
    """The change at which a device sends a report. Unset, it is recognised; 0 turns that off."""
    heartbeat_seconds: Period | None = None
    """The longest that a device with a `deadband` stays silent. Unset, it is recognised."""


OF_FIRST_QUANTITY = {
    "unit": "unit",
    "kind": "kind",
    "risk": "risk",
    "valid_range": "valid_range",
    "missing_values": "missing_values",
    "above": "above",
    "below": "below",
    "warn_within_seconds": "warn_within_seconds",
    "warn_chance": "warn_chance",
    "deadband": "deadband",
    "heartbeat_seconds": "heartbeat_seconds",
    "value_field": "field",
}
"""Maps each network setting that is an alias for a setting of the first quantity to that setting.
"""


class Settings(_Declared):
    """A network's settings. Where one is None, it is learned or does not apply."""

    k: Annotated[int, Field(strict=True, ge=1, le=MAX_LOCATIONS)] = 1
    """How many locations a schedule names."""
    policy: str = "evar-raptor"
    """The name of the policy that chooses the locations to poll."""
    accuracy: Annotated[Number, Field(gt=0, le=1)] = 0.5
    """The error bound that ends the warm-up. A smaller value makes the warm-up longer."""
    step_seconds: Period | None = None
    """How long a round of polling lasts. Unset, it is learned for each gateway."""
    answer_within_seconds: Seconds | None = None
    """How long an answer is awaited. Unset, it is learned."""
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)] = 0
    """Seeds the random policy."""
    unit: Name | None = None
    """The first quantity's `unit`."""
    kind: Kind | None = None
    """The first quantity's `kind`."""
    risk: Risk = 0.0
    """The first quantity's `risk`."""
    valid_range: Range | None = None
    """The first quantity's `valid_range`."""
    missing_values: Codes = ()
    """The first quantity's `missing_values`."""
    above: Number | None = None
    """The first quantity's `above`."""
    below: Number | None = None
    """The first quantity's `below`."""
    warn_within_seconds: Seconds | None = None
    """The first quantity's `warn_within_seconds`."""
    warn_chance: Chance = 0.3
    """The first quantity's `warn_chance`."""
    deadband: Deadband | None = None
    """The first quantity's `deadband`."""
    heartbeat_seconds: Period | None = None
    """The first quantity's `heartbeat_seconds`."""
    value_field: Name | None = None
    """The first quantity's `field`."""
    quantities: dict[Name, QuantitySettings] = {}
    """Each quantity's settings, by name. Quantities left out of a change keep their settings."""


class LocationSettings(_Declared):
    """A location's settings."""

    lat: Number | None = None
    """Degrees north, or y on a floor plan."""
    lon: Number | None = None
    """Degrees east, or x on a floor plan."""
    gateways: Annotated[tuple[Gateway, ...], Field(max_length=100)] = ()
    """The gateways that can poll the location. If unset, every gateway can."""
    enabled: Annotated[bool, Field(strict=True)] = True
    """A disabled location is never handed out."""
    weight: Weight = 1.0
    """How much the location matters. This multiplies the predicted gain of polling it."""
    min_interval_seconds: Seconds = 0.0
    """The location is never handed out sooner than this after its last hand-out or reading."""
    max_age_seconds: Seconds | None = None
    """The location is polled ahead of the others once its last reading is this old."""
    above: Thresholds | None = None
    """Overrides the quantity's `above`: a number for the first quantity, or numbers by name."""
    below: Thresholds | None = None
    """Overrides the quantity's `below`, in the same forms as `above`."""
    deadband: Deadbands | None = None
    """Overrides the quantity's `deadband`, in the same forms as `above`."""
    heartbeat_seconds: Periods | None = None
    """Overrides the quantity's `heartbeat_seconds`, in the same forms as `above`."""
    watches: Annotated[bool, Field(strict=True)] = False
    """The node goes on measuring while it sleeps, so its wake-ups come with bands to watch."""
    serviced_at: Number | None = None
    """When the sensor was last checked, moved or recalibrated. No earlier shift is listed."""


def check_size(locations: int, quantities: int) -> None:
    """Raises unless a network may have this many of each."""
    if locations > MAX_LOCATIONS:
        raise LimitError(
            f"a network holds at most {MAX_LOCATIONS:,} locations; split it into several"
        )
    if quantities > MAX_QUANTITIES:
        raise LimitError(f"a network holds at most {MAX_QUANTITIES} quantities; remove some")
    if locations * quantities > MAX_PAIRS:
        raise LimitError(
            f"a network's locations times its quantities may be at most {MAX_PAIRS:,}; "
            "split it into several"
        )


Model = TypeVar("Model", bound=BaseModel)


def changed(settings: Model, changes: Mapping[str, Any]) -> Model:
    """A copy with `changes`, in which None puts a setting back to its default.

    >>> changed(Settings(k=3, seed=7), {"k": None}) == Settings(seed=7)
    True
    """
    model = type(settings)
    if unknown := changes.keys() - model.model_fields.keys():
        raise ValueError(f"unknown settings {sorted(unknown)}; choose from {[*model.model_fields]}")
    merged = vars(settings) | {name: _plain(name, value) for name, value in changes.items()}
    try:
        return model.model_validate({name: it for name, it in merged.items() if it is not None})
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise ValueError(f"{fault['loc'][0]}: {reason}") from None


def _plain(name: str, value: Any) -> Any:
    if name.endswith("_seconds") and isinstance(value, timedelta | np.timedelta64):
        return seconds_in(value)
    if name.endswith("_at") and value is not None:
        return to_seconds(value, name)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
