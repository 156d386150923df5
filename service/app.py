"""The ASGI application."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.responses import Response

from service.config import Config
from service.dashboard import page
from service.http import openapi, replies
from service.http.access import Access
from service.http.api import Route, Worker
from service.http.connections import Doorman
from service.http.front import Front, answer
from service.http.memory import Allowance
from service.metrics.survey import Survey
from service.metrics.tally import Tally, TimedLink
from service.redis import Link, StoreUnavailable
from service.routes import GROUPS
from service.store import Store

log = logging.getLogger(__name__)


def create_app(config: Config) -> Front:
    """The service, on the Redis that `config.redis_url` names."""

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Any]]:
        tally = Tally([route.label for route in routes], config.tally_dir)
        link = TimedLink(
            config.redis_url or "",
            tally,
            wait_for_replicas=config.wait_for_replicas,
            timeout=config.redis_timeout,
        )
        store = Store(link, config)
        allowance = Allowance()
        doorman = Doorman(allowance, config.client_timeout)
        worker = Worker(store, Access(config, store.keys), allowance, doorman, tally, Survey(store))
        watch = asyncio.create_task(_keep_watch(worker))
        try:
            await _report_on(link)
            yield {"worker": worker}
        finally:
            watch.cancel()
            await store.close()

    app: FastAPI = FastAPIOffline(
        title="evar-raptor",
        version=version("evar-raptor"),
        description="Says which k of a sensor network's N locations to read next.",
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        redirect_slashes=False,
        swagger_ui_parameters={"validatorUrl": None},
        exception_handlers={HTTPException: _no_such_route},
    )
    app.openapi = cache(lambda: openapi.document(app, GROUPS))  # type: ignore[method-assign]
    routes = [route for group in GROUPS for route in group.routes]
    for route in routes:
        _mount(app, route)
    page.mount(app)
    return Front(app, routes)


def _mount(app: FastAPI, route: Route) -> None:
    async def endpoint(request: Request) -> Response:
        return await answer(route, request.scope, request.receive, dict(request.headers.raw))

    app.add_api_route(route.path, endpoint, methods=[route.method])


async def _no_such_route(request: Request, error: HTTPException) -> Response:
    reply = replies.error(error.status_code, f"{error.detail}; /docs lists the routes and methods")
    if error.status_code == 405:
        allowed = {
            method
            for route in request.app.routes
            if route.path_regex.match(request.scope["path"])
            for method in getattr(route, "methods", ["GET"])
        }
        reply.headers["Allow"] = ", ".join(sorted(allowed))
    return reply


async def _keep_watch(worker: Worker) -> None:
    doorman = worker.doorman
    while True:
        doorman.make_round()
        worker.tally.set_gauges(
            len(doorman.connections),
            len(doorman.requests),
            worker.allowance.body_bytes,
            len(worker.store.mirrors),
        )
        await asyncio.sleep(1)


async def _report_on(link: Link) -> None:
    try:
        for warning in await link.durability_warnings():
            log.warning(warning)
    except StoreUnavailable as error:
        log.warning("requests will get 503 for now: %s", error)
