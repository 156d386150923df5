"""Tracks each request until it is answered: its memory, its errors and its metrics."""

import asyncio
import logging
from collections.abc import Mapping
from time import perf_counter
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.errors import Refusal
from service.http import responses
from service.http.memory import Reservation
from service.logs import Refusals
from service.metrics.workers import count_request
from service.redis import StoreUnavailable

log = logging.getLogger(__name__)


def abandon(scope: Mapping[str, Any]) -> None:
    """Cancel a GET or HEAD whose client has gone. Other methods always run to the end."""
    state = scope["state"]
    if scope["method"] in ("GET", "HEAD") and not state.get("abandoned"):
        state["abandoned"] = True
        if task := state.get("task"):
            task.cancel()


class Accounting:
    """Middleware that frees a request's memory, counts it, and turns exceptions into replies."""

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
        arrived, reply_started = perf_counter(), False

        async def send_counted(message: Message) -> None:
            nonlocal reply_started
            if not reply_started:
                reply_started = True
                reservation.release_body()
                if route := state.get("route"):
                    count_request(route.label, message["status"], perf_counter() - arrived)
            elif reservation.replying and not message.get("more_body"):
                # uvicorn's `send` waits until the client has read the earlier chunks. So send an
                # extra, empty last chunk: the reply's memory then stays reserved until the client
                # has read it.
                await send({**message, "more_body": True})
                message = {"type": "http.response.body"}
            await send(message)

        try:
            await self.app(scope, receive, send_counted)
        except asyncio.CancelledError:
            if "abandoned" not in state:
                raise
        except Exception as error:
            route = state.get("route")
            status, detail = self._log(error, route.label if route else "any", scope)
            if reply_started:
                # uvicorn hangs up when we return without a last chunk, so the client sees an error.
                await send(_broken_off(detail))
            else:
                response = (route.error_response if route else responses.error)(status, detail)
                await response(scope, receive, send_counted)
        finally:
            del state["task"]
            reservation.release()

    def _log(self, error: Exception, route: str, scope: Scope) -> tuple[int, str]:
        """Log the error, and return the status and `detail` with which to answer."""
        if not isinstance(error, Refusal | StoreUnavailable):
            log.error("a request failed", exc_info=error, extra={"route": route})
            return 500, "the service had an internal error; its log has the details"
        # The traceback holds the body in a reference cycle, and workers seldom collect cycles.
        error.__traceback__ = error.__context__ = None
        status = error.status if isinstance(error, Refusal) else 503
        self._refusals.note(route, status, str(error), (scope.get("client") or [None])[0])
        return status, str(error)


def _broken_off(detail: str) -> Message:
    """The last chunk of a reply that failed midway.

    It has an unclosed quote, so that a CSV or JSON parser fails instead of accepting partial data.
    """
    text = '\n"this reply broke off: ' + detail.replace('"', "'")
    return {"type": "http.response.body", "body": text.encode(), "more_body": True}
