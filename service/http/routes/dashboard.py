"""The routes that the web page reads."""

from typing import Any

from scheduler import MAP_CELLS, Engine
from service import queries
from service.dashboard.map import surface_of
from service.dashboard.shifts import shifts_panel
from service.dashboard.summary import PageChoices, summarise
from service.http.parameters import AtQuery, Name, OneQuantityQuery
from service.http.routing import Call, InQuery, Role, Router

router = Router("Dashboard")

_BYTES_PER_LOCATION = 300


class SummaryQuery(PageChoices, OneQuantityQuery):
    pass


class ShiftsChartQuery(OneQuantityQuery):
    location: Name | None = None
    """The location whose shift to chart. Default: the one that shifted last."""


class SurfaceQuery(AtQuery, OneQuantityQuery):
    pass


@router.get("/dashboard/summary", Role.VIEWER)
async def get_summary(call: Call, query: InQuery[SummaryQuery]) -> dict[str, Any]:
    """Get the data that the dashboard at `/` shows. This changes nothing.

    The reply's format may change in any release, so programs should use the other routes.
    """
    await call.reserve_reply(query.network, _bytes_needed)
    return await summarise(call.store, query.network, query.quantity, query)


@router.get("/dashboard/shifts", Role.VIEWER)
async def get_shifts_panel(call: Call, query: InQuery[ShiftsChartQuery]) -> dict[str, Any] | None:
    """Get the dashboard's shifts, in all quantities. Programs should use `GET /shifts`."""
    shifts = await queries.shifts(call.store, queries.Subject(query.network))
    return shifts_panel(shifts, query.quantity, query.location)


@router.get("/dashboard/surface", Role.VIEWER)
async def get_surface(call: Call, query: InQuery[SurfaceQuery]) -> dict[str, Any]:
    """Get the figures that the dashboard's map draws. Programs should use `GET /map`."""
    subject = queries.Subject(query.network, quantity=query.quantity)
    # The map shows the present, and looking ahead from every cell would cost ten times as much.
    return surface_of(await queries.estimates_on_map(call.store, subject, query.at, MAP_CELLS, 0))


def _bytes_needed(network: Engine) -> int:
    return _BYTES_PER_LOCATION * network.size * (1 + len(network.settings.quantities))
