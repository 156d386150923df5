"""One network's estimates and chances, for a scrape that asks for them."""

from dataclasses import dataclass

import numpy as np

from service import limits, queries
from service.store import Store

FIGURES = {
    "estimate": ("estimate", "What a location would read now."),
    "sd": ("estimate_sd", "The estimate's standard deviation."),
    "chance_above": ("chance_above", "The chance that a location is above its threshold."),
    "chance_below": ("chance_below", "The chance that a location is below its threshold."),
}
"""The name and meaning of each column's metric."""


@dataclass(slots=True)
class EstimateMetrics:
    """`samples` has, for each of `FIGURES`, a location, a quantity and a value."""

    samples: dict[str, list[tuple[str, str, float]]]
    unreported: int = 0


async def measure(store: Store, network: str) -> EstimateMetrics:
    """The quantities share the limit evenly. In each, those likeliest to cross come first."""
    quantities = await store.look(
        network,
        lambda fold: list(fold.network.settings.quantities) if fold.network.size else [],
        empty_too=True,
    )
    metrics = EstimateMetrics({name: [] for name in FIGURES})
    for quantity in quantities:
        found = await queries.estimates(store, queries.Subject(network, (), quantity), None)
        table = queries.estimates_table(found)
        chances = [table[name] for name in ("chance_above", "chance_below") if name in table]
        highest = np.fmax.reduce([np.zeros(len(found.locations)), *chances])
        rows = np.flatnonzero(~np.isnan(found.estimate) & (found.status != "disabled"))
        kept = rows[np.argsort(-highest[rows], kind="stable")]
        kept = kept[: limits.METRICS_ESTIMATES // len(quantities)]
        metrics.unreported += len(rows) - len(kept)
        for name in FIGURES.keys() & table.keys():
            metrics.samples[name] += [
                (found.locations[row], quantity, value)
                for row, value in zip(kept.tolist(), table[name][kept].tolist(), strict=True)
                if not np.isnan(value)
            ]
    return metrics
