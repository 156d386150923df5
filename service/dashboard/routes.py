"""What the page reads. Neither route records anything."""

from starlette.responses import Response

from service.dashboard.schemas import Summary, SummaryQuery, Track, TrackQuery
from service.dashboard.summary import summarise
from service.dashboard.track import track
from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json

routes = Routes("Dashboard")


@routes.add("GET", "/dashboard/summary", Role.VIEWER, reply=Summary)
async def get_summary(call: Call, query: SummaryQuery) -> Response:
    """A network at a glance, with one page of its locations.

    It serves the page at `/`, and may change with it.
    """
    return Json(await summarise(call.store, query))


@routes.add("GET", "/dashboard/location", Role.VIEWER, reply=Track)
async def get_track(call: Call, query: TrackQuery) -> Response:
    """One location's recent readings, thinned for a chart.

    It serves the page at `/`, and may change with it.
    """
    return Json(await track(call.store, query))
