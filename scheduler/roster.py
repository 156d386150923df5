"""Which locations a network has, their settings, and which gateway reaches them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from scheduler.columns import Array, Columns, Mask, Rows, column
from scheduler.settings import MAX_WEIGHT

LOCATION_DEFAULTS: dict[str, Any] = {
    "lat": None,
    "lon": None,
    "gateways": (),
    "enabled": True,
    "weight": 1.0,
    "min_interval_seconds": 0.0,
    "max_age_seconds": None,
}


class Reach(NamedTuple):
    """The enabled locations that a gateway can poll. The mask may be shared: do not change it."""

    mask: Mask
    size: int


def check_location_settings(settings: Mapping[str, Any]) -> None:
    """Raises ValueError unless `Roster.update` can take these."""
    if unknown := settings.keys() - LOCATION_DEFAULTS.keys():
        raise ValueError(f"unknown settings {sorted(unknown)}; choose from {[*LOCATION_DEFAULTS]}")
    for name, value in settings.items():
        if value is None:
            continue
        if name == "gateways":
            if isinstance(value, str) or not all(isinstance(each, str) for each in value):
                raise ValueError('gateways must be a list of names, such as ["north"]')
        elif not math.isfinite(value):
            raise ValueError(f"{name} must be finite; None puts it back to its default")
        elif name == "weight" and not 0 <= value <= MAX_WEIGHT:
            raise ValueError(f"weight must lie between 0 and {MAX_WEIGHT:g}")
        elif name.endswith("_seconds") and value < 0:
            raise ValueError(f"{name} must not be negative")


class Roster(Columns):
    """Rows are in order of registration. A location's `id` outlives changes of row."""

    id: Array = column()
    lat: Array = column(math.nan)
    lon: Array = column(math.nan)
    enabled: Array = column(1.0)
    weight: Array = column(1.0)
    min_interval_seconds: Array = column()
    max_age_seconds: Array = column(math.nan)

    shared = ("next_id",)
    without_cells = ("lon", "enabled", "weight", "max_age_seconds")

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        self.gateways: dict[str, tuple[str, ...]] = {}
        self.next_id = 0
        self._reaches: tuple[Reach, dict[str, Rows]] | None = None
        self._used: dict[str, bool] = {}

    def add(self, names: list[str]) -> None:
        """Registers new, distinct names."""
        first = self.size
        self.grow(first + len(names))
        ids = self.cells.id
        for row, name in enumerate(names, first):
            self.rows[name] = row
            ids[row] = self.next_id + row - first
        self.next_id += len(names)
        self.names.extend(names)
        self._forget_derived()

    def update(self, name: str, settings: Mapping[str, Any]) -> None:
        """Changes the named settings of a location; None puts one back to its default."""
        for setting, given in settings.items():
            value = LOCATION_DEFAULTS[setting] if given is None else given
            if setting != "gateways":
                getattr(self, setting)[self.rows[name]] = math.nan if value is None else value
            elif value:
                self.gateways[name] = tuple(value)
            else:
                self.gateways.pop(name, None)
        self._forget_derived()

    def remove(self, row: int) -> None:
        super().remove(row)
        name = self.names.pop(row)
        del self.rows[name]
        self.gateways.pop(name, None)
        self.rows.update(zip(self.names[row:], range(row, self.size), strict=True))
        self._forget_derived()

    def reach(self, gateway: str) -> Reach:
        """The enabled locations that a gateway can poll."""
        common, own = self._reaches = self._reaches or self._find_reaches()
        if gateway not in own:
            return common
        mask = common.mask.copy()
        mask[own[gateway]] = True
        return Reach(mask, common.size + len(own[gateway]))

    def uses(self, setting: str) -> bool:
        """Whether any location sets this, so that planning can skip a pass when none does."""
        if setting not in self._used:
            values = getattr(self, setting)
            self._used[setting] = bool(
                (values[values == values] != LOCATION_DEFAULTS[setting]).any()
            )
        return self._used[setting]

    def state(self) -> dict[str, Any]:
        return super().state() | {"names": self.names.copy(), "gateways": self.gateways.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.names = list(state["names"])
        self.rows = {name: row for row, name in enumerate(self.names)}
        self.gateways = {name: tuple(reach) for name, reach in state["gateways"].items()}
        self._forget_derived()

    def _find_reaches(self) -> tuple[Reach, dict[str, Rows]]:
        """What every gateway reaches, and the rows that only some do, by gateway."""
        common = self.enabled > 0
        own: dict[str, list[int]] = {}
        for name, gateways in self.gateways.items():
            if common[row := self.rows[name]]:
                common[row] = False
                for each in set(gateways):
                    own.setdefault(each, []).append(row)
        arrays = {gateway: np.array(rows) for gateway, rows in own.items()}
        return Reach(common, int(np.count_nonzero(common))), arrays

    def _forget_derived(self) -> None:
        self._reaches = None
        self._used.clear()
