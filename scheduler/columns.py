"""Per-location state as parallel arrays: one column a quantity, one row a location."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
    """Makes a column's array on first use, so that adding a row costs the same at any size."""

    def __init__(self, default: float) -> None:
        self.default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, table: "Columns | None", owner: type) -> Any:
        if table is None:
            return self
        values = table._block[table._names.index(self.name), : table.size]
        setattr(table, self.name, values)
        table._arrays_made.append(self.name)
        return values


def column(default: float = 0.0) -> Any:
    """Declares a column of a `Columns` subclass, and the value that a new row starts with."""
    return _Column(default)


class Columns:
    """A growable table whose columns are attributes.

    Scoring reads whole columns. A reading touches one row, through `cells`: views of the same
    memory that give plain floats, several times faster than numpy's own scalars.
    """

    shared: ClassVar[tuple[str, ...]] = ()
    """Attributes that belong to the whole table, and are saved with it."""

    cells: Any
    without_cells: ClassVar[tuple[str, ...]] = ()
    """Columns that are only used whole. A view costs more memory than twenty rows."""

    _names: ClassVar[tuple[str, ...]]
    _defaults: ClassVar[Array]
    _Cells: ClassVar[type]

    def __init_subclass__(cls) -> None:
        columns = {name: each for name, each in vars(cls).items() if isinstance(each, _Column)}
        cls._names = tuple(columns)
        cls._defaults = np.array([each.default for each in columns.values()]).reshape(-1, 1)
        cls._Cells = type("Cells", (), {"__slots__": cls._names})

    def __init__(self, size: int = 0) -> None:
        self._arrays_made: list[str] = []
        self._adopt(self._defaults.repeat(size, axis=1), size)

    def grow(self, size: int) -> None:
        """Adds rows of defaults until there are `size`."""
        if size > self._block.shape[1]:
            roomier = self._defaults.repeat(max(size, self.size + self.size // 2), axis=1)
            roomier[:, : self.size] = self._block[:, : self.size]
            self._adopt(roomier, size)
        else:
            self._resize(size)

    def remove(self, row: int) -> None:
        """Deletes a row; those after it move up."""
        last = self.size - 1
        self._block[:, row:last] = self._block[:, row + 1 : self.size]
        self._block[:, last] = self._defaults[:, 0]
        self._resize(last)

    @contextmanager
    def cells_as_lists(self) -> Iterator[None]:
        """Lists are faster still, once every row is touched a few times. Leave the arrays alone."""
        lists = self._block[:, : self.size].tolist()
        views, self.cells = self.cells, self._cells_of(lists)
        try:
            yield
        finally:
            self._block[:, : self.size] = lists
            self.cells = views

    def release_arrays(self) -> None:
        """Drops the columns' array objects. Each is made again when it is next used."""
        while self._arrays_made:
            with suppress(AttributeError):  # two readers may both have made it
                delattr(self, self._arrays_made.pop())

    def state(self) -> dict[str, Any]:
        """A copy of every column and shared attribute."""
        columns = dict(zip(self._names, self._block[:, : self.size].copy(), strict=True))
        return columns | {name: getattr(self, name) for name in self.shared}

    def restore(self, state: dict[str, Any]) -> None:
        """Takes back what `state` gave. In a column, None stands for NaN."""
        block = np.array([state[name] for name in self._names], dtype=np.float64)
        self._adopt(block, block.shape[1])
        for name in self.shared:
            setattr(self, name, state[name])

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the views, which a copy must make of its own memory."""
        views = {"cells", *self._names}
        kept = {name: value for name, value in vars(self).items() if name not in views}
        return kept | {"_arrays_made": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._adopt(self._block, self.size)

    def _adopt(self, block: Array, size: int) -> None:
        self._block = np.ascontiguousarray(block)
        flat, room = self._block.reshape(-1).data, block.shape[1]
        self.cells = self._cells_of([flat[i * room : (i + 1) * room] for i in range(len(block))])
        self._resize(size)

    def _cells_of(self, columns: list[Any]) -> Any:
        cells = self._Cells()
        for name, values in zip(self._names, columns, strict=True):
            if name not in self.without_cells:
                setattr(cells, name, values)
        return cells

    def _resize(self, size: int) -> None:
        self.size = size
        self.release_arrays()
