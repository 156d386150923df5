"""The API reference at /docs, and helpers with which routes describe themselves in it."""

from typing import Any

from fastapi import FastAPI
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.staticfiles import StaticFiles
from pydantic import TypeAdapter

from service.replies import Error

INTRODUCTION = """Says which k of a sensor network's N locations to read next.

To try it, open these routes in order. In each, press **Try it out** and then **Execute**.
The examples write to the network named `default`.

1. `PUT /networks/{name}` sets how many locations are read each step, and how long a step is.

2. `PUT /locations` names the locations.

3. `GET /schedule` says which locations to read now.

4. `POST /observations` reports a reading.

5. `GET /estimates` says what each location would read now.

6. `GET /plan` lists the locations to read in each of the next ten steps.
"""

ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "model": Error}
    for status, meaning in {
        400: "The request's body cannot be parsed.",
        401: "The API key is missing, unknown or revoked.",
        403: "The API key does not allow this. A service that was started without an API key "
        "also gives 403 to callers on other machines.",
        404: "There is no such network, location, quantity or API key.",
        408: "The request arrived too slowly.",
        413: "The request exceeds a limit, such as on its size. Split it into smaller requests.",
        422: "A parameter or setting is invalid, or every reading in the body was rejected.",
        503: "Redis is unreachable or the service is overloaded. Retry after `Retry-After`.",
    }.items()
}


def conflict(meaning: str) -> dict[int | str, dict[str, Any]]:
    """Describe a route's 409 Conflict reply. Pass the result as the route's `responses`."""
    return {409: {"description": meaning, "model": Error}}


def content(media_type: str) -> dict[str, Any]:
    """Describe a reply or a body that is not JSON."""
    binary = {} if media_type.startswith("text/") else {"format": "binary"}
    return {"content": {media_type: {"schema": {"type": "string", **binary}}}}


def json_body(kind: Any, example: Any) -> dict[str, Any]:
    """Describe a JSON body that a route parses itself, for the route's `openapi_extra`.

    People send the example unchanged from /docs, so it must work and set as little as possible.
    """
    schema = TypeAdapter(kind).json_schema(ref_template="{model}")
    models = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, list):
            return [inlined(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inlined(models[node["$ref"]])
        return {key: inlined(value) for key, value in node.items()}

    described = {"schema": inlined(schema), "example": example}
    return {"requestBody": {"required": True, "content": {"application/json": described}}}


def mount(app: FastAPI) -> None:
    """Add /docs. It needs no internet, and its links are relative so any path prefix works."""
    page = get_swagger_ui_html(
        title=app.title,
        openapi_url="openapi.json",
        swagger_js_url="docs/static/swagger-ui-bundle.js",
        swagger_css_url="docs/static/swagger-ui.css",
        swagger_favicon_url="static/icon.svg",
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_route("/docs", lambda _: page, methods=["GET"])
    app.mount("/docs/static", StaticFiles(packages=[("fastapi_offline", "static")]))
