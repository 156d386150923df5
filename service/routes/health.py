"""Checks for load balancers and orchestrators."""

from starlette.responses import Response

from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json
from service.schemas import Closed, Health

routes = Routes("Operations")


@routes.add("GET", "/healthz", Role.ANYONE, reply=Health)
async def healthz(call: Call, query: Closed) -> Response:
    """The process is alive."""
    return Json(Health("ok"))


@routes.add("GET", "/readyz", Role.ANYONE, reply=Health)
async def readyz(call: Call, query: Closed) -> Response:
    """Redis is reachable."""
    await call.store.link.ping()
    return Json(Health("ok"))
