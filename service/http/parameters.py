"""Parameters that several routes share. Their docstrings appear in /docs."""

import re
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from service import limits
from service.http.validation import StrictModel
from service.values.names import location_name
from service.values.times import unix_seconds

CURSOR_SECONDS = r"-?[0-9]{1,12}(\.[0-9]+)?(e-[0-9]+)?"
"""A regular expression for a time or duration, in seconds, inside a pagination cursor."""


def example(value: Any) -> Any:
    """Set the value that /docs fills in. Swagger UI does not read pydantic's `examples`."""
    return Field(json_schema_extra={"example": value})


def _query_time(text: str) -> float:
    # The + of an offset such as +01:00 arrives as a space unless the client escaped it.
    return unix_seconds(re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text))


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
NameOrEmpty = Annotated[str, Field(max_length=limits.NAME_CHARACTERS)]
LocationName = Annotated[Name, BeforeValidator(location_name, json_schema_input_type=Name | float)]
BodyTime = Annotated[float, BeforeValidator(unix_seconds, json_schema_input_type=datetime | float)]
QueryTime = Annotated[float, BeforeValidator(_query_time, json_schema_input_type=datetime | float)]


class NetworkQuery(StrictModel):
    network: Name = "default"
    """The network's name."""


class AtQuery(NetworkQuery):
    at: QueryTime | None = None
    """The time to answer for, as RFC 3339 with an offset or as Unix seconds. Default: now."""


class LocationQuery(NetworkQuery):
    location: Annotated[Name, example("dock")]
    """The location's name."""


class OneQuantityQuery(NetworkQuery):
    quantity: Name | None = None
    """The quantity's name. Default: the network's first quantity."""


class RowsQuery(OneQuantityQuery):
    location: tuple[Name, ...] = ()
    """Include only this location. Repeat the parameter for several."""


class PagedQuery(NetworkQuery):
    format: Literal["json", "csv"] = "json"
    """The reply's format. JSON is split into pages, and CSV is one file with every row."""
    limit: Annotated[int, Field(ge=1, le=limits.HISTORY_PAGE)] = limits.HISTORY_PAGE
    """The most rows on a JSON page."""
