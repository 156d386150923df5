"""What surrounds every request: its memory, its errors, its metrics, and a short cut if hot."""

import asyncio
import logging
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from fastapi import Request
from fastapi.routing import APIRoute
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.errors import Refusal
from service.http import replies
from service.http.memory import Reservation
from service.logs import Refusals
from service.metrics.workers import count_request
from service.redis import StoreUnavailable

log = logging.getLogger(__name__)


def label(route: APIRoute) -> str:
    """A route's name in metrics and logs, such as "GET /networks/{name}"."""
    return f"{min(route.methods or ())} {route.path_format}"


def abandon(scope: Mapping[str, Any]) -> None:
    """Stops the work on a question whose client has gone. A change is always carried through."""
    state = scope["state"]
    if scope["method"] in ("GET", "HEAD") and not state.get("abandoned"):
        state["abandoned"] = True
        if task := state.get("task"):
            task.cancel()


class Accounting:
    """Holds a request's memory until it is answered, answers for what it raises, and counts it."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._refusals = Refusals()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        state = scope["state"]
        if "abandoned" in state:
            return None
        state["task"] = asyncio.current_task()
        reservation = state["reservation"] = Reservation(state["memory"])
        arrived, begun = perf_counter(), False

        async def send_counted(message: Message) -> None:
            nonlocal begun
            if not begun:
                begun = True
                reservation.release_body()
                if route := scope.get("route"):
                    count_request(label(route), message["status"], perf_counter() - arrived)
            elif reservation.replying and not message.get("more_body"):
                # A send waits until the client has read what came before, so its memory is free.
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        try:
            await self.app(scope, receive, send_counted)
        except asyncio.CancelledError:
            if "abandoned" not in state:
                raise
        except Exception as error:
            status, detail = self._explain(error, scope)
            if begun:
                # Returning now makes uvicorn hang up without the last chunk.
                await send(replies.broken_off(detail))
            else:
                influx = "route" in scope and replies.INFLUX in scope["route"].tags
                reply = (replies.influx_error if influx else replies.error)(status, detail)
                await reply(scope, receive, send_counted)
        finally:
            del state["task"]
            reservation.release()

    def _explain(self, error: Exception, scope: Scope) -> tuple[int, str]:
        route = label(scope["route"]) if "route" in scope else "any"
        if not isinstance(error, Refusal | StoreUnavailable):
            log.error("a request failed", exc_info=error, extra={"route": route})
            return 500, "the service met a fault of its own; its log has the details"
        # Its frames hold the request's body, in a cycle that only a rare collection would free.
        error.__traceback__ = error.__context__ = None
        status = error.status if isinstance(error, Refusal) else 503
        self._refusals.note(route, status, str(error), (scope.get("client") or [None])[0])
        return status, str(error)


class ShortCut:
    """Calls the hot routes directly, since FastAPI's own work costs more than theirs.

    Each has one dependency, which returns its query, and takes `(request, store, query)`.
    """

    def __init__(self, app: ASGIApp, routes: list[APIRoute]) -> None:
        self._app = app
        self._routes = {tuple(label(route).split()): route for route in routes}
        self._directly = Accounting(_call_route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (
            route := self._routes.get((scope["method"], scope["path"]))
        ):
            scope["route"] = route
            await self._directly(scope, receive, send)
        else:
            await self._app(scope, receive, send)


async def _call_route(scope: Scope, receive: Receive, send: Send) -> None:
    route, request = scope["route"], Request(scope, receive)
    [admit] = route.dependencies
    reply = await route.endpoint(request, scope["state"]["store"], await admit.dependency(request))
    await reply(scope, receive, send)
