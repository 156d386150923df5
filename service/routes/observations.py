"""Readings in, and their history out."""

import math
from collections.abc import AsyncIterator

from starlette.responses import Response

from service.http.access import Role
from service.http.api import Call, Routes
from service.http.body import parse_json
from service.http.replies import Table, csv_table, json_table
from service.ingest import Receipt, ingest
from service.schemas import HistoryPage, HistoryQuery, NetworkQuery, Reading
from service.store.history import Cursor, History

routes = Routes("Readings")

_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Makes a retry of the same body safe for readings that carry no time.",
    "schema": {"type": "string"},
}
_CSV = {"200": {"content": {"text/csv": {"schema": {"type": "string"}}}}}


@routes.add(
    "POST",
    "/observations",
    Role.GATEWAY,
    body=Reading | list[Reading],
    reply=Receipt,
    extra={"parameters": [_IDEMPOTENCY_KEY]},
)
async def post_observations(call: Call, query: NetworkQuery) -> Response:
    """Report one reading, or an array of them.

    The reply comes once they are durable. One bad item never blocks the rest; when every item is
    rejected, the same body comes with status 422 and a `detail`.
    """
    data = await call.body.read()
    items = await parse_json(data)
    items = items if type(items) is list else [items]
    receipt = await ingest(call.store, query.network, items, retry_key=call.retry_key(data))
    return receipt.reply()


@routes.add("GET", "/observations", Role.VIEWER, reply=HistoryPage, extra={"responses": _CSV})
async def get_observations(call: Call, query: HistoryQuery) -> Response:
    """The kept history, oldest first, each reading once."""
    await call.make_room(query.network, History.working_bytes)
    history = await call.store.look(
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
