"""The flat form in which the model's parts are stored: numeric arrays by name."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from math import isqrt, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

State = dict[str, NDArray[Any]]


def pack(parts: list[Any]) -> State:
    """Like dataclasses as two arrays a field, however many they are: values and layout."""
    values: dict[str, list[NDArray[Any]]] = {}
    layouts: dict[str, list[tuple[int, ...]]] = {}
    for part in parts:
        for key, owner, name, notes in _leaves(part):
            array = np.asarray(getattr(owner, name), notes.get("stored"))
            flat = array.ravel()[_half(array.size)] if "symmetric" in notes else array.ravel()
            values.setdefault(key, []).append(flat)
            layouts.setdefault(f"{key}.layout", []).append((flat.size, *array.shape))
    return {key: np.concatenate(flats) for key, flats in values.items()} | {
        key: np.array(rows, np.int32) for key, rows in layouts.items()
    }


def unpack(state: State, parts: list[Any]) -> None:
    """Fill new `parts` from what `pack` made."""
    starts: dict[str, int] = {}
    for number, part in enumerate(parts):
        for key, owner, name, notes in _leaves(part):
            size, *shape = state[f"{key}.layout"][number].tolist()
            start = starts.get(key, 0)
            starts[key] = start + size
            flat = state[key][start : start + size]
            if "symmetric" in notes:
                side = isqrt(prod(shape))
                half, whole = _half(side**2).reshape(side, side), np.empty((side, side))
                whole[half] = whole.T[half] = flat
                flat = whole
            value = flat.reshape(shape).astype(getattr(owner, name).dtype) if shape else flat.item()
            setattr(owner, name, value)


def _leaves(part: Any, prefix: str = "") -> Iterator[tuple[str, Any, str, Mapping[str, Any]]]:
    """(key, owner, attribute, notes) of every array and number in a tree of dataclasses."""
    for each in fields(part):
        if is_dataclass(child := getattr(part, each.name)):
            yield from _leaves(child, f"{prefix}{each.name}.")
        else:
            yield prefix + each.name, part, each.name, each.metadata


def _half(size: int) -> NDArray[np.bool_]:
    return np.tri(isqrt(size), dtype=bool).ravel()
