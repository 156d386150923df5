"""The metrics that are worked out at each scrape, and Prometheus's text format.

`workers.py` declares the metrics that are counted as the service runs.
"""

from collections.abc import Iterable

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

Sample = tuple[str, tuple[str, ...], float]
"""A name from `FAMILIES`, the values of its labels, and a value. Trailing labels may be missing."""

_PER_ESTIMATE = "network location quantity"
FAMILIES = {
    "locations": ("network status", "Number of locations, by their worst status in any quantity."),
    "location_unwell": (
        "network location status quantity",
        "1 for each silent, stuck, suspect or stale location, up to a limit for each network.",
    ),
    "quantity_unwell": (
        "network quantity",
        "Number of locations where the quantity is silent, stuck, suspect or stale.",
    ),
    "mixed_series": ("network", "Number of locations that may hold two sensors' readings."),
    "thresholds": ("network", "Number of quantities that have a threshold at any location."),
    "reading_age_seconds": (
        "network of",
        "The newest, median and oldest age of the enabled locations' last readings.",
    ),
    "readings_total": ("network outcome", "Readings received, by outcome."),
    "hand_outs_total": ("network", "Polls that gateways have been asked to make."),
    "history_bytes": ("network", "Size of the network's stored readings in Redis."),
    "estimate": (_PER_ESTIMATE, "The location's estimated value now."),
    "estimate_sd": (_PER_ESTIMATE, "The estimate's standard deviation."),
    "chance_above": (_PER_ESTIMATE, "The chance that the location is above its threshold."),
    "chance_below": (_PER_ESTIMATE, "The chance that the location is below its threshold."),
    "chance_above_within": (
        _PER_ESTIMATE,
        "The chance that the location is above its threshold at any step of warn_within_seconds.",
    ),
    "chance_below_within": (
        _PER_ESTIMATE,
        "The chance that the location is below its threshold at any step of warn_within_seconds.",
    ),
    "warning": (_PER_ESTIMATE, "1 while a crossing of a threshold is likely soon, otherwise 0."),
    "warning_unknown": (_PER_ESTIMATE, "1 if too little is known to rule a crossing out."),
    "shifts": ("network quantity", "Number of locations that have shifted against the others."),
    "shift_size": (
        f"{_PER_ESTIMATE} kind",
        "How much too high the location reads, by a step or a drift, judged from the others.",
    ),
    "estimates_unreported": ("network", "Number of estimates left out of this scrape."),
    "networks": ("", "Number of networks stored."),
    "networks_unreported": ("", "Number of networks left out of this scrape."),
    "redis_up": ("", "1 if every Redis primary answered this scrape, otherwise 0."),
    "redis_risk": ("risk", "1 for each way in which Redis could lose an acknowledged write."),
    "redis_memory_bytes": ("primary", "Memory that Redis uses."),
    "redis_memory_limit_bytes": ("primary", "Redis's maxmemory setting; 0 means no limit."),
    "redis_replicas": ("primary", "Number of replicas connected to the primary."),
}
"""Each metric's label names and help text. It is a gauge unless its name ends in `_total`."""


class Exposition:
    """The metrics of one scrape. `counted` holds the workers' own metrics, from `workers.py`."""

    def __init__(self, samples: Iterable[Sample], counted: Iterable[Metric] = ()) -> None:
        self._samples, self._counted = samples, counted

    def collect(self) -> Iterable[Metric]:
        """Every metric, even if it has no samples. prometheus-client calls this."""
        families: dict[str, CounterMetricFamily | GaugeMetricFamily] = {}
        for name, (label_names, meaning) in FAMILIES.items():
            family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            families[name] = family(f"raptor_{name}", meaning, labels=label_names.split())
        for name, labels, value in self._samples:
            families[name].add_metric(labels, value)
        return [*families.values(), *self._counted]

    def text(self) -> bytes:
        """The body of the reply to Prometheus."""
        return generate_latest(self)
