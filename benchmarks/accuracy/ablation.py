"""What each mechanism of the field model earns, found by switching it off.

A switch replaces constants of the `scheduler` package for the length of one measurement.
"""

from contextlib import ExitStack
from functools import partial
from unittest import mock

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy.datasets import first_rows
from benchmarks.accuracy.forecasts import forecast_error
from benchmarks.accuracy.tabulate import in_parallel
from benchmarks.harness import Options, benchmark
from replay.tables import Table
from scheduler import Network

NEVER = 1e30
MODEL = {
    "screening of wild readings": {"screening.faults.WILD": NEVER},
    "screening of stuck sensors": {"screening.faults.STUCK_REPEATS": 10**9},
    "support from other locations": {"screening.faults.WITNESSES": 10**9},
    "the warp": {"field.tuning.WARP_KNOTS": 1},
    "a unit for each location": {"field.tuning.SCALE_SLACK": NEVER},
    "the bound on a change in training": {"field.tuning.LARGEST_CHANGE": NEVER},
    "seasonal patterns": {"field.tuning.LEAST_PERIODS": NEVER},
    "the need for a strong harmonic": {"field.tuning.STRONG_POWER": 2.01},
    "following recent days": {"field.tuning.RECENT_MEMORY": 0},
    "following the size of the daily pattern": {"field.tuning.LASTING_GROWTH": 0},
    "each location's own hyperparameters": {"field.tuning.OWN_RATE": 0},
    "heavy tails in training": {"field.tuning.DEGREES_OF_FREEDOM": 1e6},
    "skipping in training": {"field.tuning.MOST_SKIPPED": 0},
    "the first reading's lower weight": {"field.tuning.FIRST_WEIGHT": 1},
    "thinning of windows": {"field.tuning.THINNING": 0},
    "level steps": {"field.tuning.LEVEL_STEP_SIGNIFICANCE": NEVER},
    "level steps before a window": {"field.tuning.FURTHEST_LEVEL": NEVER},
    "volatility": {"field.tuning.PRIOR_ERRORS": NEVER},
    "leaning toward the last value": {"field.tuning.MOST_LEANING": 0},
    "damping a forecast's trend": {"field.tuning.DAMPING": 0},
}
SELECTION = {
    "favouring the long unread": {"field.tuning.AGE_POWER": 0, "field.tuning.AGE_SLOPE": 0},
    "more so where the field remembers": {"field.tuning.AGE_SLOPE": 0},
}
EVERY = 5
"""Estimates are scored at one step in so many."""


def with_faults(values: np.ndarray) -> np.ndarray:
    """Add spikes to the first location. From halfway, the second sticks and the third shifts."""
    sent, half = values.copy(), len(values) // 2
    read = values[:, ~np.isnan(values).all(axis=0)]
    size = np.nanstd(read - np.nanmean(read, axis=0))
    sent[np.random.default_rng(0).random(len(sent)) < 0.05, 0] += 100 * size
    sent[half:, 1] = np.nanmedian(values[:, 1]) + size
    sent[half:, 2] += 5 * size
    return sent


def errors(table: Table, faults: bool, policy: str) -> tuple[float, float]:
    """The estimates' root mean square error, and their interval score (Gneiting and Raftery)."""
    # The most complete locations come first, since they get the faults.
    values = table.values[:, np.isnan(table.values).mean(axis=0).argsort(kind="stable")]
    sent, names = with_faults(values) if faults else values, [*map(str, range(values.shape[1]))]
    truth = values.copy()
    truth[:, 2] = sent[:, 2]  # Estimates should follow a sensor that has shifted.
    network = Network(names, k=-(-len(names) // 9), policy=policy, step_seconds=table.step_seconds)
    found = np.full((3, *values.shape), np.nan)
    for step, at in enumerate(table.times.tolist()):
        polled = network.schedule(at).locations
        network.observe_many(polled, sent[step, [*map(int, polled)]].tolist(), [at] * len(polled))
        if step >= len(values) // 4 and step % EVERY == 0:
            estimates = network.estimates(at)
            found[:, step] = estimates.estimate, estimates.low, estimates.high
    estimate, low, high = found
    outside = np.maximum(np.maximum(low - truth, truth - high), 0)
    return np.sqrt(np.nanmean((estimate - truth) ** 2)), np.nanmean(high - low + 20 * outside)


def measure(switches: dict[str, float], tables: list[Table], policy: str) -> np.ndarray:
    with ExitStack() as stack:
        for name, value in switches.items():
            stack.enter_context(mock.patch(f"scheduler.{name}", value))
        rows = []
        for table in tables:
            (clean, intervals), (faulty, _) = (errors(table, it, policy) for it in (False, True))
            rows.append(
                [clean, faulty, intervals, forecast_error(table, min(40, len(table.times) // 10))]
            )
    return gmean(rows)


@benchmark
def ablation(options: Options):
    tables = [dataset.table for dataset in first_rows(options, steps=30 if options.quick else 1000)]
    yield "without", "the present", "with faults", "intervals", "forecasts"
    # Random polls give every variant of the model the same readings.
    for mechanisms, policy in (MODEL, "random"), (SELECTION, "evar-field"):
        variants = [{}, *mechanisms.values()]
        whole, *others = in_parallel(partial(measure, tables=tables, policy=policy), variants)
        for name, figures in zip(mechanisms, others, strict=True):
            yield name, *(f"{share:.3f}" for share in figures / whole)
