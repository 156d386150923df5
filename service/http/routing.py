"""How a route is declared and served.

FastAPI writes the OpenAPI document from each route's signature, but `Route.serve` answers the
request. FastAPI's own handling takes longer than storing a reading does, and it accepts query
parameters that are repeated or are not UTF-8.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any, TypeVar, get_args, get_type_hints

from fastapi import Depends, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import create_model
from starlette.types import ASGIApp, Receive, Scope, Send

from scheduler import Engine
from service.http import reference, responses
from service.http.access import Grant, use_password_as_key
from service.http.access import Role as Role
from service.http.accounting import Accounting
from service.http.memory import Reservation
from service.http.validation import StrictModel, parse_query, validate
from service.store import Store

Model = TypeVar("Model")
Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])

InQuery = Annotated[Model, Query()]
"""Marks an endpoint's `query` argument: the model's fields are the route's query parameters."""

_NEEDS_KEY = Depends(HTTPBearer(scheme_name="key"))
"""Shows the route as locked in /docs. It is never called."""


class Call(Request):
    """A request, with the parts of the service that an endpoint needs to answer it."""

    grant: Grant
    """The caller's rights. An endpoint with no network parameter must check `grant.network`."""

    def __init__(self, scope: Scope, receive: Receive) -> None:
        super().__init__(scope, receive)
        self.store: Store = scope["state"]["store"]
        self.reservation: Reservation = scope["state"]["reservation"]
        self.raw_headers: dict[bytes, bytes] = dict(scope["headers"])

    async def reserve_reply(self, network: str, size_of: Callable[[Engine], int]) -> None:
        """Reserve memory for a reply about the network. `size_of` estimates the bytes needed."""
        store = self.store
        if not store.mirror(network).fold.exists:
            await store.look(network, lambda _: None, empty_too=True)  # loads it from Redis
        await self.reservation.for_reply(size_of(store.mirror(network).fold.network), network)


class Route(APIRoute):
    """One method and path, and the role that a caller needs for it.

    The endpoint takes a `Call`, then any path parameters, and then `query` if the route has query
    parameters. It returns a `Response`, or a value to be sent as JSON.
    """

    def __init__(
        self, path: str, endpoint: Endpoint, role: Role, router: "Router", **described: Any
    ) -> None:
        described["responses"] = reference.ERRORS | described.get("responses", {})
        super().__init__(
            path,
            endpoint,
            tags=[router.tag],
            dependencies=[] if role is Role.ANYONE else [_NEEDS_KEY],
            generate_unique_id_function=lambda route: route.name,
            **described,
        )
        self.app = self.serve
        self.role = role
        self.error_response = router.error_response
        [self.method] = described["methods"]
        self.label = f"{self.method} {self.path_format}"
        """The route's name in metrics and logs, such as "GET /networks/{name}"."""
        hints = get_type_hints(endpoint, include_extras=True)
        self._takes_query = "query" in hints
        self.query_model = get_args(hints["query"])[0] if self._takes_query else StrictModel
        self._takes_password = "p" in self.query_model.model_fields
        path_fields: dict[str, Any] = {name: (hints[name], ...) for name in self.param_convertors}
        self._path_model = create_model("Path", **path_fields)

    async def serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Check the caller's key and parameters, call the endpoint, and send its reply."""
        scope["state"]["route"] = self
        call, query_string = Call(scope, receive), scope["query_string"]
        arguments = scope.get("path_params", {}).copy()
        # Check the API key first, so that a caller without one gets 401 whatever else is wrong.
        if self._takes_password:
            use_password_as_key(call.raw_headers, query_string)
        call.grant = await scope["state"]["access"].admit(
            self.role, call.raw_headers, scope["http_version"]
        )
        query = parse_query(self.query_model, query_string)
        call.grant.require_network(arguments.get("name") or getattr(query, "network", None))
        if arguments:
            validate(self._path_model.model_validate, arguments, "path parameter")
        if self._takes_query:
            arguments["query"] = query
        reply = await self.endpoint(call, **arguments)
        response = reply if isinstance(reply, Response) else responses.Json(reply)
        await response(scope, receive, send)


class Router:
    """Collects the routes that /docs lists under one tag."""

    def __init__(self, tag: str, error_response: Callable[..., Response] = responses.error) -> None:
        self.tag = tag
        self.error_response = error_response
        self.routes: list[Route] = []
        self.get = partial(self.add, "GET")
        self.put = partial(self.add, "PUT")
        self.post = partial(self.add, "POST")
        self.delete = partial(self.add, "DELETE")

    def add(
        self, method: str, path: str, role: Role, **described: Any
    ) -> Callable[[Endpoint], Endpoint]:
        """Make a decorator that adds a route. `described` goes to FastAPI's `APIRoute`."""

        def add_route(endpoint: Endpoint) -> Endpoint:
            self.routes.append(Route(path, endpoint, role, self, methods=[method], **described))
            return endpoint

        return add_route


class FixedPaths:
    """Dispatches routes that have no path parameters through a dict, which is faster than FastAPI.

    Every other request is passed on to `app`.
    """

    def __init__(self, app: ASGIApp, routes: list[Route]) -> None:
        self.app = app
        self._routes: dict[tuple[str | None, str | None], ASGIApp] = {
            (route.method, route.path): Accounting(route.serve)
            for route in routes
            if not route.param_convertors
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        serve = self._routes.get((scope.get("method"), scope.get("path")), self.app)
        await serve(scope, receive, send)
