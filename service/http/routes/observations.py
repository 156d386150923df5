"""Readings in, and their history out."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from service import queries, work
from service.errors import Unreadable
from service.http import body, replies
from service.http.dependencies import GATEWAY, OPERATOR, VIEWER, StoreDep, reserve_reply
from service.http.reference import content, json_body
from service.http.schemas import (
    Correction,
    HistoryPage,
    HistoryQuery,
    OneQuantityQuery,
    Reading,
    Removed,
    SpanQuery,
)
from service.http.tables import csv_table, json_table
from service.ingest.readings import Receipt, correct, ingest, note_unreadable
from service.queries import Subject, Table
from service.store.events import RemoveReadings

router = APIRouter(tags=["Readings"])

_COLUMNS = ("time", "location", "value")
_BYTES_PER_LOCATION = 100
_PAGE_BYTES = 1_000_000

_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Makes a retry of the same body safe for readings that carry no time.",
    "schema": {"type": "string"},
}


@router.post(
    "/observations",
    dependencies=[GATEWAY],
    response_model=Receipt,
    openapi_extra=json_body(Reading | list[Reading], {"location": "dock", "value": 4.5})
    | {"parameters": [_IDEMPOTENCY_KEY]},
)
async def post_observations(
    request: Request, store: StoreDep, query: Annotated[OneQuantityQuery, Query()]
) -> Response:
    """Report one reading, or an array of them.

    The reply comes once they are durable. One bad item never blocks the rest; when every item is
    rejected, the same body comes with status 422 and a `detail`.
    """
    data = await body.read(request)
    try:
        items = await body.parse_json(data)
    except Unreadable as error:
        await note_unreadable(store, query.network, error)
        raise
    # The same body under another quantity is no retry.
    retry_key = body.retry_key(request, data + (query.quantity or "").encode())
    items = _as_items(items, query.quantity)
    return replies.receipt(await ingest(store, query.network, items, retry_key=retry_key))


@router.put(
    "/observations",
    dependencies=[OPERATOR],
    response_model=Receipt,
    openapi_extra=json_body(
        Correction | list[Correction],
        {"location": "dock", "value": 4.4, "time": "2026-01-01T09:00:00Z"},
    ),
)
async def put_observations(
    request: Request, store: StoreDep, query: Annotated[OneQuantityQuery, Query()]
) -> Response:
    """Correct a reading, or an array of them.

    Each replaces or adds a reading at its time. Resending the old one undoes nothing.
    """
    items = _as_items(await body.read_json(request), query.quantity)
    return replies.receipt(await correct(store, query.network, items))


@router.delete("/observations", dependencies=[OPERATOR])
async def delete_observations(store: StoreDep, query: Annotated[SpanQuery, Query()]) -> Removed:
    """Remove a location's readings of one quantity from `since` to `until`, both included."""
    event = RemoveReadings(query.location, query.since, query.until, query.quantity)
    return Removed(await store.change(query.network, event))


@router.get(
    "/observations",
    dependencies=[VIEWER],
    response_model=HistoryPage,
    responses={200: content("text/csv")},
)
async def get_observations(
    request: Request, store: StoreDep, query: Annotated[HistoryQuery, Query()]
) -> Response:
    """The kept history, oldest first, each reading once."""
    await reserve_reply(
        request,
        query.network,
        lambda it: _BYTES_PER_LOCATION * it.size + min(_PAGE_BYTES, 100 * it.kept),
    )
    taken = await queries.snapshot(store, Subject(query.network, query.location, query.quantity))
    after = -math.inf if query.since is None else query.since, -1
    if query.cursor is not None:
        time, _, location_id = query.cursor.partition("_")
        after = max(after, (float(time), int(location_id)))
    until = math.inf if query.until is None else query.until
    tables = taken.readings(after[0], until, after_id=after[1])

    def exported() -> Iterator[Table]:
        yield {name: np.empty(0) for name in _COLUMNS}
        for table in tables:
            yield {name: table[name] for name in _COLUMNS}

    if query.format == "csv":
        return csv_table(exported())
    items = len(taken.model.evidence.record) / work.SCANNED_PER_ITEM
    page, last = await store.ask(query.network, items, queries.history_page, tables, query.limit)
    return json_table({"next": last and "{!r}_{}".format(*last)}, "observations", page)


def _as_items(sent: Any, quantity: str | None) -> list[Any]:
    """A list, in which a plain `value` belongs to the quantity that the query names."""
    items = sent if type(sent) is list else [sent]
    for item in items if quantity else ():
        if type(item) is dict and "value" in item and item.get("values") is None:
            item["values"] = {quantity: item.pop("value")}
    return items
