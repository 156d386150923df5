"""Which locations a network has, their settings, and which gateway reaches them."""

import math
from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Columns, Mask, Rows, column
from scheduler.errors import UnknownNameError
from scheduler.settings import LocationSettings

DEFAULTS = LocationSettings()


class Reach(NamedTuple):
    """The enabled locations that a gateway can poll. The mask may be shared: do not change it."""

    mask: Mask
    size: int


class Locations(Columns):
    """The locations, in order of registration. A removal shifts rows, but never changes an `id`."""

    id: Array = column()
    lat: Array = column(math.nan)
    lon: Array = column(math.nan)
    enabled: Array = column(1.0)
    weight: Array = column(1.0)
    min_interval_seconds: Array = column()
    max_age_seconds: Array = column(math.nan)
    watches: Array = column()
    serviced_at: Array = column(math.nan)

    def __init__(self) -> None:
        super().__init__()
        self.names: list[str] = []
        self.rows: dict[str, int] = {}
        self.gateways: dict[str, tuple[str, ...]] = {}
        self.next_id = 0
        self._reaches: tuple[Reach, dict[str, Rows]] | None = None
        self._used: dict[str, bool] = {}

    def row_of(self, name: str) -> int:
        """The row of a location that must exist."""
        if name not in self.rows:
            raise UnknownNameError(f"this network has no location {name!r}")
        return self.rows[name]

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

    def update(self, name: str, setting: str, value: float | tuple[str, ...] | None) -> None:
        """Changes one setting of a location."""
        if not isinstance(value, tuple):
            getattr(self.cells, setting)[self.rows[name]] = math.nan if value is None else value
        elif value:
            self.gateways[name] = value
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
        """Whether any location has a non-default value of `setting`. If not, callers skip work."""
        if setting not in self._used:
            values = getattr(self, setting)
            self._used[setting] = bool(
                (values[~np.isnan(values)] != getattr(DEFAULTS, setting)).any()
            )
        return self._used[setting]

    def _find_reaches(self) -> tuple[Reach, dict[str, Rows]]:
        """The locations that every gateway reaches, and for each gateway the rows that list it."""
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
