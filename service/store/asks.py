"""Requests for a schedule that wait together, planned so that their lists do not collide."""

import asyncio
from dataclasses import dataclass

from scheduler import Network, Schedule
from scheduler.schedule import Ask

MOST_TRIES = 100


@dataclass(slots=True)
class Asking:
    """A request for a schedule. `at` is None for now, and `k` for the network's own."""

    reply: asyncio.Future[Schedule]
    at: float | None
    k: int | None
    gateway: str
    among: tuple[str, ...] | None
    preview: bool
    tries: int = 0
    """How many round trips it has seen. After one, the mirror holds all that came before it."""

    def ask(self, network: Network, now: float) -> Ask:
        """The request as the scheduler takes it."""
        live = self.at is None
        at = now if self.at is None else self.at
        return network.ask(at, self.k, self.gateway, self.among, live)


def plan_hand_outs(network: Network, askings: list[Asking], now: float) -> dict[int, Schedule]:
    """New lists to record, by the asking's place. A gateway gets one; its other requests wait."""
    planned: dict[int, Schedule] = {}
    promised: list[int] = []
    served: set[str] = set()
    for place, asking in enumerate(askings):
        if asking.preview or asking.gateway in served:
            continue
        ask = asking.ask(network, now)
        if network.repeat(ask) is not None:
            continue
        schedule = network.plan(ask, promised)
        rows = [network.roster.rows[pick.location] for pick in schedule.picks]
        # A promise does not start a location's min_interval, so that list waits for the record.
        if rows and not _breaks_interval(network, rows, promised):
            planned[place] = schedule
            promised += rows
            served.add(asking.gateway)
    return planned


def answer_unrecorded(network: Network, askings: list[Asking], now: float) -> list[Schedule | None]:
    """For each asking, the answer that needs no record: a preview, a repeat or an empty list."""
    answers: dict[tuple[object, ...], Schedule | None] = {}
    requests = [(each.at, each.k, each.gateway, each.among, each.preview) for each in askings]
    for request, asking in zip(requests, askings, strict=True):
        if request not in answers:
            answers[request] = _unrecorded(network, asking.ask(network, now), asking.preview)
    return [answers[request] for request in requests]


def _unrecorded(network: Network, ask: Ask, preview: bool) -> Schedule | None:
    if (repeated := network.repeat(ask)) is not None:
        return repeated
    return network.plan(ask) if preview or not network.can_serve(ask) else None


def _breaks_interval(network: Network, rows: list[int], promised: list[int]) -> bool:
    interval = network.roster.cells.min_interval_seconds
    protected = {row for row in rows if interval[row]}
    return bool(protected) and not protected.isdisjoint(promised)
