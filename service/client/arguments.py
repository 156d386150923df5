"""Turns a caller's arguments into plain values that JSON or a query can hold.

Types from numpy and pandas are recognised by name, so that a gateway need not import either.
"""

import math
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from numbers import Real
from typing import Any


def plain(value: Any) -> Any:
    """Convert a value to built-in types. Times and durations become seconds, and `pandas.NA` None.

    >>> plain({"k": 2, "step_seconds": timedelta(minutes=5)})
    {'k': 2, 'step_seconds': 300.0}
    """
    if type(value) is float or type(value) is str:
        return value
    match value, type(value).__name__:
        case _, "NAType":
            return None
        case _, "float64" | "longdouble":
            return float(value)
        case _, "timedelta64":
            return plain(value.astype("timedelta64[us]").item())
        case timedelta(), _:
            return value.total_seconds()
        case _, "NaTType":
            return None
        case (datetime(), _) | (_, "datetime64"):
            return plain_time(value) if value == value else None  # NaT is not equal to itself
        case Mapping(), _:
            return {plain(name): plain(each) for name, each in value.items()}
        case list() | tuple(), _:
            return [plain(each) for each in value]
    return plain(value.tolist()) if hasattr(value, "tolist") else value


def plain_time(time: Any) -> float | str | None:
    """Convert a time to Unix seconds. Text is passed on unchanged, for the service to parse."""
    if (type(time) is float or isinstance(time, Real)) and math.isfinite(time):
        return float(time)
    if type(time).__name__ == "datetime64" and time == time:  # NaT is not equal to itself
        time = time.astype("datetime64[us]").item().replace(tzinfo=UTC)
    if isinstance(time, datetime) and time.tzinfo is not None:
        return time.timestamp()
    if time is None or isinstance(time, str):
        return time
    raise ValueError(
        f"the time {time!r} cannot be used; give a datetime with a time zone, or Unix seconds"
    )


def plain_query(query: Mapping[str, Any]) -> dict[str, Any]:
    """A request's query parameters. Those that are None are left out."""
    return {
        name: plain_time(value) if name in ("at", "since", "until") else plain(value)
        for name, value in query.items()
        if value is not None
    }


def as_list(items: Any) -> list[Any]:
    """Make a list. A DataFrame gives one dict per row, and a single item is wrapped in a list.

    >>> as_list("dock"), as_list({"location": "dock"}), as_list(range(2))
    (['dock'], [{'location': 'dock'}], [0, 1])
    """
    if type(items).__name__.endswith("DataFrame"):
        items = items.to_dict("records")
    is_lone = isinstance(items, str | Mapping) or not isinstance(items, Iterable)
    return [items] if is_lone else list(items)


def chosen_names(locations: Iterable[str] | None, argument: str) -> list[str] | None:
    """The locations that a query is limited to, or None for all of them."""
    if locations is None:
        return None
    # A query cannot hold an empty list, so the service would answer for every location.
    if not (names := as_list(locations)):
        raise ValueError(f"{argument} is empty; name a location, or leave it out to mean all")
    return names


def reading_items(locations: Any, values: Any, times: Any) -> list[dict[str, Any]]:
    """Build the body for /observations. A value that is a dict or a row is sent as `values`."""
    locations, values = as_list(locations), as_list(values)
    times = [None] * len(locations) if times is None else as_list(times)
    if not len(locations) == len(values) == len(times):
        raise ValueError("locations, values and times must be lists of the same length")
    return [
        {"location": plain(location), "values": plain(dict(value)), "time": plain_time(time)}
        if hasattr(value, "keys")
        else {"location": plain(location), "value": plain(value), "time": plain_time(time)}
        for location, value, time in zip(locations, values, times, strict=True)
    ]
