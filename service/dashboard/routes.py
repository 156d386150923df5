"""What the page reads. Neither route records anything."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from scheduler import Engine
from service.dashboard.history import history
from service.dashboard.schemas import History, HistoryQuery, Summary, SummaryQuery
from service.dashboard.summary import summarise
from service.http.dependencies import VIEWER, StoreDep, reserve_reply
from service.http.replies import Json

router = APIRouter(tags=["Dashboard"])

_BYTES_PER_LOCATION = 300


@router.get("/dashboard/summary", dependencies=[VIEWER], response_model=Summary)
async def get_summary(
    request: Request, store: StoreDep, query: Annotated[SummaryQuery, Query()]
) -> Response:
    """A network at a glance, with one page of its locations.

    It serves the page at `/`, and may change with it.
    """
    await reserve_reply(request, query.network, _bytes_needed)
    return Json(await summarise(store, query))


@router.get("/dashboard/location", dependencies=[VIEWER], response_model=History)
async def get_location_history(
    request: Request, store: StoreDep, query: Annotated[HistoryQuery, Query()]
) -> Response:
    """One location's recent readings, thinned for a chart, and the estimates among them.

    It serves the page at `/`, and may change with it.
    """
    await reserve_reply(request, query.network, _bytes_needed)
    return Json(await history(store, query))


def _bytes_needed(network: Engine) -> int:
    return _BYTES_PER_LOCATION * network.size * (1 + len(network.settings.quantities))
