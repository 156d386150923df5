"""Estimates of what the locations would read, whether or not they were polled."""

from typing import Annotated

from fastapi import Response
from pydantic import BeforeValidator, Field, FiniteFloat

from scheduler import MAP_CELLS, MAX_MAP_CELLS, Engine, seconds_in
from service import queries
from service.http.parameters import (
    CURSOR_SECONDS,
    AtQuery,
    OneQuantityQuery,
    PagedQuery,
    QueryTime,
    RowsQuery,
)
from service.http.reference import content
from service.http.routing import Call, InQuery, Role, Router
from service.http.streams import CHUNK_BYTES
from service.http.tables import csv_file, geojson_points, json_table, json_tables
from service.queries import SeriesRow, Subject
from service.replies import Cell, EstimatesReply, MapReply, PointEstimate, SeriesPage
from service.values.times import moment

router = Router("Estimates")

# The memory to reserve for a reply, for each location, each row of a series and each cell of a map.
_BYTES_PER_LOCATION = 150
_BYTES_PER_ROW = 80
_BYTES_PER_CELL = 500
_CURSOR = rf"^{CURSOR_SECONDS}_{CURSOR_SECONDS}_[0-9]{{1,10}}_[0-9]{{1,6}}$"
_AS_SECONDS = BeforeValidator(seconds_in, json_schema_input_type=float | str)


class ChancesQuery(OneQuantityQuery):
    above: FiniteFloat | None = None
    """Add `chance_above`, the probability of being above this value.

    For this request, it overrides any `above` threshold in the settings.
    """
    below: FiniteFloat | None = None
    """Add `chance_below`, the probability of being below this value.

    For this request, it overrides any `below` threshold in the settings.
    """


class EstimatedRowsQuery(ChancesQuery, RowsQuery):
    def subject(self) -> Subject:
        """The network, locations, quantity and thresholds that the query names."""
        return Subject(self.network, self.location, self.quantity, self.above, self.below)


class WithinQuery(AtQuery):
    within: Annotated[FiniteFloat, Field(ge=0, le=1e10), _AS_SECONDS] | None = None
    """Add the chance of being beyond a threshold at any step from `at` to this much later.

    Give seconds, or a duration such as `30m` or `3h`. Default: the setting `warn_within_seconds`.
    """


class EstimatesQuery(WithinQuery, EstimatedRowsQuery):
    pass


class SeriesQuery(PagedQuery, EstimatedRowsQuery):
    since: QueryTime | None = None
    """The first time in the series.

    Default: the time of the oldest reading, ignoring readings from a device whose clock was unset.
    """
    until: QueryTime | None = None
    """The latest time that may be included. Default: now. A later time gives a forecast."""
    every: Annotated[FiniteFloat, Field(ge=1e-6, le=1e11), _AS_SECONDS] | None = None
    """The interval between the series' times, in seconds or as `30s`, `5m`, `1h` or `1d`.

    Default: the network's `step_seconds`, or else the usual time between two readings of a
    location.
    """
    cursor: Annotated[str, Field(pattern=_CURSOR)] | None = None
    """To get the next page, send the `next` value of the previous page."""


class MapQuery(WithinQuery, ChancesQuery):
    cells: Annotated[int, Field(ge=1, le=MAX_MAP_CELLS)] = MAP_CELLS
    """The most points on the whole map."""


@router.get("/estimates", Role.VIEWER, response_model=EstimatesReply)
async def get_estimates(call: Call, query: InQuery[EstimatesQuery]) -> Response:
    """Estimate what every location would read, with a 90% interval.

    An estimate for a past time uses the readings both before and after that time.
    """
    await call.reserve_reply(query.network, lambda network: _BYTES_PER_LOCATION * network.size)
    found = await queries.estimates(call.store, query.subject(), query.at, query.within)
    reply = EstimatesReply(query.network, moment(found.at), [])
    return json_table(reply, found.columns())


@router.get("/series", Role.VIEWER, response_model=SeriesPage, responses={200: content("text/csv")})
async def get_series(call: Call, query: InQuery[SeriesQuery]) -> Response:
    """Estimate what every location would read at evenly spaced times.

    Rows are sorted by time, and then by location.
    """

    def size_of(network: Engine) -> int:
        piece = queries.rows_per_piece(len(query.location) or network.size)
        rows = piece if query.format == "csv" else query.limit
        return _BYTES_PER_LOCATION * network.size + _BYTES_PER_ROW * rows + CHUNK_BYTES

    await call.reserve_reply(query.network, size_of)
    until = call.store.now() if query.until is None else query.until
    since, every, start = query.since, query.every, SeriesRow(0, 0)
    if query.cursor is not None:
        # The cursor carries `since` and `every`, because new readings can change their defaults.
        first, gap, step, column = query.cursor.split("_")
        since, every, start = float(first), float(gap), SeriesRow(int(step), int(column))
    grid = await queries.grid(call.store, query.subject(), since, until, every)
    last = SeriesRow(grid.count, 0)
    if query.format == "csv":
        return csv_file(Cell, queries.series_pieces(grid, start, last))
    end = queries.page_end(grid, start, query.limit)
    cursor = f"{grid.since!r}_{grid.every!r}_{end.step}_{end.column}" if end < last else None
    return json_tables(SeriesPage(cursor, []), queries.series_pieces(grid, start, end))


@router.get("/map", Role.VIEWER, response_model=MapReply)
async def get_map(call: Call, query: InQuery[MapQuery]) -> Response:
    """Estimate what a sensor would read at each point of a grid over the network, as GeoJSON.

    It rests on the locations that have a `lat` and a `lon`, which `PUT /locations` sets.
    """

    def size_of(network: Engine) -> int:
        return _BYTES_PER_LOCATION * network.size + _BYTES_PER_CELL * query.cells + CHUNK_BYTES

    await call.reserve_reply(query.network, size_of)
    subject = Subject(query.network, (), query.quantity, query.above, query.below)
    found = await queries.estimates_on_map(call.store, subject, query.at, query.cells, query.within)
    rows, columns = found.shape
    members = {"network": query.network, "at": moment(found.at), "rows": rows, "columns": columns}
    if found.bounds:
        members["bbox"] = found.bounds
    return geojson_points(members, PointEstimate, found.columns())
