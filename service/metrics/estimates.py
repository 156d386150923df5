"""Metrics of one network's estimates, warnings and shifts, for `/metrics?estimates=true`."""

import asyncio

import numpy as np
from numpy.typing import NDArray

from scheduler import Array, Estimates, Snapshot
from service import limits, queries
from service.metrics.families import Sample
from service.store import Store

_CHANCES = "chance_above", "chance_below", "chance_above_within", "chance_below_within"
_PLAIN_SERIES = 4
"""The most series that an estimate has, unless it looks ahead."""
_SEARCH_SECONDS = 2.0
"""How long a scrape waits for shifts. A slower search goes on, and serves a later scrape."""


async def estimate_samples(store: Store, network: str) -> list[Sample]:
    """The samples of every quantity. The limits on a scrape are shared evenly among them."""
    quantities = await store.look(
        network,
        lambda fold: list(fold.network.settings.quantities) if fold.network.size else [],
        empty_too=True,
    )
    subjects = [queries.Subject(network, (), quantity) for quantity in quantities]
    snapshots = [await queries.learned_snapshot(store, it, None) for it in subjects]
    samples: list[Sample] = []
    unreported = 0
    for snapshot in snapshots:
        found = await queries.estimates_of(store, network, snapshot, store.now(), live=True)
        values = _values(found)
        most = limits.METRICS_ESTIMATES * _PLAIN_SERIES // max(_PLAIN_SERIES, len(values))
        rows = _most_urgent_first(found, values)
        kept = rows[: most // len(snapshots)]
        unreported += len(rows) - len(kept)
        samples += [
            (metric, (network, found.locations[row], snapshot.quantity), value)
            for metric, column in values.items()
            for row, value in zip(kept.tolist(), column[kept].tolist(), strict=True)
            if not np.isnan(value)
        ]
    searches = (_shift_samples(store, network, it, len(snapshots)) for it in snapshots)
    for part in await asyncio.gather(*searches):
        samples += part
    return [*samples, ("estimates_unreported", (network,), unreported)]


def _values(found: Estimates) -> dict[str, Array]:
    """Each metric's value at each location, or NaN where it has no sample."""
    table = found.columns()
    chances = {name: table[name] for name in _CHANCES if name in table}
    values = {"estimate": found.estimate, "estimate_sd": found.sd, **chances}
    if found.warning is not None and chances:
        warning = found.warning.astype(float)
        has_threshold = ~np.isnan(np.fmax.reduce(list(chances.values())))
        unknown = np.where(np.isnan(warning) & has_threshold, 1.0, np.nan)
        values |= {"warning": warning, "warning_unknown": unknown}
    return values


def _most_urgent_first(found: Estimates, values: dict[str, Array]) -> NDArray[np.intp]:
    """The rows to report: those with a warning, and then the likeliest to cross.

    A disabled location is reported only if it was never read, and so is a virtual sensor.
    """
    chances = [values[name] for name in _CHANCES if name in values]
    urgency = np.fmax.reduce([np.zeros(len(found.locations)), *chances])
    if "warning" in values:
        # An unknown warning keeps its alert firing, so it counts as an even chance.
        urgency += 2 * (values["warning"] == 1) + (values["warning_unknown"] == 1) / 2
    in_use = (found.status != "disabled") | np.isnan(found.age_seconds)
    rows = np.flatnonzero(~np.isnan(found.estimate) & in_use)
    return rows[np.argsort(-urgency[rows], kind="stable")]


async def _shift_samples(
    store: Store, network: str, snapshot: Snapshot, quantities: int
) -> list[Sample]:
    shifts = await store.shifts.if_ready(network, snapshot, _SEARCH_SECONDS)
    if shifts is None:
        return []
    newest = sorted(shifts, key=lambda shift: -shift.since)[: limits.METRICS_SHIFTS // quantities]
    return [
        ("shifts", (network, snapshot.quantity), len(shifts)),
        *(("shift_size", (network, it.location, it.quantity, it.kind), it.size) for it in newest),
    ]
