"""The route that the web page reads."""

from typing import Any

from scheduler import Engine
from service.dashboard.summary import PageChoices, summarise
from service.http.parameters import OneQuantityQuery
from service.http.routing import Call, InQuery, Role, Router

router = Router("Dashboard")

_BYTES_PER_LOCATION = 300


class SummaryQuery(PageChoices, OneQuantityQuery):
    pass


@router.get("/dashboard/summary", Role.VIEWER)
async def get_summary(call: Call, query: InQuery[SummaryQuery]) -> dict[str, Any]:
    """Get the data that the dashboard at `/` shows. This changes nothing.

    The reply's format may change in any release, so programs should use the other routes.
    """
    await call.reserve_reply(query.network, _bytes_needed)
    return await summarise(call.store, query.network, query.quantity, query)


def _bytes_needed(network: Engine) -> int:
    return _BYTES_PER_LOCATION * network.size * (1 + len(network.settings.quantities))
