"""What the locations would read, polled or not."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from service import queries
from service.http.dependencies import VIEWER, StoreDep, reserve_reply
from service.http.reference import content
from service.http.replies import csv_table, json_table
from service.http.schemas import EstimatesQuery, EstimatesReply, SeriesPage, SeriesQuery
from service.queries import Grid, SeriesReader
from service.values import moment

router = APIRouter(tags=["Estimates"])

_CELL_BYTES = 150


@router.get("/estimates", dependencies=[VIEWER], response_model=EstimatesReply)
async def get_estimates(
    request: Request, store: StoreDep, query: Annotated[EstimatesQuery, Query()]
) -> Response:
    """What every location would read, with a 90% interval.

    For a past time, the estimates rest on the readings before and after it.
    """
    await reserve_reply(request, query.network, lambda network: _CELL_BYTES * network.size)
    found = await queries.estimates(store, query.subject(), query.at)
    head = {"network": query.network, "at": moment(found.at)}
    return json_table(head, "locations", queries.estimates_table(found))


@router.get(
    "/series",
    dependencies=[VIEWER],
    response_model=SeriesPage,
    responses={200: content("text/csv")},
)
async def get_series(
    request: Request, store: StoreDep, query: Annotated[SeriesQuery, Query()]
) -> Response:
    """Estimates on a grid of times with no gaps, by time and then by location."""
    cells = queries.SERIES_CELLS_AT_A_TIME if query.format == "csv" else query.limit
    await reserve_reply(request, query.network, lambda it: _CELL_BYTES * (it.size + cells))
    until = store.now() if query.until is None else query.until
    since, place = query.since, (0, 0)
    if query.cursor is not None:  # it holds `since`, as the history's start may move between pages
        first, step, column = query.cursor.split("_")
        since, place = float(first), (int(step), int(column))
    reader = await SeriesReader.open(
        store, query.subject(), Grid(since, until, query.every), place[0]
    )
    if query.format == "csv":
        return await csv_table(reader.tables(place))
    table, rest = await reader.page(place, query.limit)
    return json_table({"next": rest and "{!r}_{}_{}".format(reader.since, *rest)}, "series", table)
