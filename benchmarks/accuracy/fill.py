"""`fill` beside straight lines and statsmodels, on cells that were hidden from all three."""

import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import replay.fill
from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.peers import factor_model
from benchmarks.accuracy.tabulate import by_dataset, rmse
from benchmarks.harness import Options, benchmark

OUTAGE_STEPS = 24


@benchmark
def fill(options: Options):
    return by_dataset(_compare, first_rows(options, steps=500))


def _hidden_cells(shape: tuple[int, int]) -> np.ndarray:
    """A tenth of the cells one by one, and another tenth in outages."""
    random = np.random.default_rng(0)
    outages = random.random((shape[0] // OUTAGE_STEPS + 1, shape[1])) < 0.1
    return outages.repeat(OUTAGE_STEPS, axis=0)[: shape[0]] | (random.random(shape) < 0.1)


def _compare(dataset: Dataset) -> dict[str, float]:
    table = dataset.table
    seen = pd.DataFrame(np.where(_hidden_cells(table.values.shape), np.nan, table.values))
    seen = seen.loc[:, seen.count() > OUTAGE_STEPS]
    truth = np.where(seen.isna(), table.values[:, seen.columns], np.nan)
    gappy = replace(table, locations=[table.locations[n] for n in seen], values=seen.to_numpy())
    model = factor_model(seen)  # Built before the clock starts, since it imports statsmodels.

    start = time.process_time()
    filled = replay.fill.fill(gappy, intervals=True)
    between = time.process_time()
    with warnings.catch_warnings(action="ignore"):  # It warns that EM was stopped early.
        peer = model.fit(maxiter=50).predict(information_set="smoothed").to_numpy()
    speed = (time.process_time() - between) / (between - start)

    peer = peer.clip(0) if seen.min(axis=None) >= 0 else peer
    lines = seen.interpolate(limit_direction="both").to_numpy()
    filled = filled.reindex(pd.to_datetime(table.times, unit="s", utc=True)).to_numpy()
    ours, low, high = (filled[:, part::3] for part in range(3))
    return {
        "error over straight lines'": rmse(ours, truth) / rmse(lines, truth),
        "over statsmodels'": rmse(ours, truth) / rmse(peer, truth),
        "times statsmodels' speed": speed,
        "coverage": np.mean(((low <= truth) & (truth <= high))[~np.isnan(truth)]),
    }
