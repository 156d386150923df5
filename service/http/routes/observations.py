"""Readings in, and their history out."""

import math
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from service.http import body, replies
from service.http.dependencies import GATEWAY, VIEWER, StoreDep, reserve_reply
from service.http.reference import content, json_body
from service.http.replies import Table, csv_table, json_table
from service.http.schemas import HistoryPage, HistoryQuery, NetworkQuery, Reading
from service.ingest import Receipt, ingest
from service.store.history import Cursor, History

router = APIRouter(tags=["Readings"])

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
    request: Request, store: StoreDep, query: Annotated[NetworkQuery, Query()]
) -> Response:
    """Report one reading, or an array of them.

    The reply comes once they are durable. One bad item never blocks the rest; when every item is
    rejected, the same body comes with status 422 and a `detail`.
    """
    data = await body.read(request)
    items = await body.parse_json(data)
    items = items if type(items) is list else [items]
    receipt = await ingest(store, query.network, items, retry_key=body.retry_key(request, data))
    return replies.receipt(receipt)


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
    await reserve_reply(request, query.network, History.working_bytes)
    history = await store.look(
        query.network, lambda mirror: History(mirror.fold, mirror.journal, query.location)
    )
    after = Cursor(-math.inf if query.since is None else query.since)
    if query.cursor is not None:
        after = max(after, Cursor.parse(query.cursor))
    until = math.inf if query.until is None else query.until

    if query.format == "csv":

        async def tables() -> AsyncIterator[Table]:
            async for rows, _ in history.stretches(after, until):
                yield history.columns(rows)

        return csv_table(["time", "location", "value"], tables())
    rows, resume = await history.page(after, until, query.limit)
    return json_table({"next": resume and str(resume)}, "observations", history.columns(rows))
