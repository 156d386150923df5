"""What routes ask FastAPI for: the store, and a check of the caller's key and query."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import Depends, Request
from fastapi.security import HTTPBearer
from pydantic import BaseModel

from scheduler import Engine
from service.http.access import Access, Role, adopt_password
from service.http.validation import parse_query, query_model
from service.store import Store

_KEY = HTTPBearer(scheme_name="key", auto_error=False)
"""Only for the API reference: `Access` also reads the other ways of sending a key."""


async def _store(request: Request) -> Store:
    store: Store = request.state.store
    return store


async def _check_query(request: Request) -> BaseModel:
    """Stricter than FastAPI, which lets a parameter pass that is repeated or is not UTF-8."""
    return parse_query(query_model(request.scope["route"].endpoint), request.scope["query_string"])


def _requires(role: Role) -> Any:
    async def admit(request: Request, _: Annotated[object, Depends(_KEY)] = None) -> BaseModel:
        scope = request.scope
        access: Access = scope["state"]["access"]
        headers = dict(scope["headers"])
        model, given = query_model(scope["route"].endpoint), scope["query_string"]
        if b"p=" in given and "p" in model.model_fields:
            adopt_password(headers, given)
        # Who asks is settled first, so that a missing key is the first fault.
        grant = scope["auth"] = await access.identify(headers, scope["http_version"])
        grant.require(role)
        query = parse_query(model, given)
        grant.require_network(request.path_params.get("name") or getattr(query, "network", None))
        return query

    return Depends(admit)


StoreDep = Annotated[Store, Depends(_store)]

# Every route lists one of these in its `dependencies`. The last three leave the caller's `Grant`
# in `request.auth`; a route that names no network must itself keep to the one in the grant.
ANYONE = Depends(_check_query)
VIEWER = _requires(Role.VIEWER)
GATEWAY = _requires(Role.GATEWAY)
OPERATOR = _requires(Role.OPERATOR)


async def reserve_reply(request: Request, network: str, weigh: Callable[[Engine], int]) -> None:
    """Waits for the bytes that a reply about the network will take, until it is sent."""
    store: Store = request.state.store
    if not store.mirror(network).fold.exists:
        await store.look(network, lambda _: None, empty_too=True)  # to learn its size
    await request.state.reservation.for_reply(weigh(store.mirror(network).fold.network), network)
