"""What to poll next, and what the unpolled locations would read."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response

from scheduler.settings import MAX_LOCATIONS
from service import limits
from service.errors import Unusable
from service.http.access import Role
from service.http.dependencies import VIEWER, StoreDep, reserve_reply
from service.http.replies import Json, json_table
from service.http.schemas import AtQuery, EstimatesReply, ScheduleQuery, ScheduleReply
from service.values import moment, stamp

router = APIRouter(tags=["Schedule"])

_PICK_BYTES = 400
_ESTIMATE_BYTES = 80


@router.get("/schedule", dependencies=[VIEWER], response_model=ScheduleReply)
async def get_schedule(
    request: Request, store: StoreDep, query: Annotated[ScheduleQuery, Query()]
) -> Response:
    """The next k locations to poll.

    Unless `preview` is true, the list is recorded as handed out: the same request within the
    same step gets the same list, and no other gateway gets these locations while others are free.
    """
    preview = query.preview or request.method == "HEAD"
    if not preview:
        request.auth.require(Role.GATEWAY)
        if query.at is not None and query.at > store.now() + limits.SECONDS_AHEAD:
            raise Unusable(
                f"at is more than ten minutes ahead of the server, {stamp(store.now())}; "
                "add preview=true to look ahead"
            )
    k = query.k and min(query.k, MAX_LOCATIONS)
    if k and k * _PICK_BYTES > limits.SMALL_BYTES:
        await reserve_reply(
            request, query.network, lambda seen: _PICK_BYTES * min(k, seen.roster.size)
        )
    plan = await store.schedule(
        query.network, query.at, k, query.gateway, query.among or None, preview
    )
    reply = Json(ScheduleReply(query.network, plan.policy, plan.phase, moment(plan.at), plan.picks))
    reply.raw_headers.append((b"cache-control", b"no-store"))
    return reply


@router.get("/estimates", dependencies=[VIEWER], response_model=EstimatesReply)
async def get_estimates(
    request: Request, store: StoreDep, query: Annotated[AtQuery, Query()]
) -> Response:
    """What every location would read now, polled or not, with a 90% interval."""
    await reserve_reply(
        request, query.network, lambda network: _ESTIMATE_BYTES * network.roster.size
    )
    found = await store.estimates(query.network, query.at)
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
