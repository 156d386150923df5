"""JSON as senders write it."""

import codecs
from typing import Any

import pydantic_core

from service.errors import Unreadable


def parse(data: bytes) -> Any:
    """Also reads the bare NaN and Infinity that Python writes, so that each is refused alone."""
    try:
        return pydantic_core.from_json(data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise Unreadable(
            f"the body cannot be read as JSON ({error}); send UTF-8 JSON, nested at most 200 deep, "
            "with Content-Encoding: gzip if it is packed"
        ) from None
