"""Builds the ASGI application."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.types import ASGIApp

from service.config import Config
from service.dashboard import page
from service.http import reference, responses
from service.http.access import Access
from service.http.accounting import Accounting
from service.http.connections import Watchdog
from service.http.memory import Memory
from service.http.routes import ROUTES
from service.http.routing import FixedPaths
from service.metrics import workers
from service.metrics.networks import MetricsCache
from service.store import Store


def create_app(config: Config) -> ASGIApp:
    """Build the service on the Redis that `config.redis_url` names."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        workers.record_start()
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
        servers=[{"url": "."}],  # relative, so that /docs works under a proxy's path prefix
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        lifespan=lifespan,
        middleware=[Middleware(Accounting)],
        exception_handlers={HTTPException: _no_such_route},
    )
    app.routes.extend(ROUTES)
    reference.mount(app)
    page.mount(app)
    return FixedPaths(app, ROUTES)


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    detail = f"{error.detail}; /docs lists the routes and methods"
    response = responses.error(error.status_code, detail)
    if error.status_code == 405:
        # FastAPI would list only the method of the first route that has this path.
        routes = [route for route in ROUTES if route.path_regex.match(request.scope["path"])]
        allowed = {route.method for route in routes} or {"GET"}
        response.headers["Allow"] = ", ".join(sorted(allowed))
    return response


async def _keep_watch(watchdog: Watchdog, memory: Memory, store: Store) -> None:
    """Once a second, drop stalled clients and update the worker's gauges."""
    while True:
        watchdog.tick()
        requests = sum(len(connection.unanswered) for connection in watchdog.connections)
        workers.record_load(
            len(watchdog.connections), requests, memory.body_bytes, len(store.mirrors)
        )
        await asyncio.sleep(1)
