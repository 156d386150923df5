"""The ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from service.config import Config
from service.dashboard import page
from service.http import reference, replies
from service.http.access import Access
from service.http.connections import Watchdog
from service.http.memory import Memory
from service.http.middleware import Accounting, ShortCut
from service.http.routes import HOT, ROUTERS, ROUTES
from service.metrics import workers
from service.metrics.networks import MetricsCache
from service.store import Store


def create_app(config: Config) -> ASGIApp:
    """The service, on the Redis that `config.redis_url` names."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        workers.STARTS.inc()
        link = workers.TimedLink(
            config.redis_url or "",
            wait_for_replicas=config.wait_for_replicas,
            timeout=config.redis_timeout,
        )
        store, memory = Store(link, config), Memory()
        watchdog = Watchdog(memory, config.client_timeout)
        watch = asyncio.create_task(_keep_watch(watchdog, memory, store))
        redis_watch = asyncio.create_task(link.watch())
        try:
            yield {
                "store": store,
                "access": Access(config, store.keys),
                "memory": memory,
                "watchdog": watchdog,
                "metrics": MetricsCache(store),
            }
        finally:
            watch.cancel()
            redis_watch.cancel()
            await store.close()

    app = FastAPI(
        title="evar-raptor",
        version=version("evar-raptor"),
        description=reference.INTRODUCTION,
        servers=[{"url": "."}],  # wherever the document is, so under any path prefix
        responses=reference.ERRORS,
        generate_unique_id_function=lambda route: route.name,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        middleware=[Middleware(Accounting)],
        exception_handlers={HTTPException: _no_such_route, RequestValidationError: _invalid_path},
    )
    for router in ROUTERS:
        app.include_router(router)
    reference.mount(app)
    page.mount(app)
    return ShortCut(app, HOT)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    request.scope.pop("route", None)  # one that takes other methods, which must not be counted
    reply = replies.error(error.status_code, f"{error.detail}; /docs lists the routes and methods")
    if error.status_code == 405:
        # FastAPI names only the methods of the first route with this path.
        routes = [route for route in ROUTES if route.path_regex.match(request.scope["path"])]
        allowed = {method for route in routes for method in route.methods or ()} or {"GET"}
        reply.headers["Allow"] = ", ".join(sorted(allowed))
    return reply


async def _invalid_path(_: Request, error: RequestValidationError) -> Response:
    fault = error.errors()[0]
    return replies.error(422, f"{fault['loc'][-1]}: {fault['msg']}")


async def _keep_watch(watchdog: Watchdog, memory: Memory, store: Store) -> None:
    while True:
        watchdog.tick()
        requests = sum(len(connection.unanswered) for connection in watchdog.connections)
        workers.record_load(
            len(watchdog.connections), requests, memory.body_bytes, len(store.mirrors)
        )
        await asyncio.sleep(1)
