"""Checks for load balancers and orchestrators."""

from fastapi import APIRouter

from service.http.dependencies import ANYONE, StoreDep
from service.http.schemas import Health

router = APIRouter(tags=["Operations"])


@router.get("/healthz", dependencies=[ANYONE])
async def healthz() -> Health:
    """The process is alive."""
    return Health("ok")


@router.get("/readyz", dependencies=[ANYONE])
async def readyz(store: StoreDep) -> Health:
    """Redis is reachable."""
    await store.link.ping()
    return Health("ok")
