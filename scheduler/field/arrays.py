"""Array types, and the flat form in which the model's parts are stored."""

from dataclasses import field, fields, is_dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Index = NDArray[np.int64]
Mask = NDArray[np.bool_]
State = dict[str, NDArray[Any]]


def zeros(*shape: int, dtype: type = np.float64) -> Any:
    """A dataclass field that starts as an array of zeros."""
    return field(default_factory=lambda: np.zeros(shape, dtype))


def grown(array: NDArray[Any], size: int, axes: tuple[int, ...] = (0,)) -> NDArray[Any]:
    """A copy of `array`, padded with zeros to `size` along `axes`."""
    shape = [size if axis in axes else length for axis, length in enumerate(array.shape)]
    padded = np.zeros(shape, array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded


def mean_by(groups: Index, values: Array, size: int) -> Array:
    """Each group's mean, or 0 for an empty group."""
    counts = np.bincount(groups, minlength=size)
    return np.asarray(np.bincount(groups, values, size) / np.maximum(counts, 1))


def typical(values: Array) -> float:
    """The lower median of the positive values, or 0: one wild value of two is not typical."""
    positive = np.sort(values[values > 0])
    return float(positive[(len(positive) - 1) // 2]) if len(positive) else 0.0


def _leaves(part: Any, prefix: str = "") -> list[tuple[str, Any, str]]:
    """(key, owner, attribute) of every array and number in a tree of dataclasses."""
    found = []
    for name in (each.name for each in fields(part)):
        if is_dataclass(child := getattr(part, name)):
            found += _leaves(child, f"{prefix}{name}.")
        else:
            found.append((prefix + name, part, name))
    return found


def pack(parts: list[Any]) -> State:
    """Like dataclasses as two arrays a field, however many they are: values and shapes."""
    columns: dict[str, list[NDArray[Any]]] = {}
    for part in parts:
        for key, owner, name in _leaves(part):
            columns.setdefault(key, []).append(np.asarray(getattr(owner, name)))
    state: State = {}
    for key, arrays in columns.items():
        state[key] = np.concatenate([array.ravel() for array in arrays])
        state[f"{key}.shape"] = np.array([(array.size, *array.shape) for array in arrays])
    return state


def unpack(state: State, parts: list[Any]) -> None:
    """Fill new `parts` from what `pack` made."""
    starts: dict[str, int] = {}
    for number, part in enumerate(parts):
        for key, owner, name in _leaves(part):
            size, *shape = state[f"{key}.shape"][number].tolist()
            start = starts.get(key, 0)
            starts[key] = start + size
            array = state[key][start : start + size].reshape(shape)
            setattr(owner, name, array.copy() if shape else array.item())
