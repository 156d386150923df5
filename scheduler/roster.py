"""Which locations a network has, their settings, and which gateway reaches them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from scheduler.columns import Array, Columns, Mask, column

LOCATION_DEFAULTS: dict[str, Any] = {
    "lat": None,
    "lon": None,
    "gateways": (),
    "enabled": True,
    "weight": 1.0,
    "min_interval_seconds": 0.0,
    "max_age_seconds": None,
}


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

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        self.gateways: dict[str, tuple[str, ...]] = {}
        self.next_id = 0
        self._reached_by: dict[str, list[int]] | None = None
        self._used: dict[str, bool] = {}

    def add(self, names: list[str]) -> None:
        """Registers new, distinct names."""
        first = self.size
        self.grow(first + len(names))
        self.id[first:] = np.arange(self.next_id, self.next_id + len(names))
        self.next_id += len(names)
        self.rows.update(zip(names, range(first, self.size), strict=True))
        self.names.extend(names)
        self._forget_derived()

    def update(self, name: str, settings: Mapping[str, Any]) -> None:
        """Changes the named settings of a location; None puts one back to its default."""
        for setting, given in settings.items():
            value = LOCATION_DEFAULTS[setting] if given is None else given
            if setting != "gateways":
                getattr(self, setting)[self.rows[name]] = value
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

    def reach(self, gateway: str) -> Mask:
        """The enabled locations that a gateway can poll. Shared between calls: do not change it."""
        if self._reached_by is None:
            self._reached_by = {}
            self._reached_by_all: Mask = self.enabled > 0
            for name, gateways in self.gateways.items():
                self._reached_by_all[self.rows[name]] = False
                if self.cells.enabled[self.rows[name]]:
                    for each in gateways:
                        self._reached_by.setdefault(each, []).append(self.rows[name])
        if gateway not in self._reached_by:
            return self._reached_by_all
        reach = self._reached_by_all.copy()
        reach[self._reached_by[gateway]] = True
        return reach

    def uses(self, setting: str) -> bool:
        """Whether any location sets this, so that planning can skip a pass when none does."""
        if setting not in self._used:
            values = getattr(self, setting)
            self._used[setting] = bool((values[values == values] != self._defaults[setting]).any())
        return self._used[setting]

    def state(self) -> dict[str, Any]:
        return super().state() | {"names": self.names.copy(), "gateways": self.gateways.copy()}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.names = list(state["names"])
        self.rows = {name: row for row, name in enumerate(self.names)}
        self.gateways = {name: tuple(reach) for name, reach in state["gateways"].items()}
        self._forget_derived()

    def _forget_derived(self) -> None:
        self._reached_by = None
        self._used.clear()
