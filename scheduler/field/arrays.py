"""Array types and small helpers."""

from dataclasses import field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Index = NDArray[np.int64]
Mask = NDArray[np.bool_]


def zeros(*shape: int, dtype: type = np.float64, stored: type | None = None) -> Any:
    """A dataclass field that starts as an array of zeros, and may be `stored` in a smaller type."""
    return field(default_factory=lambda: np.zeros(shape, dtype), metadata={"stored": stored})


def symmetric(*shape: int) -> Any:
    """A dataclass field that is a symmetric matrix once reshaped. Only half of it is stored."""
    return field(default_factory=lambda: np.zeros(shape), metadata={"symmetric": True})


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
    positive = values[values > 0]
    positive.sort()
    return float(positive[(len(positive) - 1) // 2]) if len(positive) else 0.0
