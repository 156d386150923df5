"""Planning ahead: the next lists, and when a sleeping node should wake."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from scheduler import MAX_PLAN_STEPS, Plan, Schedule
from service import limits
from service.errors import Unusable
from service.http.dependencies import GATEWAY, VIEWER, StoreDep, reserve_reply
from service.http.reference import content
from service.http.replies import Json, csv_table, uncached
from service.http.schemas import AtQuery, LocationQuery
from service.http.validation import check_not_ahead
from service.queries import Table
from service.store.schedules import Wanted
from service.values import moment

router = APIRouter(tags=["Planning ahead"])

_COPY_BYTES = 1_000
"""A plan works on a copy of the network, of about this much a location."""
_NAME_BYTES = 100


class PlanQuery(AtQuery):
    steps: Annotated[int, Field(ge=1, le=MAX_PLAN_STEPS)] = 10
    """How many lists, one `step_seconds` apart."""
    k: Annotated[int, Field(ge=1)] | None = None
    """How many locations a list. Default: the network's `k`."""
    gateway: Annotated[str, Field(max_length=limits.NAME_CHARACTERS)] = ""
    """Whose lists."""
    format: Literal["json", "csv"] = "json"
    """CSV has a row for each visit, with its position."""


class WakeQuery(AtQuery, LocationQuery):
    pass


@dataclass(slots=True)
class Step:
    at: datetime
    locations: list[str]


@dataclass(slots=True)
class PlanReply:
    steps: list[Step]


@dataclass(slots=True)
class WakeReply:
    location: str
    wake_at: datetime
    sleep_seconds: float


@router.get(
    "/plan", dependencies=[VIEWER], response_model=PlanReply, responses={200: content("text/csv")}
)
async def get_plan(
    request: Request, store: StoreDep, query: Annotated[PlanQuery, Query()]
) -> Response:
    """The next lists, each assuming that those before it are read. It records nothing.

    It needs the network's `step_seconds`, which `PUT /networks/{name}` sets.
    """
    await reserve_reply(
        request,
        query.network,
        lambda it: (
            _COPY_BYTES * it.size + _NAME_BYTES * query.steps * min(query.k or it.k, it.size)
        ),
    )
    plan = await store.plan(query.network, Wanted(query.at, query.k, query.gateway), query.steps)
    _moment(plan.until)
    schedules = store.models.each_of(iter(plan))
    if query.format == "csv":
        return await csv_table(_visits(plan, schedules))
    return Json(PlanReply([Step(moment(it.at), it.locations) async for it in schedules]))


@router.get("/wake", dependencies=[GATEWAY], response_model=WakeReply)
async def get_wake(
    request: Request, store: StoreDep, query: Annotated[WakeQuery, Query()]
) -> Response:
    """When a node that has just reported should report next.

    It is recorded as handed out: until the node reports, asking again gives the same time, and
    the node is on no list. It needs the network's `step_seconds`, which
    `PUT /networks/{name}` sets.
    """
    check_not_ahead(query.at, store.now(), "leave it out, or set the clock")
    wanted = Wanted(query.at, preview=request.method == "HEAD", sleeper=query.location)
    given = await store.schedule(query.network, wanted)
    assert given.wake_at is not None
    seconds = round(given.wake_at - given.at, 6)
    whole = int(seconds) if seconds.is_integer() else seconds
    return uncached(WakeReply(query.location, _moment(given.wake_at), whole))


async def _visits(plan: Plan, schedules: AsyncIterator[Schedule]) -> AsyncIterator[Table]:
    async for schedule in schedules:
        names = schedule.locations
        lat, lon = plan.positions(names)
        at = np.full(len(names), schedule.at)
        yield {"at": at, "location": np.array(names, object), "lat": lat, "lon": lon}


def _moment(seconds: float) -> datetime:
    try:
        return moment(seconds)
    except OverflowError:
        raise Unusable("that reaches past the year 9999; check step_seconds") from None
