"""What the locations would read, polled or not."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from scheduler import Engine
from service import queries
from service.http.dependencies import VIEWER, StoreDep, reserve_reply
from service.http.reference import content
from service.http.schemas import EstimatesQuery, EstimatesReply, SeriesPage, SeriesQuery
from service.http.streams import CHUNK_BYTES
from service.http.tables import csv_table, json_table, json_tables
from service.queries import Place
from service.values.times import moment

router = APIRouter(tags=["Estimates"])

_LOCATION_BYTES = 150
_CELL_BYTES = 80


@router.get("/estimates", dependencies=[VIEWER], response_model=EstimatesReply)
async def get_estimates(
    request: Request, store: StoreDep, query: Annotated[EstimatesQuery, Query()]
) -> Response:
    """What every location would read, with a 90% interval.

    For a past time, the estimates rest on the readings before and after it.
    """
    await reserve_reply(request, query.network, lambda network: _LOCATION_BYTES * network.size)
    found = await queries.estimates(store, query.subject(), query.at)
    head = {"network": query.network, "at": moment(found.at)}
    return json_table(head, "locations", found.columns())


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

    def weigh(network: Engine) -> int:
        piece = queries.piece_cells(len(query.location) or network.size)
        cells = piece if query.format == "csv" else query.limit
        return _LOCATION_BYTES * network.size + _CELL_BYTES * cells + CHUNK_BYTES

    await reserve_reply(request, query.network, weigh)
    until = store.now() if query.until is None else query.until
    since, every, start = query.since, query.every, Place(0, 0)
    if query.cursor is not None:  # it holds the grid, whose defaults may move between pages
        first, gap, step, column = query.cursor.split("_")
        since, every, start = float(first), float(gap), Place(int(step), int(column))
    grid = await queries.grid(store, query.subject(), since, until, every)
    last = Place(grid.count, 0)
    if query.format == "csv":
        return csv_table(queries.series_pieces(grid, start, last))
    end = queries.page_end(grid, start, query.limit)
    rest = f"{grid.since!r}_{grid.every!r}_{end.step}_{end.column}" if end < last else None
    return json_tables({"next": rest}, "series", queries.series_pieces(grid, start, end))
