"""Health checks for load balancers and orchestrators."""

from dataclasses import dataclass

from service.http.routing import Call, Role, Router

router = Router("Operations")


@dataclass
class Healthy:
    """`status` is always "ok". A failed check gets a 503 instead."""

    status: str


@router.get("/healthz", Role.ANYONE)
async def healthz(call: Call) -> Healthy:
    """Check that the process is alive."""
    return Healthy("ok")


@router.get("/readyz", Role.ANYONE)
async def readyz(call: Call) -> Healthy:
    """Check that the service can reach Redis."""
    await call.store.link.ping()
    return Healthy("ok")
