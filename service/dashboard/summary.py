"""A network at a glance: counts, the next list, the map and one page of locations."""

import math
from collections.abc import Iterable
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from scheduler import UNWELL, Array
from service.dashboard.estimates import Figures, learn_in_time
from service.dashboard.gateways import gateways_of
from service.dashboard.positions import map_of
from service.dashboard.readings import Points, thinned
from service.dashboard.schemas import (
    Crossing,
    GatewayLine,
    NextPoll,
    Side,
    Summary,
    SummaryQuery,
    Trouble,
)
from service.dashboard.view import NetworkView
from service.demo import is_simulated
from service.store import Store
from service.store.schedules import Wanted

NEXT_SHOWN = 8
NAMES_SHOWN = 3
GATEWAYS_SHOWN = 1_000
TIMELINE_CYCLES = 15
TIMELINE_STRETCHES = 50
NO_CURRENT_READING = ("silent", "stuck", "stale", "new")


async def summarise(store: Store, query: SummaryQuery) -> Summary:
    """Changes nothing: the next list is a preview."""
    view = await NetworkView.take(store, query)
    size, health = len(view.locations), view.health
    learned = await learn_in_time(store, view.name, view.snapshots.values())
    figures = {
        name: await Figures.of(store, view.name, view.snapshots[name], view.at, learned)
        for name in dict.fromkeys([view.quantity, *view.health.with_thresholds])
    }
    shown = figures[view.quantity]

    gateways = gateways_of(view)
    gateway = next((each for each in gateways if each.gateway == query.gateway), gateways[0])
    can_plan = size and (learned or not view.policy_needs)
    upcoming = await _next_polls(store, view, gateway) if can_plan else {}

    matching = await store.ask(view.name, size, _matching, view, shown, query)
    offset = min(query.offset, max(len(matching) - 1, 0) // query.limit * query.limit)
    page = {view.locations[row]: row for row in matching[offset : offset + query.limit].tolist()}
    since, snapshot = _timeline_start(view), await view.snapshot_of(store, list(page))
    readings = await store.ask(
        view.name, math.inf, thinned, snapshot, since, view.until, TIMELINE_STRETCHES
    )

    chosen = [view.locations.index(query.location)] if query.location in view.locations else []
    on_map = [*chosen, *page.values(), *upcoming]
    # After a rewind, the readings that have since stopped are current again.
    stopped = view.quiet and not query.rewind
    return Summary(
        network=view.name,
        simulated=is_simulated(view.name, view.settings.seed),
        at=view.at,
        newest=view.newest,
        quiet=view.quiet,
        catching_up=not learned,
        risks=store.link.risks,
        health=health.counts(),
        troubles=[
            Trouble(status, count, list(islice(health.having(status), NAMES_SHOWN)))
            for status in UNWELL
            if (count := health.count(status))
        ],
        crossings=[
            _crossing(view, name, figures[name], side, stopped)
            for name in view.health.with_thresholds
            for side in figures[name].chances
        ],
        gateways=gateways[:GATEWAYS_SHOWN],
        gateway=gateway,
        next=list(upcoming.values()),
        next_wake=min(view.wake_ups.tolist(), default=None),
        unwell=list(health.unwell_by_quantity().items()),
        quantity=view.quantity,
        counts=view.counts(),
        cycle_seconds=view.usual_gap or None,
        value_range=_value_range(shown.estimate, readings.values()),
        map=await store.ask(view.name, size, map_of, view, shown, on_map),
        readings_between=(since, view.until),
        matching=len(matching),
        offset=offset,
        locations=[
            view.line(row, shown, row, readings[name])
            for name, row in page.items()
            if name in readings
        ],
    )


async def _next_polls(store: Store, view: NetworkView, gateway: GatewayLine) -> dict[int, NextPoll]:
    """By row, best first."""
    wanted = Wanted(view.at, min(gateway.k, NEXT_SHOWN), gateway.gateway, preview=True)
    schedule = await store.schedule(view.name, wanted)
    rows = {name: row for row, name in enumerate(view.locations)}
    rates = view.table["gain_rate"]
    paces = rates / (np.nansum(rates) / max(np.count_nonzero(~np.isnan(rates)), 1) or np.nan)
    return {
        row: NextPoll(
            pick.location,
            pick.reason,
            view.table["status"][row],
            pick.score,
            pick.evar,
            pick.age_seconds,
            paces.item(row),
        )
        for pick in schedule.picks
        if (row := rows.get(pick.location)) is not None
    }


def _matching(view: NetworkView, figures: Figures, query: SummaryQuery) -> NDArray[np.intp]:
    """The rows that pass the filters, in order. NaN sorts last."""
    key = {
        "trouble": view.trouble(figures),
        "due": view.table["wake_at"],
        "oldest": np.nan_to_num(view.table["time"], nan=-np.inf),
        "highest": -figures.estimate,
        "lowest": figures.estimate,
    }[query.order]
    rows = np.argsort(key, kind="stable")
    if query.status == "above" or query.status == "below":
        if query.order == "trouble" and query.status in figures.chances:
            rows = figures.worst_first(query.status)
        rows = rows[figures.likely(query.status)[rows]]
    elif query.status is not None:
        rows = rows[view.status[rows] == query.status]
    if text := query.find.strip().casefold():
        names = [name.strip().casefold() for name in view.locations]
        found = [row for row in rows.tolist() if text in names[row]]
        rows = np.array(sorted(found, key=lambda row: names[row] != text), np.intp)
    return rows


def _crossing(
    view: NetworkView, quantity: str, figures: Figures, side: Side, stopped: bool
) -> Crossing:
    """With `stopped`, readings have stopped, so that no location has a current one."""
    thresholds, chances = figures.thresholds[side], figures.chances[side]
    distinct = np.unique(thresholds[~np.isnan(thresholds)])
    likely = figures.likely(side)
    watched = ~np.isnan(thresholds) & (figures.status != "disabled")
    unsure = stopped | np.isnan(chances) | np.isin(figures.status, NO_CURRENT_READING)
    return Crossing(
        quantity,
        side,
        threshold=distinct.item() if len(distinct) == 1 else None,
        count=int(np.count_nonzero(likely)) if figures.known else None,
        unknown=int(np.count_nonzero(watched & unsure & ~likely)),
        first=[
            (view.locations[row], chances.item(row), figures.estimate.item(row))
            for row in figures.worst_first(side)[:NAMES_SHOWN]
        ],
    )


def _timeline_start(view: NetworkView) -> float:
    # Rounded, so that the axis holds still while the learned cycle wanders.
    span = float(f"{TIMELINE_CYCLES * view.cycle:.1g}")
    if not view.usual_gap:
        span = min(
            span, 1.1 * (view.until - np.nanmin(view.table["time"], initial=view.until)) + 60
        )
    return float(np.fmin(view.until - span, view.newest - span / 2))


def _value_range(estimate: Array, readings: Iterable[Points]) -> tuple[float, float] | None:
    """The ends of the colour scale, which a few odd values must not stretch."""
    values = np.concatenate(
        [estimate[np.isfinite(estimate)], *(it.value[it.believed] for it in readings)]
    )
    if not len(values):
        return None
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    return float(low), float(high)
