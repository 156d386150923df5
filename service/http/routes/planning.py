"""Planning ahead: the next lists, and when a sleeping node should wake."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from scheduler import MAX_PLAN_STEPS, Engine, Plan
from service import limits
from service.errors import Unusable
from service.http.dependencies import GATEWAY, VIEWER, StoreDep, reserve_reply
from service.http.reference import content
from service.http.replies import uncached
from service.http.schemas import AtQuery, LocationQuery
from service.http.streams import CHUNK_BYTES
from service.http.tables import csv_table, json_lists
from service.http.validation import check_not_ahead
from service.queries import Table
from service.store.schedules import Wanted
from service.values.times import moment

router = APIRouter(tags=["Planning ahead"])

_COPY_BYTES = 1_000
"""A plan works on a copy of the network, of about this much a location and quantity."""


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

    def weigh(network: Engine) -> int:
        return _COPY_BYTES * network.size * len(network.settings.quantities) + CHUNK_BYTES

    await reserve_reply(request, query.network, weigh)
    plan = await store.plan(query.network, Wanted(query.at, query.k, query.gateway), query.steps)
    _moment(plan.until)
    if query.format == "csv":
        return csv_table(_visits(plan))
    return json_lists({}, "steps", ([Step(moment(it.at), it.locations)] for it in plan))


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


def _visits(plan: Plan) -> Iterator[Table]:
    for schedule in plan:
        names = schedule.locations
        lat, lon = plan.positions(names)
        at = np.full(len(names), schedule.at)
        yield {"at": at, "location": np.array(names, object), "lat": lat, "lon": lon}


def _moment(seconds: float) -> datetime:
    try:
        return moment(seconds)
    except (OverflowError, ValueError, OSError):
        raise Unusable("that reaches past the year 9999; check step_seconds") from None
