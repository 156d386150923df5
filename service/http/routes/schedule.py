"""Which locations to poll next."""

from typing import Annotated, Any

from fastapi import Response
from pydantic import Field

from scheduler import MAX_LOCATIONS
from service import limits
from service.errors import Unusable
from service.http.parameters import AtQuery, Name, NameOrEmpty
from service.http.responses import uncached
from service.http.routing import Call, InQuery, Role, Router
from service.replies import ScheduleReply
from service.store.waiting import Wanted
from service.values.times import moment, too_far_ahead

router = Router("Schedule")

_PICK_BYTES = 400
"""The memory to reserve for each location in a schedule."""


class ScheduleQuery(AtQuery):
    k: Annotated[int, Field(ge=1)] | None = None
    """How many locations to poll. Default: the network's `k`."""
    gateway: NameOrEmpty = ""
    """The calling gateway's name. If several gateways share a network, each must send its own."""
    among: tuple[Name, ...] = ()
    """Choose only among these locations. Repeat the parameter for each."""
    preview: bool = False
    """Only show the schedule. The service does not record it or expect its readings."""


@router.get("/schedule", Role.VIEWER, response_model=ScheduleReply)
async def get_schedule(call: Call, query: InQuery[ScheduleQuery]) -> Response:
    """Choose the next k locations to poll.

    Unless `preview` is true, the service records the schedule and expects readings from its
    locations. Repeating the request within the same step then returns the same schedule, and other
    gateways are given different locations where possible.
    """
    preview = query.preview or call.method == "HEAD"
    if not preview:
        call.grant.require(Role.GATEWAY)
        if reason := too_far_ahead(query.at, call.store.now()):
            raise Unusable(f"at: {reason}; add preview=true to look ahead")
    k = query.k and min(query.k, MAX_LOCATIONS)
    if k and k * _PICK_BYTES > limits.SMALL_BYTES:
        await call.reserve_reply(query.network, lambda network: _PICK_BYTES * min(k, network.size))
    wanted = Wanted(query.at, k, query.gateway, query.among or None, preview)
    given = await call.store.schedule(query.network, wanted)
    picks: list[Any] = given.picks  # `Pick` and `Poll` encode to the same JSON
    reply = ScheduleReply(query.network, given.policy, given.phase, moment(given.at), picks)
    return uncached(reply)
