"""What to poll next."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from scheduler import MAX_LOCATIONS
from service import limits
from service.http.access import Role
from service.http.dependencies import VIEWER, StoreDep, reserve_reply
from service.http.replies import uncached
from service.http.schemas import Poll, ScheduleQuery, ScheduleReply
from service.http.validation import check_not_ahead
from service.store.schedules import Wanted
from service.values.times import moment

router = APIRouter(tags=["Schedule"])

_PICK_BYTES = 400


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
        check_not_ahead(query.at, store.now(), "add preview=true to look ahead")
    k = query.k and min(query.k, MAX_LOCATIONS)
    if k and k * _PICK_BYTES > limits.SMALL_BYTES:
        await reserve_reply(request, query.network, lambda seen: _PICK_BYTES * min(k, seen.size))
    wanted = Wanted(query.at, k, query.gateway, query.among or None, preview)
    plan = await store.schedule(query.network, wanted)
    polls = [Poll(it.location, it.score, it.evar, it.reason, it.age_seconds) for it in plan.picks]
    return uncached(ScheduleReply(query.network, plan.policy, plan.phase, moment(plan.at), polls))
