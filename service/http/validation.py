"""Queries and bodies into models, with errors that list what is allowed."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeVar, get_origin, get_type_hints
from urllib.parse import parse_qsl

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from service import limits
from service.errors import Unusable, quoted
from service.http.schemas import Closed
from service.values.times import stamp

Model = TypeVar("Model", bound=BaseModel)
Value = TypeVar("Value")

_ERRORS_SHOWN = 3
_CACHED_QUERY_BYTES = 300


@cache
def query_model(endpoint: Callable[..., Any]) -> type[BaseModel]:
    """The type of a route's `query` argument. A route without one takes no parameter."""
    model: type[BaseModel] = get_type_hints(endpoint).get("query", Closed)
    return model


def parse_query(model: type[Model], query: bytes) -> Model:
    """Gateways send the same few queries for ever, so short ones are parsed once."""
    parse = _parse_short_query if len(query) <= _CACHED_QUERY_BYTES else _parse_query
    parsed: Model = parse(model, query)
    return parsed


def check_not_ahead(at: float | None, now: float, cure: str) -> None:
    """What is recorded must not be far in the future."""
    if at is not None and at > now + limits.SECONDS_AHEAD:
        raise Unusable(f"at is more than ten minutes ahead of the server, {stamp(now)}; {cure}")


def validate(adapter: TypeAdapter[Value], data: Any) -> Value:
    """A body of settings as the adapter's type."""
    try:
        return adapter.validate_python(data)
    except ValidationError as error:
        raise _refusal(error, "setting") from None


def _parse_query(model: type[BaseModel], query: bytes) -> Any:
    try:
        pairs = parse_qsl(query.decode(), keep_blank_values=True, errors="strict")
    except ValueError:
        raise Unusable("the query is not UTF-8; percent-encode it from UTF-8") from None
    given: dict[str, Any] = {}
    repeatable = _repeatable(model)
    for name, value in pairs:
        if name in repeatable:
            given.setdefault(name, []).append(value)
        elif given.setdefault(name, value) != value:
            raise Unusable(f"query parameter {quoted(name)} is given twice; give it once")
    try:
        return model.model_validate(given)
    except ValidationError as error:
        raise _refusal(error, "query parameter") from None


_parse_short_query = lru_cache(maxsize=4096)(_parse_query)


@lru_cache
def _repeatable(model: type[BaseModel]) -> set[str]:
    fields = model.model_fields
    return {name for name, field in fields.items() if get_origin(field.annotation) is tuple}


def _refusal(error: ValidationError, noun: str) -> Unusable:
    def describe(fault: ErrorDetails) -> str:
        place = " ".join(
            f"item {part}" if type(part) is int else str(part) for part in fault["loc"]
        )
        message = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "unknown":
            message = f"unknown {noun} {message}"
        return f"{place}: {message}" if place else message

    faults = error.errors(include_url=False, include_context=False, include_input=False)
    return Unusable(". ".join(map(describe, faults[:_ERRORS_SHOWN])))
