"""Turns queries and bodies into pydantic models, with errors that say what is allowed."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar, get_origin
from urllib.parse import parse_qsl

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from scheduler import MAX_QUANTITIES
from service.errors import Unusable, quoted

Value = TypeVar("Value")

_ERRORS_SHOWN = 3
_CACHED_QUERY_BYTES = 300


class StrictModel(BaseModel):
    """A model that refuses unknown fields, with an error that lists the known ones."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, given: Any) -> Any:
        # pydantic's own check does not list the known names, and takes seconds on a million keys.
        if type(given) is dict and cls.model_config["extra"] == "forbid":
            known = _accepted_names(cls)
            for name, value in given.items():
                if name not in known:
                    said = f"{quoted(name)}; the known ones are: {', '.join(known) or 'none'}"
                    raise PydanticCustomError("unknown", "{said}", {"said": said})
                if type(value) is dict and len(value) > MAX_QUANTITIES:
                    raise ValueError(f"{name}: a network has at most {MAX_QUANTITIES} quantities")
        return given


def validate(parse: Callable[[Any], Value], data: Any, noun: str = "setting") -> Value:
    """Run a pydantic validator, and turn its errors into a 422.

    `noun` is the word for a field in the message, as in "unknown query parameter 'x'".
    """

    def describe(fault: ErrorDetails) -> str:
        field = " ".join(f"item {it}" if type(it) is int else str(it) for it in fault["loc"])
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "unknown":
            message = f"unknown {noun} {message}"
        return f"{field}: {message}" if field else message

    try:
        return parse(data)
    except ValidationError as error:
        faults = error.errors(include_url=False, include_context=False, include_input=False)
        raise Unusable(". ".join(map(describe, faults[:_ERRORS_SHOWN]))) from None


def parse_query(model: type[BaseModel], query: bytes) -> Any:
    """Parse a query string. Short ones are cached, since gateways repeat the same few."""
    return (_parse_cached if len(query) <= _CACHED_QUERY_BYTES else _parse_query)(model, query)


def _parse_query(model: type[BaseModel], query: bytes) -> BaseModel:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except ValueError:
        raise Unusable("the query is not UTF-8; percent-encode it from UTF-8") from None
    given: dict[str, Any] = {}
    repeatable = _repeatable_names(model)
    for name, value in pairs:
        if name in repeatable:
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            raise Unusable(f"query parameter {quoted(name)} is given twice; give it once")
    return validate(model.model_validate, given, "query parameter")


_parse_cached = lru_cache(maxsize=4096)(_parse_query)


@cache
def _accepted_names(model: type[BaseModel]) -> list[Any]:
    return [
        alias
        for name, field in model.model_fields.items()
        for alias in getattr(field.validation_alias, "choices", [name])
    ]


@cache
def _repeatable_names(model: type[BaseModel]) -> set[str]:
    fields = model.model_fields
    return {name for name, field in fields.items() if get_origin(field.annotation) is tuple}
