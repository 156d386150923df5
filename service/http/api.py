"""Routes: declared once, then both served and described in the OpenAPI document.

FastAPI's dependency injection costs more than a whole schedule does, so a handler takes a plain
`Call` and its parsed query instead.
"""

import hashlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel
from starlette.responses import Response
from starlette.types import Receive, Scope

from scheduler import Network
from service import limits
from service.http.access import Access, Grant, Headers, Role, adopt_password
from service.http.body import Body, parse_json
from service.http.connections import Doorman
from service.http.memory import Allowance, Claim
from service.http.replies import Paced
from service.http.validation import parse_query
from service.logs import Refusals
from service.metrics.survey import Survey
from service.metrics.tally import Tally
from service.store import Store


@dataclass(slots=True)
class Worker:
    """What the requests of one process share."""

    store: Store
    access: Access
    allowance: Allowance
    doorman: Doorman
    tally: Tally
    survey: Survey
    refusals: Refusals = field(default_factory=Refusals)


@dataclass(slots=True)
class Call:
    """One request. Header names are in lower case."""

    worker: Worker
    store: Store
    headers: Headers
    body: Body
    path: dict[str, str]
    grant: Grant
    claim: Claim

    def retry_key(self, data: bytes) -> str | None:
        """From the Idempotency-Key and the body, so that a key reused by mistake loses nothing."""
        key = self.headers.get(b"idempotency-key")
        return hashlib.blake2b(key + b"\n" + data, digest_size=12).hexdigest() if key else None

    async def make_room(self, network: str, weigh: Callable[[Network], int]) -> None:
        """Waits for the bytes that a reply will take, and holds them until it is sent."""
        if not self.store.mirror(network).fold.exists:
            await self.store.look(network, lambda _: None, empty_too=True)  # to learn its size
        if (size := weigh(self.store.mirror(network).fold.network)) > limits.SMALL_REPLY_BYTES:
            await self.claim.take(self.worker.allowance.replies, size)

    async def json(self) -> Any:
        """The body as JSON, whatever content type it claims."""
        return await parse_json(await self.body.read())


Handler = TypeVar("Handler", bound=Callable[[Call, Any], Awaitable[Response]])


@dataclass(slots=True)
class Route:
    """`body` and `reply` are types, for the OpenAPI document; `extra` is merged into it."""

    method: str
    path: str
    handler: Callable[[Call, Any], Awaitable[Response]]
    role: Role
    query: type[BaseModel]
    body: Any = None
    reply: Any = None
    status: int = 200
    extra: dict[str, Any] = field(default_factory=dict)
    label: str = field(init=False)
    takes_password: bool = field(init=False)

    def __post_init__(self) -> None:
        self.label = f"{self.method} {self.path.replace(':path', '')}"
        self.takes_password = "p" in self.query.model_fields

    async def respond(self, scope: Scope, receive: Receive, headers: Headers) -> Response:
        """Checks access, parses the query and calls the handler."""
        worker: Worker = scope["state"]["worker"]
        path = scope.get("path_params", {})
        if self.takes_password and b"authorization" not in headers:
            adopt_password(headers, scope["query_string"])
        try:
            query = parse_query(self.query, scope["query_string"])
        except Exception:
            await worker.access.check(headers, self.role, None)  # a missing key is the first fault
            raise
        grant = await worker.access.check(
            headers, self.role, path.get("name") or getattr(query, "network", None)
        )
        claim = Claim(worker.allowance)
        call = Call(
            worker, worker.store, headers, Body(receive, headers, claim), path, grant, claim
        )
        try:
            reply = await self.handler(call, query)
        except BaseException:
            claim.release()
            raise
        if claim.holds(worker.allowance.replies):
            return Paced(reply, claim.release)
        claim.release()
        return reply


class Routes:
    """A group of routes under one heading of the API reference."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.routes: list[Route] = []

    def add(
        self, method: str, path: str, role: Role, **details: Any
    ) -> Callable[[Handler], Handler]:
        """Decorates `handler(call, query)`. The query's annotation is the model that parses it."""

        def decorate(handler: Handler) -> Handler:
            query = handler.__annotations__["query"]
            self.routes.append(Route(method, path, handler, role, query, **details))
            return handler

        return decorate
