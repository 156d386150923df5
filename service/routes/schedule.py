"""What to poll next, and what the unpolled locations would read."""

import numpy as np
from starlette.responses import Response

from scheduler.settings import MAX_LOCATIONS
from service import limits
from service.errors import Unusable
from service.http.access import Role
from service.http.api import Call, Routes
from service.http.replies import Json, json_table
from service.schemas import AtQuery, EstimatesReply, ScheduleQuery, ScheduleReply
from service.values import moment, stamp

routes = Routes("Schedule")

_PICK_BYTES = 400
_ESTIMATE_BYTES = 80


@routes.add("GET", "/schedule", Role.VIEWER, reply=ScheduleReply)
async def get_schedule(call: Call, query: ScheduleQuery) -> Response:
    """The next k locations to poll.

    Unless `preview` is true, the list is recorded as handed out: the same request within the
    same step gets the same list, and no other gateway gets these locations while others are free.
    """
    if not query.preview:
        call.grant.require(Role.GATEWAY)
        if query.at is not None and query.at > call.store.now() + limits.SECONDS_AHEAD:
            raise Unusable(
                f"at is more than ten minutes ahead of the server, {stamp(call.store.now())}; "
                "add preview=true to look ahead"
            )
    k = query.k and min(query.k, MAX_LOCATIONS)
    if k and k * _PICK_BYTES > limits.SMALL_REPLY_BYTES:
        await call.make_room(query.network, lambda seen: _PICK_BYTES * min(k, seen.roster.size))
    plan = await call.store.schedule(
        query.network, query.at, k, query.gateway, query.among or None, query.preview
    )
    reply = Json(ScheduleReply(query.network, plan.policy, plan.phase, moment(plan.at), plan.picks))
    reply.raw_headers.append((b"cache-control", b"no-store"))
    return reply


@routes.add("GET", "/estimates", Role.VIEWER, reply=EstimatesReply)
async def get_estimates(call: Call, query: AtQuery) -> Response:
    """What every location would read now, polled or not, with a 90% interval."""
    await call.make_room(query.network, lambda network: _ESTIMATE_BYTES * network.roster.size)
    found = await call.store.estimates(query.network, query.at)
    return json_table(
        {"network": query.network, "at": moment(found.at)},
        "locations",
        {
            "location": np.array(found.locations, object),
            "estimate": found.estimate,
            "sd": found.sd,
            "low": found.low,
            "high": found.high,
            "age_seconds": found.age_seconds,
        },
    )
