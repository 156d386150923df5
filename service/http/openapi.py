"""The OpenAPI document, built from the same models that parse requests."""

import inspect
import re
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from service import limits
from service.http.access import Role
from service.http.api import Route, Routes
from service.schemas import Error

_NAME = {"type": "string", "minLength": 1, "maxLength": limits.NAME_CHARACTERS}
_MEANINGS = {
    400: "The body cannot be read at all.",
    401: "No key, or one that is not known.",
    403: "The key lacks this right, or the request's Host or Origin is foreign.",
    404: "There is no such network, location or key.",
    408: "The body arrived too slowly.",
    413: "Past a stated limit: split the request.",
    422: "Readable, but nothing in it is usable.",
    503: "Redis is away or the service is overloaded: send it again after `Retry-After` seconds.",
}


def document(app: FastAPI, groups: list[Routes]) -> dict[str, Any]:
    """Describes every route of the groups."""
    schemas: dict[str, Any] = {}
    paths: dict[str, Any] = {}
    for group in groups:
        for route in group.routes:
            operation = _operation(route, schemas) | {"tags": [group.tag]}
            paths.setdefault(route.path.replace(":path", ""), {})[route.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": app.title, "version": app.version, "description": app.description},
        "paths": paths,
        "components": {
            "schemas": dict(sorted(schemas.items())),
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(route: Route, schemas: dict[str, Any]) -> dict[str, Any]:
    def schema_of(kind: Any) -> dict[str, Any]:
        schema = TypeAdapter(kind).json_schema(ref_template="#/components/schemas/{model}")
        schemas.update(schema.pop("$defs", {}))
        if isinstance(kind, type):
            schemas[kind.__name__] = schema
            return {"$ref": f"#/components/schemas/{kind.__name__}"}
        return schema

    def content(kind: Any) -> dict[str, Any]:
        return (
            {} if kind is None else {"content": {"application/json": {"schema": schema_of(kind)}}}
        )

    statuses = [403, 422, 503]
    if route.role is not Role.ANYONE:
        statuses += [401, 404, 413]
    if route.method in ("POST", "PUT"):
        statuses += [400, 408]
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    operation = {
        "operationId": route.handler.__name__,
        "summary": summary.rstrip("."),
        "description": description,
        "security": [] if route.role is Role.ANYONE else [{"key": []}, {}],
        "parameters": _parameters(route),
        "responses": {str(route.status): {"description": "Done.", **content(route.reply)}}
        | {
            str(code): {"description": _MEANINGS[code], **content(Error)}
            for code in sorted(statuses)
        },
    }
    if route.body is not None:
        operation["requestBody"] = {"required": True, **content(route.body)}
    merged: dict[str, Any] = _merge(operation, route.extra)
    return merged


def _parameters(route: Route) -> list[dict[str, Any]]:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": _NAME}
        for name in re.findall(r"{(\w+)", route.path)
    ]
    query = route.query.model_json_schema()
    for name, schema in query["properties"].items():
        # A query cannot say null: leaving the parameter out does that.
        if options := [each for each in schema.pop("anyOf", []) if each != {"type": "null"}]:
            schema |= options[0] if len(options) == 1 else {"anyOf": options}
        if schema.get("default", "") is None:
            del schema["default"]
        parameters.append(
            {
                "name": name,
                "in": "query",
                "required": name in query.get("required", ()),
                "description": schema.pop("description", ""),
                "schema": schema,
            }
        )
    return parameters


def _merge(base: Any, extra: Any) -> Any:
    if isinstance(base, dict) and isinstance(extra, dict):
        return base | {key: _merge(base.get(key), value) for key, value in extra.items()}
    return base + extra if isinstance(base, list) else extra
