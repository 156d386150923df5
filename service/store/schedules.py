"""Requests for a schedule that wait together, planned so that their lists do not collide."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from scheduler import Network, Parameters, Request, Schedule

MOST_TRIES = 100


class Wanted(NamedTuple):
    """A request for a schedule. `at` is None for now, and `k` for the network's own."""

    at: float | None = None
    k: int | None = None
    gateway: str = ""
    among: tuple[str, ...] | None = None
    preview: bool = False

    def request(self, network: Network, now: float) -> Request:
        """As the scheduler takes it."""
        at = now if self.at is None else self.at
        return network.request(at, self.k, self.gateway, self.among, live=self.at is None)


@dataclass(slots=True)
class Pending:
    """A request that waits for its list."""

    reply: asyncio.Future[Schedule]
    wanted: Wanted
    learned: Mapping[str, Parameters]
    """What the field model had learned when it was queued."""
    tries: int = 0
    """How many round trips it has seen. After one, the mirror holds all that came before it."""


def propose_hand_outs(network: Network, pending: list[Pending], now: float) -> dict[int, Schedule]:
    """New lists to record, by the request's place. A gateway gets one; its other requests wait."""
    proposed: dict[int, Schedule] = {}
    promised: list[str] = []
    served: set[str] = set()
    for place, each in enumerate(pending):
        if each.wanted.preview or each.wanted.gateway in served:
            continue
        request = each.wanted.request(network, now)
        if network.repeat(request) is not None:
            continue
        schedule = network.propose(request, promised, each.learned)
        if schedule.picks:
            proposed[place] = schedule
            promised += schedule.locations
            served.add(each.wanted.gateway)
    return proposed


def answer_unrecorded(
    network: Network, pending: list[Pending], now: float
) -> list[Schedule | None]:
    """For each request, the answer that needs no record: a preview, a repeat or an empty list."""
    answers: dict[Wanted, Schedule | None] = {}
    for each in pending:
        if each.wanted not in answers:
            request = each.wanted.request(network, now)
            answer = network.repeat(request)
            if answer is None and (each.wanted.preview or not network.can_serve(request)):
                answer = network.propose(request, (), each.learned)
            answers[each.wanted] = answer
    return [answers[each.wanted] for each in pending]
