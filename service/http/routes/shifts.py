"""The locations whose readings have shifted against the others'."""

from scheduler import Engine
from service import queries
from service.http.parameters import Name, RowsQuery
from service.http.routing import Call, InQuery, Role, Router
from service.queries import Subject
from service.replies import Shift, ShiftsReply
from service.values.times import moment

router = Router("Estimates")

_SNAPSHOT_BYTES = 100
"""A request holds this much for each location and quantity while it waits for the search."""


class ShiftsQuery(RowsQuery):
    quantity: Name | None = None
    """List only this quantity's shifts. Default: those of every quantity."""


@router.get("/shifts", Role.VIEWER)
async def get_shifts(call: Call, query: InQuery[ShiftsQuery]) -> ShiftsReply:
    """List the locations whose readings have stepped or drifted away from the others'.

    A real local change looks the same as a faulty sensor. Once you have checked a sensor, set its
    `serviced_at` with `PUT /locations`.
    """

    def size_of(network: Engine) -> int:
        quantities = 1 if query.quantity else len(network.settings.quantities)
        return _SNAPSHOT_BYTES * network.size * quantities

    await call.reserve_reply(query.network, size_of)
    found = await queries.shifts(call.store, Subject(query.network, query.location, query.quantity))
    return ShiftsReply(
        [Shift(it.location, it.quantity, it.kind, moment(it.since), it.size) for it in found]
    )
