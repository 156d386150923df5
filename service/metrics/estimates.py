"""Metrics of one network's estimates and threshold probabilities, for `/metrics?estimates=true`."""

import numpy as np

from service import limits, queries
from service.metrics.families import Sample
from service.store import Store

_METRIC_OF_COLUMN = {
    "estimate": "estimate",
    "sd": "estimate_sd",
    "chance_above": "chance_above",
    "chance_below": "chance_below",
}


async def estimate_samples(store: Store, network: str) -> list[Sample]:
    """Samples for at most `METRICS_ESTIMATES` estimates, shared evenly among the quantities.

    If a quantity has too many locations, those most likely to be beyond a threshold are reported.
    """
    quantities = await store.look(
        network,
        lambda fold: list(fold.network.settings.quantities) if fold.network.size else [],
        empty_too=True,
    )
    samples: list[Sample] = []
    unreported = 0
    for quantity in quantities:
        found = await queries.estimates(store, queries.Subject(network, (), quantity), None)
        table = found.columns()
        chances = [table[name] for name in ("chance_above", "chance_below") if name in table]
        highest = np.fmax.reduce([np.zeros(len(found.locations)), *chances])
        rows = np.flatnonzero(~np.isnan(found.estimate) & (found.status != "disabled"))
        kept = rows[np.argsort(-highest[rows], kind="stable")]
        kept = kept[: limits.METRICS_ESTIMATES // len(quantities)]
        unreported += len(rows) - len(kept)
        samples += [
            (metric, (network, found.locations[row], quantity), value)
            for column, metric in _METRIC_OF_COLUMN.items()
            if column in table
            for row, value in zip(kept.tolist(), table[column][kept].tolist(), strict=True)
            if not np.isnan(value)
        ]
    return [*samples, ("estimates_unreported", (network,), unreported)]
