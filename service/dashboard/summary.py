"""A network at a glance: counts, the next list, the map and one page of locations."""

import numpy as np

from scheduler import POLICIES, Estimates, Readings
from service import work
from service.dashboard import positions
from service.dashboard.recent import recent, thin
from service.dashboard.schemas import Summary, SummaryQuery, Upcoming
from service.dashboard.standing import (
    CONDITIONS,
    TROUBLE,
    UNKNOWN_CYCLE_SECONDS,
    Array,
    Rows,
    Standing,
)
from service.store import Store
from service.store.schedules import Wanted

NEXT_SHOWN = 8
NAMES_SHOWN = 3
GATEWAYS_SHOWN = 1_000
POLL_CYCLES = 15
POLL_STRETCHES = 50


async def summarise(store: Store, query: SummaryQuery) -> Summary:
    """Changes nothing: the next list is a preview."""
    standing = await store.look(
        query.network,
        lambda fold: Standing(query.network, fold, store.now(), query.rewind),
        empty_too=True,
    )
    names = standing.snapshot.locations
    gateway = next(
        (each for each in standing.gateways if each.gateway == query.gateway), standing.gateways[0]
    )
    estimates, up_to_date = await standing.estimates(store)
    schedule = None
    if names and (up_to_date or not POLICIES[standing.settings.policy].uses_field):
        wanted = Wanted(standing.at, min(gateway.k, NEXT_SHOWN), gateway.gateway, preview=True)
        schedule = await store.schedule(query.network, wanted)

    matching = await work.offload(len(names), _matching, standing, estimates, query)
    offset = min(query.offset, max(len(matching) - 1, 0) // query.limit * query.limit)
    page = matching[offset : offset + query.limit]
    since, until = _poll_window(standing)
    polls, since = recent(standing.snapshot, page.tolist(), since, until)

    ranked = {name: np.flatnonzero(standing.rank == rank) for rank, name in enumerate(CONDITIONS)}
    picks = {pick.location: pick for pick in (schedule.picks if schedule else ())}
    upcoming = {name: row for row, name in enumerate(names) if name in picks}
    return Summary(
        network=query.network,
        simulated=standing.simulated,
        at=standing.at,
        newest=standing.newest,
        quiet=standing.quiet,
        catching_up=not up_to_date,
        policy=standing.settings.policy,
        phase=standing.phase,
        warmed_up=standing.warmed_up,
        counts={name: len(found) for name, found in ranked.items()},
        troubled={name: [names[row] for row in ranked[name][:NAMES_SHOWN]] for name in TROUBLE},
        readings=standing.readings,
        rejections=standing.rejections,
        cycle_seconds=standing.cycle,
        value_range=_value_range(estimates.estimate, Readings.join(polls)),
        resolution=standing.resolution,
        gateways=standing.gateways[:GATEWAYS_SHOWN],
        gateway=gateway,
        next=[
            Upcoming(
                pick.location,
                pick.reason,
                standing.status(row),
                pick.score,
                pick.evar,
                pick.age_seconds,
                standing.pace.item(row),
            )
            for pick in picks.values()
            if (row := upcoming.get(pick.location)) is not None
        ],
        map=await work.offload(
            len(names), positions.plan, standing, estimates.estimate, [*upcoming.values()]
        ),
        polls_between=(since, until),
        matching=len(matching),
        offset=offset,
        locations=[
            standing.line(estimates, row, thin(readings, POLL_STRETCHES))
            for row, readings in zip(page.tolist(), polls, strict=True)
        ],
    )


def _matching(standing: Standing, estimates: Estimates, query: SummaryQuery) -> Rows:
    """The rows that pass the filters, in order. NaN sorts last."""
    key = {
        "trouble": standing.rank,
        "oldest": np.nan_to_num(standing.table["time"], nan=-np.inf),
        "highest": -estimates.estimate,
        "lowest": estimates.estimate,
    }[query.order]
    rows = np.argsort(key, kind="stable")
    if query.status is not None:
        rows = rows[standing.rank[rows] == CONDITIONS.index(query.status)]
    if text := query.find.casefold():
        found = np.array(
            [text in name.casefold() for name in standing.snapshot.locations], np.bool_
        )
        rows = rows[found[rows]]
    return rows


def _poll_window(standing: Standing) -> tuple[float, float]:
    """It ends now, unless readings have stopped: then it shows the last ones."""
    newest = standing.at if standing.newest is None else standing.newest
    until = newest if standing.quiet else max(standing.at, newest)
    # Rounded, so that the axis holds still while the learned cycle wanders.
    span = float(f"{POLL_CYCLES * (standing.cycle or UNKNOWN_CYCLE_SECONDS):.1g}")
    if not standing.cycle:
        span = min(span, 1.1 * (until - np.nanmin(standing.table["time"], initial=until)) + 60)
    return float(min(until - span, newest - span / 2)), until


def _value_range(estimate: Array, polls: Readings) -> tuple[float, float] | None:
    """The ends of the colour scale, which a few odd values must not stretch."""
    values = np.concatenate([estimate[np.isfinite(estimate)], polls.believed().value])
    if not len(values):
        return None
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    return float(low), float(high)
