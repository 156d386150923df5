"""Per-location state as parallel arrays, with one row for each location."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]

NEVER = -1e18
"""A time before every other. Finite, so that differences of times stay finite."""

NO_ROWS: Rows = np.empty(0, np.intp)


class _Column:
    """A descriptor that creates a column's numpy view on first use, to keep adding rows cheap."""

    def __init__(self, default: float) -> None:
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, table: "Columns | None", owner: type) -> Any:
        if table is None:
            return self
        values = table._block[table.column_names.index(self.name), : table.size]
        setattr(table, self.name, values)
        table._arrays_made.append(self.name)
        return values


def column(default: float = 0.0) -> Any:
    """Declares a column of a `Columns` subclass, and the value that a new row starts with."""
    return _Column(default)


class Columns:
    """A growable table whose columns are attributes.

    Use `table.name` for a whole column as a numpy array. Use `table.cells.name[row]` for a single
    value: it shares the same memory, and gives plain floats several times faster than numpy does.

    >>> class Counts(Columns):
    ...     polls = column(0.0)
    >>> counts = Counts(size=2)
    >>> counts.cells.polls[1] += 1
    >>> counts.polls.tolist()
    [0.0, 1.0]
    """

    cells: Any
    column_names: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[Array]
    _Cells: ClassVar[type]

    def __init_subclass__(cls) -> None:
        columns = {name: each for name, each in vars(cls).items() if isinstance(each, _Column)}
        cls.column_names = tuple(columns)
        cls._defaults = np.array([each.default for each in columns.values()]).reshape(-1, 1)
        cls._Cells = type("Cells", (), {"__slots__": cls.column_names})

    def __init__(self, size: int = 0) -> None:
        self._arrays_made: list[str] = []
        self._adopt(self._defaults.repeat(size, axis=1), size)

    def grow(self, size: int) -> None:
        """Adds rows of defaults until there are `size`."""
        if size > self._block.shape[1]:
            roomier = self._defaults.repeat(max(size, self.size + self.size // 2), axis=1)
            roomier[:, : self.size] = self._block[:, : self.size]
            self._adopt(roomier, size)
        elif size > self.size:
            self._resize(size)

    def reset(self, row: int) -> None:
        """Puts a row back to its defaults."""
        self._block[:, row] = self._defaults[:, 0]

    def remove(self, row: int) -> None:
        """Deletes a row; those after it move up."""
        self.reset(row)
        last = self.size - 1
        self._block[:, row:last] = self._block[:, row + 1 : self.size]
        self._block[:, last] = self._defaults[:, 0]
        self._resize(last)

    def fill(self, size: int, columns: Mapping[str, Any]) -> None:
        """Replaces all rows. A column left out gets its default, and None stands for NaN."""
        block = self._defaults.repeat(size, axis=1)
        for name, values in columns.items():
            if len(values) != size:
                raise ValueError(f"column {name} has {len(values)} rows, not {size}")
            block[self.column_names.index(name)] = np.asarray(values, np.float64)
        self._adopt(block, size)

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the views of `_block`, since a copy must have views of its own block."""
        views = {"cells", *self.column_names}
        kept = {name: value for name, value in vars(self).items() if name not in views}
        return kept | {"_arrays_made": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt(self._block, self.size)

    def _adopt(self, block: Array, size: int) -> None:
        self._block = np.ascontiguousarray(block)
        flat, room = self._block.reshape(-1).data, block.shape[1]
        self.cells = self._Cells()
        for index, name in enumerate(self.column_names):
            setattr(self.cells, name, flat[index * room : (index + 1) * room])
        self._resize(size)

    def _resize(self, size: int) -> None:
        self.size = size
        while self._arrays_made:
            delattr(self, self._arrays_made.pop())
