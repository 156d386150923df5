"""Parses the JSON of request bodies."""

import codecs
from typing import Any

import pydantic_core

from service.errors import Unreadable


def parse(data: bytes) -> Any:
    """Parse JSON. NaN and Infinity are allowed, so they fail one reading, not the whole body."""
    try:
        return pydantic_core.from_json(data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise Unreadable(
            f"the body cannot be read as JSON ({error}); send UTF-8 JSON, nested at most 200 deep, "
            "with Content-Encoding: gzip if it is compressed"
        ) from None
