"""Plain ASGI around FastAPI: the origin check, errors as JSON, and a short cut for fixed paths."""

import logging
from time import perf_counter

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import Refusal
from service.http import replies
from service.http.access import Headers
from service.http.api import Route, Worker
from service.redis import StoreUnavailable

log = logging.getLogger(__name__)


class Front:
    """Every request enters here."""

    def __init__(self, app: ASGIApp, routes: list[Route]) -> None:
        self.app = app
        self._fixed = {(each.method, each.path): each for each in routes if "{" not in each.path}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        headers = dict(scope["headers"])
        try:
            scope["state"]["worker"].access.check_origin(headers)
        except Refusal as error:
            return await _reply_to(error, "any", scope)(scope, receive, send)
        route = self._fixed.get((scope["method"], scope["path"]))
        reply = self.app if route is None else await answer(route, scope, receive, headers)
        return await reply(scope, receive, send)


async def answer(route: Route, scope: Scope, receive: Receive, headers: Headers) -> Response:
    """The route's reply, or the one for whatever it raised; counted either way."""
    started = perf_counter()
    try:
        reply = await route.respond(scope, receive, headers)
    except Exception as error:
        reply = _reply_to(error, route.label, scope)
    scope["state"]["worker"].tally.count(route.label, reply.status_code, perf_counter() - started)
    return reply


def _reply_to(error: Exception, label: str, scope: Scope) -> Response:
    if not isinstance(error, Refusal | StoreUnavailable):
        log.error("a request failed", exc_info=error, extra={"route": label})
        return replies.error(500, "the service met a fault of its own; its log has the details")
    # Its frames hold the request's body, in a cycle that only a rare collection would free.
    error.__traceback__ = error.__context__ = None
    status = error.status if isinstance(error, Refusal) else 503
    worker: Worker = scope["state"]["worker"]
    worker.refusals.note(label, status, str(error), (scope.get("client") or [None])[0])
    return replies.error(status, str(error))
