"""Requests for a schedule or a wake-up that wait together, planned so as not to collide."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scheduler import Engine, Parameters, Request, Schedule
from service.errors import Refusal, refusal_for

MOST_TRIES = 100
MOST_WAKE_UPS = 200
"""In one round trip, since each is planned around all those before it."""


class Wanted(NamedTuple):
    """A request for a schedule. `at` is None for now, and `k` for the network's own."""

    at: float | None = None
    k: int | None = None
    gateway: str = ""
    among: tuple[str, ...] | None = None
    preview: bool = False
    sleeper: str | None = None
    """The location that asks when to wake, if that is the request."""

    def request(self, network: Engine, now: float) -> Request:
        """As the scheduler takes it."""
        at = now if self.at is None else self.at
        return network.dispatcher.request(
            at, self.k, self.gateway, self.among, self.at is None, self.sleeper
        )


@dataclass(slots=True)
class Pending:
    """A request that waits for its list."""

    reply: asyncio.Future[Schedule]
    wanted: Wanted
    learned: Mapping[str, Parameters]
    """What the field model had learned when it was queued."""
    tries: int = 0
    """How many round trips it has seen. After one, the mirror holds all that came before it."""


def propose_hand_outs(network: Engine, pending: list[Pending], now: float) -> dict[int, Schedule]:
    """New lists to record, by the request's place. Each asker gets one; its other requests wait.

    Wake-ups and lists share the k polls of a step, so one kind waits for the other's record.
    """
    proposed: dict[int, Schedule] = {}
    unrecorded: list[Schedule] = []
    served: set[tuple[str, str | None]] = set()
    for place, each in enumerate(pending):
        wanted = each.wanted
        if wanted.sleeper is not None and len(unrecorded) >= MOST_WAKE_UPS:
            break
        if wanted.preview or (wanted.gateway, wanted.sleeper) in served:
            continue
        if unrecorded and (wanted.sleeper is None) != (unrecorded[0].wake_at is None):
            continue
        try:
            request = wanted.request(network, now)
        except ValueError:
            continue  # it is refused below, unless the catch-up mends it
        if network.dispatcher.repeat(request) is not None:
            continue
        schedule = network.dispatcher.propose(request, unrecorded, each.learned)
        if schedule.picks:
            proposed[place] = schedule
            unrecorded.append(schedule)
            served.add((wanted.gateway, wanted.sleeper))
    return proposed


def answer_unrecorded(
    network: Engine, pending: list[Pending], now: float
) -> list[Schedule | Refusal | None]:
    """For each request, any answer that needs no record."""
    answers: dict[Wanted, Schedule | Refusal | None] = {}
    for each in pending:
        if each.wanted not in answers:
            answers[each.wanted] = _unrecorded(network, each, now)
    return [answers[each.wanted] for each in pending]


def _unrecorded(network: Engine, pending: Pending, now: float) -> Schedule | Refusal | None:
    """A refusal, a repeat, a preview or an empty list."""
    try:
        request = pending.wanted.request(network, now)
    except ValueError as error:
        return refusal_for(error)
    answer = network.dispatcher.repeat(request)
    if answer is None and (pending.wanted.preview or not network.dispatcher.can_serve(request)):
        return network.dispatcher.propose(request, (), pending.learned)
    return answer
