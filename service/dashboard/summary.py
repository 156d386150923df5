"""Gathers everything that the page shows, apart from the settings, shifts and the map's surface."""

import math
from collections import Counter
from itertools import islice
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from scheduler import NAME_CHARACTERS, UNWELL
from service.dashboard.history import history
from service.dashboard.map import spots_of
from service.dashboard.next_polls import gateways_of, next_polls
from service.dashboard.readings import pairs, thinned
from service.dashboard.table import SHOWN_STATUSES, Listing, matching, record
from service.dashboard.thresholds import NAMES_SHOWN, crossings
from service.dashboard.view import NetworkView
from service.demo import is_simulated
from service.queries import Table
from service.store import Store

GATEWAYS_SHOWN = 1_000
TIMELINE_GAPS = 15
"""The timelines in the list span this many typical intervals between a location's readings."""
TIMELINE_STRETCHES = 50
"""A timeline is downsampled to the lowest and highest reading in each of this many intervals."""
LISTED_COLUMNS = (
    *("location", "status", "estimate", "low", "high", "value", "age_seconds"),
    *("wake_at", "asked_at", "warned_above", "warned_below", "crossing_at"),
    *("chance_above", "chance_below", "chance_above_within", "chance_below_within"),
)


class PageChoices(Listing):
    """The options that the user has selected on the dashboard."""

    rewind: bool = False
    """Show the network as it was at the time of its newest reading, instead of now."""
    gateway: Annotated[str, Field(max_length=NAME_CHARACTERS)] | None = None
    """The gateway whose next schedule to preview. Default: the first that has asked for one."""
    location: Annotated[str, Field(max_length=NAME_CHARACTERS)] | None = None
    """The location whose history to return. Default: the first listed one that has a reading."""
    gaps: Annotated[int, Field(ge=1, le=10_000)] = 25
    """How far back the history goes, in multiples of the usual time between readings."""


async def summarise(
    store: Store, network: str, quantity: str | None, choices: PageChoices
) -> dict[str, Any]:
    """Builds the dashboard's data. Its size is bounded, and its times are Unix seconds."""
    view = await store.look(
        network,
        lambda fold: NetworkView(fold.network, quantity, choices.rewind, store.now()),
        empty_too=True,
    )
    learned, status = await view.learn(store, network), view.status
    tables = {
        name: await view.table(store, network, name, learned)
        for name in dict.fromkeys([view.quantity, *status.with_thresholds])
    }
    table = tables[view.quantity]

    gateways = gateways_of(view, table)
    gateway = next((each for each in gateways if each.gateway == choices.gateway), gateways[0])
    can_preview = len(status.locations) and (learned or not view.policy_needs)
    polls = await next_polls(store, network, view.at, gateway, table) if can_preview else {}

    # With `rewind`, the page shows a time at which readings were still arriving.
    stopped = view.quiet and not choices.rewind
    panels = await store.ask(network, math.inf, _panels, view, table, choices, [*polls], learned)
    return panels | {
        "network": network,
        "quantity": view.quantity,
        "simulated": is_simulated(network, view.settings.seed),
        "at": view.at,
        "newest": view.newest,
        "quiet": view.quiet,
        "catching_up": not learned,
        "usual_gap": status.usual_gap[view.quantity] or None,
        "next_wake": view.next_wake,
        "gateways": gateways[:GATEWAYS_SHOWN],
        "gateway": gateway,
        "next": list(polls.values()),
        "risks": store.link.risks,
        # The remaining entries cover every quantity, whichever one is shown.
        "health": status.counts(),
        "unwell": list(status.unwell_by_quantity().items()),
        "troubles": [
            {"status": each, "count": count, "first": [*islice(status.having(each), NAMES_SHOWN)]}
            for each in UNWELL
            if (count := status.count(each))
        ],
        "crossings": [
            {"quantity": name} | crossing
            for name in status.with_thresholds
            for crossing in crossings(tables[name], learned, stopped)
        ],
    }


def _panels(
    view: NetworkView, table: Table, choices: PageChoices, next_rows: list[int], learned: bool
) -> dict[str, Any]:
    """One page of the list of locations, the map, and the chosen location's history."""
    rows = matching(table, choices)
    offset = min(choices.offset, max(len(rows) - 1, 0) // choices.limit * choices.limit)
    page = rows[offset : offset + choices.limit]
    since = _timeline_start(view, table)
    snapshot = view.snapshots[view.quantity].only(page)
    readings = thinned(snapshot, since, view.until, TIMELINE_STRETCHES)

    if choices.location is None:
        chosen = sorted(page, key=lambda row: table["status"][row] == "new")[:1]
    else:
        chosen = np.flatnonzero(table["location"] == np.array(choices.location, object)).tolist()

    # The colour scale leaves out the extremes, so that a few odd values do not stretch it.
    values = np.concatenate(
        [table["estimate"], *(it.value[it.believed] for it in readings.values())]
    )
    values = values[np.isfinite(values)]
    ends = np.quantile(values, [0.02, 0.98], method="nearest").tolist() if len(values) else None
    return {
        "counts": dict.fromkeys(SHOWN_STATUSES, 0) | Counter(table["status"].tolist()),
        "matching": len(rows),
        "offset": offset,
        "locations": [
            record(table, row, LISTED_COLUMNS)
            | {"readings": pairs(readings[table["location"][row]])}
            for row in page
        ],
        "readings_between": (since, view.until),
        "value_range": ends,
        "map": spots_of(table, [*chosen, *page, *next_rows]),
        "history": history(view, table, chosen[0], choices.gaps, learned) if chosen else None,
    }


def _timeline_start(view: NetworkView, table: Table) -> float:
    # Round the span to one significant digit, so that the axis stays still between refreshes.
    span = float(f"{TIMELINE_GAPS * view.gap:.1g}")
    if not view.status.usual_gap[view.quantity]:
        # No location has been read twice, so the timeline need only reach the oldest reading.
        span = min(span, 1.1 * (view.until - np.nanmin(table["time"], initial=view.until)) + 60)
    return float(np.fmin(view.until - span, view.newest - span / 2))
