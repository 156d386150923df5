"""What the page reads. Neither route records anything."""

from fastapi import Response

from scheduler import Engine
from service.dashboard.history import history
from service.dashboard.schemas import History, HistoryQuery, Summary, SummaryQuery
from service.dashboard.summary import summarise
from service.http.responses import Json
from service.http.routing import Call, InQuery, Role, Router

router = Router("Dashboard")

_BYTES_PER_LOCATION = 300


@router.get("/dashboard/summary", Role.VIEWER, response_model=Summary)
async def get_summary(call: Call, query: InQuery[SummaryQuery]) -> Response:
    """A network at a glance, with one page of its locations.

    It serves the page at `/`, and may change with it.
    """
    await call.reserve_reply(query.network, _bytes_needed)
    return Json(await summarise(call.store, query))


@router.get("/dashboard/location", Role.VIEWER, response_model=History)
async def get_location_history(call: Call, query: InQuery[HistoryQuery]) -> Response:
    """One location's recent readings, thinned for a chart, and the estimates among them.

    It serves the page at `/`, and may change with it.
    """
    await call.reserve_reply(query.network, _bytes_needed)
    return Json(await history(call.store, query))


def _bytes_needed(network: Engine) -> int:
    return _BYTES_PER_LOCATION * network.size * (1 + len(network.settings.quantities))
