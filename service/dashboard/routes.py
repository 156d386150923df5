"""What the page reads. Neither route records anything."""

from starlette.responses import Response

from scheduler import Network
from service.dashboard.recent import MOST_ROWS
from service.dashboard.schemas import Summary, SummaryQuery, Track, TrackQuery
from service.dashboard.summary import summarise
from service.dashboard.track import track
from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json

routes = Routes("Dashboard")

_BYTES_PER_LOCATION = 300
_BYTES_PER_ROW = 100


@routes.add("GET", "/dashboard/summary", Role.VIEWER, reply=Summary)
async def get_summary(call: Call, query: SummaryQuery) -> Response:
    """A network at a glance, with one page of its locations.

    It serves the page at `/`, and may change with it.
    """
    await call.make_room(query.network, _bytes_needed)
    return Json(await summarise(call.store, query))


@routes.add("GET", "/dashboard/location", Role.VIEWER, reply=Track)
async def get_track(call: Call, query: TrackQuery) -> Response:
    """One location's recent readings, thinned for a chart.

    It serves the page at `/`, and may change with it.
    """
    await call.make_room(query.network, _bytes_needed)
    return Json(await track(call.store, query))


def _bytes_needed(network: Network) -> int:
    rows = min(network.log.end, MOST_ROWS)
    return _BYTES_PER_LOCATION * network.roster.size + _BYTES_PER_ROW * rows
