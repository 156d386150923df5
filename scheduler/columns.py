"""Per-location state as parallel arrays: one column a quantity, one row a location."""

from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

NEVER = -1e18
"""A time before every other. Finite, so that differences of times stay finite."""

NO_ROWS: Rows = np.empty(0, np.intp)


class _Default(float):
    """Marks a class attribute as a column."""


def column(default: float = 0.0) -> Any:
    """Declares a column of a `Columns` subclass, and the value that a new row starts with."""
    return _Default(default)


class Columns:
    """A growable table whose columns are attributes.

    Scoring reads whole columns. A reading touches one row, through `cells`: views of the same
    memory that give plain floats, several times faster than numpy's own scalars.
    """

    shared: ClassVar[tuple[str, ...]] = ()
    """Attributes that belong to the whole table, and are saved with it."""

    _defaults: ClassVar[dict[str, float]]

    def __init_subclass__(cls) -> None:
        cls._defaults = {
            name: float(value) for name, value in vars(cls).items() if isinstance(value, _Default)
        }

    def __init__(self, size: int = 0) -> None:
        self.size = 0
        self._block = np.empty((len(self._defaults), 0))
        self.grow(size)

    def grow(self, size: int) -> None:
        """Adds rows of defaults until there are `size`."""
        if size > self._block.shape[1]:
            spare = np.empty((len(self._defaults), max(size, self.size + self.size // 2)))
            spare[:, : self.size] = self._block[:, : self.size]
            self._block = spare
        self._block[:, self.size : size] = np.array([*self._defaults.values()])[:, None]
        self._expose(size)

    def remove(self, row: int) -> None:
        """Deletes a row; those after it move up."""
        self._block[:, row : self.size - 1] = self._block[:, row + 1 : self.size]
        self._expose(self.size - 1)

    def state(self) -> dict[str, Any]:
        """A copy of every column and shared attribute."""
        columns = {name: getattr(self, name).copy() for name in self._defaults}
        return columns | {name: getattr(self, name) for name in self.shared}

    def restore(self, state: dict[str, Any]) -> None:
        """Takes back what `state` gave. In a column, None stands for NaN."""
        self._block = np.array([state[name] for name in self._defaults], dtype=np.float64)
        self._expose(self._block.shape[1])
        for name in self.shared:
            setattr(self, name, state[name])

    def _expose(self, size: int) -> None:
        self.size = size
        self.cells = SimpleNamespace()
        for name, values in zip(self._defaults, self._block[:, :size], strict=True):
            setattr(self, name, values)
            setattr(self.cells, name, values.data)
