"""Converts list-like arguments, such as arrays and pandas columns, to plain lists."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def as_list(given: Any, argument: str, of: str = "names") -> list[Any]:
    """Converts `given` to a list of plain Python values.

    A DataFrame becomes one dict per row, with None for a missing value. `argument` and `of` are
    only for the error message: "ARGUMENT must be a list of OF".
    """
    if type(given) is list:
        return given
    if hasattr(given, "columns") and hasattr(given, "notna"):
        return list(given.astype(object).where(given.notna(), None).to_dict("records"))
    if isinstance(given, str) or not np.iterable(given):
        raise ValueError(f"{argument} must be a list of {of}, such as [{given!r}]")
    return list(given.tolist() if hasattr(given, "tolist") else given)


def as_names(given: Iterable[Any], argument: str) -> list[str]:
    """Like `as_list`, but also checks that every element is a string, as a location's name is."""
    names = as_list(given, argument)
    if set(map(type, names)) <= {str}:
        return names
    if odd := [name for name in names if not isinstance(name, str)]:
        raise ValueError(f"{argument}: a location's name must be text, not {odd[0]!r}")
    return list(map(str, names))  # numpy's own text type could not be stored
