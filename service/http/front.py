"""Plain ASGI around FastAPI: the origin check, errors as JSON, and a short cut for fixed paths."""

import logging

from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from service.errors import Refusal
from service.http import replies
from service.http.api import Route
from service.store.link import StoreUnavailable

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
            route = self._fixed.get((scope["method"], scope["path"]))
            reply = self.app if route is None else await route.respond(scope, receive, headers)
        except Exception as error:
            reply = reply_to(error)
        return await reply(scope, receive, send)


def reply_to(error: Exception) -> Response:
    """The reply for whatever a route raised."""
    if isinstance(error, Refusal):
        return replies.error(error.status, str(error))
    if isinstance(error, StoreUnavailable):
        return replies.error(503, str(error))
    log.error("a request failed", exc_info=error)
    return replies.error(500, "the service met a fault of its own; its log has the details")
