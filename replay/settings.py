"""The network settings of a replay."""

import math
from dataclasses import fields, replace
from typing import Any

import msgspec
import numpy as np

from replay.errors import ReplayError
from replay.tables import Table
from replay.transport import Settings
from scheduler import Settings as NetworkSettings

# These three come from --k, --policy and the data.
SETTABLE = [
    each.name
    for each in fields(NetworkSettings)
    if each.name not in ("k", "policy", "step_seconds")
]


def checked(given: Settings) -> dict[str, Any]:
    """The settings, once it is certain that a network would take them."""
    for name, value in given.items():
        if name not in SETTABLE:
            raise ReplayError(f"a replay cannot set {name!r}; choose from {', '.join(SETTABLE)}")
        numbers = value if isinstance(value, list) else [value]
        if any(isinstance(each, float) and not math.isfinite(each) for each in numbers):
            raise ReplayError(f"{name} must be finite")
    try:
        msgspec.convert(given, NetworkSettings)
    except msgspec.ValidationError as error:
        raise ReplayError(f"a setting is not usable: {error}") from error
    return dict(given)


def usable_only(table: Table, given: Settings) -> Table:
    """Blank what `valid_range` and `missing_values` rule out, since it is no truth to score on."""
    settings = msgspec.convert(given, NetworkSettings)
    low, high = settings.bounds
    values = table.values
    unusable = (values < low) | (values > high) | np.isin(values, settings.missing_values)
    return replace(table, values=np.where(unusable, np.nan, values)) if unusable.any() else table
