"""What the page reads. Neither route records anything."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from scheduler import Network
from service.dashboard.recent import MOST_ROWS
from service.dashboard.schemas import Summary, SummaryQuery, Track, TrackQuery
from service.dashboard.summary import summarise
from service.dashboard.track import track
from service.http.dependencies import VIEWER, StoreDep, reserve_reply
from service.http.replies import Json

router = APIRouter(tags=["Dashboard"])

_BYTES_PER_LOCATION = 300
_BYTES_PER_ROW = 100


@router.get("/dashboard/summary", dependencies=[VIEWER], response_model=Summary)
async def get_summary(
    request: Request, store: StoreDep, query: Annotated[SummaryQuery, Query()]
) -> Response:
    """A network at a glance, with one page of its locations.

    It serves the page at `/`, and may change with it.
    """
    await reserve_reply(request, query.network, _bytes_needed)
    return Json(await summarise(store, query))


@router.get("/dashboard/location", dependencies=[VIEWER], response_model=Track)
async def get_track(
    request: Request, store: StoreDep, query: Annotated[TrackQuery, Query()]
) -> Response:
    """One location's recent readings, thinned for a chart.

    It serves the page at `/`, and may change with it.
    """
    await reserve_reply(request, query.network, _bytes_needed)
    return Json(await track(store, query))


def _bytes_needed(network: Network) -> int:
    rows = min(network.kept, MOST_ROWS)
    return _BYTES_PER_LOCATION * network.size + _BYTES_PER_ROW * rows
