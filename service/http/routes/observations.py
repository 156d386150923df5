"""Reporting, correcting, deleting and exporting readings."""

import math
from datetime import datetime
from typing import Annotated, Any

from fastapi import Response
from pydantic import BaseModel, Field

from service import queries, work
from service.errors import Unreadable
from service.http import body, responses
from service.http.parameters import (
    CURSOR_SECONDS,
    LocationName,
    LocationQuery,
    OneQuantityQuery,
    PagedQuery,
    QueryTime,
    RowsQuery,
    example,
)
from service.http.reference import content, json_body
from service.http.routing import Call, InQuery, Role, Router
from service.http.tables import csv_file, json_table
from service.ingest.readings import correct, ingest, note_unreadable
from service.queries import Subject
from service.replies import HistoryPage, Observation, Receipt, Removed
from service.store.events import RemoveReadings

router = Router("Readings")

# The memory to reserve for an export: this much for each row, up to the size of one page.
_BYTES_PER_ROW = 100
_PAGE_BYTES = 1_000_000
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any unique text. A retry with the same key and body is not stored twice, "
    "even if its readings have no `time`.",
    "schema": {"type": "string"},
}


# These two models only describe the body in /docs. It is validated in `ingest/readings.py`.
class Reading(BaseModel, use_attribute_docstrings=True):
    """One reading. Any other fields in the object are ignored."""

    location: LocationName
    value: float | str | None = None
    """A finite number, which may be sent as text. Null means that the location did not answer."""
    values: dict[str, float | str | None] = {}
    """Values by quantity, such as `{"temp": 4.5, "battery": 3.6}`. Ignored if `value` is set."""
    time: datetime | float | None = None
    """When the reading was taken, as RFC 3339 with an offset or as Unix seconds.

    Default: when the request arrives.
    """


class Correction(Reading):
    """A corrected reading. `time` is required, and any other fields in the object are ignored."""

    time: datetime | float
    """The time of the reading to correct, as RFC 3339 with an offset or as Unix seconds."""


class SpanQuery(LocationQuery, OneQuantityQuery):
    since: Annotated[QueryTime, example("2026-01-01T09:00:00Z")]
    """The earliest time to include."""
    until: Annotated[QueryTime, example("2026-01-01T09:00:00Z")]
    """The latest time to include."""


class ObservationsQuery(PagedQuery, RowsQuery):
    since: QueryTime | None = None
    """The earliest time to include."""
    until: QueryTime | None = None
    """The latest time to include."""
    cursor: Annotated[str, Field(pattern=rf"^{CURSOR_SECONDS}_-?[0-9]{{1,10}}$")] | None = None
    """To get the next page, send the `next` value of the previous page."""


@router.post(
    "/observations",
    Role.GATEWAY,
    response_model=Receipt,
    openapi_extra=json_body(Reading | list[Reading], {"location": "dock", "value": 4.5})
    | {"parameters": [_IDEMPOTENCY_KEY]},
)
async def post_observations(call: Call, query: InQuery[OneQuantityQuery]) -> Response:
    """Report one reading, or an array of them.

    The reply is sent once the readings are stored durably. Invalid readings are rejected, and the
    others are still stored. If all are rejected, the status is 422 and the reply also has an error
    message in `detail`.
    """
    data = await body.read(call)
    try:
        items = _as_items(await body.parse_json(data), query.quantity)
    except Unreadable as error:
        await note_unreadable(call.store, query.network, error)
        raise
    # The retry key includes the quantity, since one body may be sent for two quantities.
    retry_key = body.retry_key(call, data, (query.quantity or "").encode())
    return responses.receipt(await ingest(call.store, query.network, items, retry_key=retry_key))


@router.put(
    "/observations",
    Role.OPERATOR,
    response_model=Receipt,
    openapi_extra=json_body(
        Correction | list[Correction],
        {"location": "dock", "value": 4.4, "time": "2026-01-01T09:00:00Z"},
    ),
)
async def put_observations(call: Call, query: InQuery[OneQuantityQuery]) -> Response:
    """Correct a reading, or an array of them.

    Each correction replaces the location's reading at that time, or is added if there is none. It
    stays in place even if a gateway sends the original reading again.
    """
    items = _as_items(await body.read_json(call), query.quantity)
    return responses.receipt(await correct(call.store, query.network, items))


@router.delete("/observations", Role.OPERATOR)
async def delete_observations(call: Call, query: InQuery[SpanQuery]) -> Removed:
    """Delete a location's readings of one quantity from `since` to `until`, both included."""
    event = RemoveReadings(query.location, query.since, query.until, query.quantity)
    return Removed(await call.store.change(query.network, event))


@router.get(
    "/observations", Role.VIEWER, response_model=HistoryPage, responses={200: content("text/csv")}
)
async def get_observations(call: Call, query: InQuery[ObservationsQuery]) -> Response:
    """List the stored readings, oldest first."""
    store, network = call.store, query.network
    await call.reserve_reply(
        network, lambda it: _BYTES_PER_ROW * it.size + min(_PAGE_BYTES, _BYTES_PER_ROW * it.kept)
    )
    snapshot = await queries.snapshot(store, Subject(network, query.location, query.quantity))
    # Readings are ordered by time and then by location id, and a cursor is such a pair.
    after = -math.inf if query.since is None else query.since, -1
    if query.cursor is not None:
        time, _, location_id = query.cursor.partition("_")
        after = max(after, (float(time), int(location_id)))
    until = math.inf if query.until is None else query.until
    tables = snapshot.readings(after[0], until, after_id=after[1])
    if query.format == "csv":
        return csv_file(Observation, tables)
    items = len(snapshot.model.evidence.record) / work.SCANNED_PER_ITEM
    page, last = await store.ask(network, items, queries.history_page, tables, query.limit)
    return json_table(HistoryPage(last and "{!r}_{}".format(*last), []), page)


def _as_items(sent: Any, quantity: str | None) -> list[Any]:
    """List the body's readings. If `quantity` is given, each `value` becomes a reading of it."""
    items = sent if type(sent) is list else [sent]
    for item in items if quantity else ():
        if type(item) is dict and "value" in item and item.get("values") is None:
            item["values"] = {quantity: item.pop("value")}
    return items
