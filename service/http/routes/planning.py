"""Planning ahead: the next schedules, and when a sleeping node should wake."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import numpy as np
from fastapi import Response
from pydantic import Field

from scheduler import MAX_PLAN_STEPS, Engine, Plan
from service.errors import Unusable
from service.http.parameters import AtQuery, LocationQuery, NameOrEmpty
from service.http.reference import content
from service.http.responses import uncached
from service.http.routing import Call, InQuery, Role, Router
from service.http.streams import CHUNK_BYTES
from service.http.tables import csv_file, json_lists
from service.queries import Table
from service.replies import PlanReply, Step, WakeReply
from service.store.waiting import Wanted
from service.values.times import moment, too_far_ahead

router = Router("Planning ahead")

_COPY_BYTES = 1_000
"""Planning copies the network. The copy takes about this many bytes per location and quantity."""


class PlanQuery(AtQuery):
    steps: Annotated[int, Field(ge=1, le=MAX_PLAN_STEPS)] = 10
    """How many steps to plan. They are `step_seconds` apart."""
    k: Annotated[int, Field(ge=1)] | None = None
    """How many locations to poll at each step. Default: the network's `k`."""
    gateway: NameOrEmpty = ""
    """The name of the gateway to plan for."""
    format: Literal["json", "csv"] = "json"
    """The reply's format. CSV has a row for each planned poll, with the location's position."""


class WakeQuery(AtQuery, LocationQuery):
    pass


@dataclass
class Visit:
    """A row of a plan in CSV."""

    at: datetime
    location: str
    lat: float | None
    lon: float | None


@router.get("/plan", Role.VIEWER, response_model=PlanReply, responses={200: content("text/csv")})
async def get_plan(call: Call, query: InQuery[PlanQuery]) -> Response:
    """Plan which locations to poll in each of the next steps.

    The plan assumes that each step's polls are answered before the next step. The service does not
    record the plan or wait for its readings. The network must have a `step_seconds`, which `PUT
    /networks/{name}` sets.
    """

    def size_of(network: Engine) -> int:
        return _COPY_BYTES * network.size * len(network.settings.quantities) + CHUNK_BYTES

    await call.reserve_reply(query.network, size_of)
    wanted = Wanted(query.at, query.k, query.gateway)
    plan = await call.store.plan(query.network, wanted, query.steps)
    _checked_moment(plan.until)  # check now: an error cannot be sent once streaming starts
    if query.format == "csv":
        return csv_file(Visit, _visits(plan))
    return json_lists(PlanReply([]), ([Step(moment(it.at), it.locations)] for it in plan))


@router.get("/wake", Role.GATEWAY, response_model=WakeReply)
async def get_wake(call: Call, query: InQuery[WakeQuery]) -> Response:
    """Say when a sleeping node, which has just reported, should wake and report again.

    The service records that time and expects a reading then. Until the node reports, asking again
    gives the same time, and the node is left out of schedules. The network must have a
    `step_seconds`, which `PUT /networks/{name}` sets.

    A location with `watches` also gets `bands`. It reports early if a reading leaves its band.
    """
    if reason := too_far_ahead(query.at, call.store.now()):
        raise Unusable(f"at: {reason}; leave it out, or set the clock")
    wanted = Wanted(query.at, preview=call.method == "HEAD", sleeper=query.location)
    given = await call.store.schedule(query.network, wanted)
    assert given.wake_at is not None
    seconds = round(given.wake_at - given.at, 6)
    reply = {
        "location": query.location,
        "wake_at": _checked_moment(given.wake_at),
        "sleep_seconds": int(seconds) if seconds.is_integer() else seconds,
    }
    return uncached(reply if given.bands is None else reply | {"bands": given.bands})


def _visits(plan: Plan) -> Iterator[Table]:
    for schedule in plan:
        names = schedule.locations
        lat, lon = plan.positions(names)
        at = np.full(len(names), schedule.at)
        yield {"at": at, "location": np.array(names, object), "lat": lat, "lon": lon}


def _checked_moment(seconds: float) -> datetime:
    try:
        return moment(seconds)
    except (OverflowError, ValueError, OSError):
        raise Unusable("the answer would be past the year 9999; check step_seconds") from None
