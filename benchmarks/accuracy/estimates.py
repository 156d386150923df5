"""The accuracy of the field model's estimates of the present and of the past."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.accuracy import peers
from benchmarks.accuracy.datasets import STEPS, Dataset, first_rows, main_datasets, path_of
from benchmarks.accuracy.tabulate import by_dataset
from benchmarks.harness import Options, benchmark
from replay.datasets import load
from replay.evaluation import choose_k
from replay.scoring import Run

STARTING_ROWS = (0, 50, 100)
"""One replay's error can move by several percent with its start, so `estimates` averages these."""
STRETCH_STEPS = 300


@benchmark
def estimates(options: Options):
    return by_dataset(_mean_of_starts, main_datasets(options))


def _mean_of_starts(dataset: Dataset) -> dict[str, float]:
    return pd.DataFrame(_from_cold(dataset.rows(start)) for start in STARTING_ROWS).mean().to_dict()


def _from_cold(dataset: Dataset) -> dict[str, float]:
    run, truth = dataset.run(), dataset.table.values
    return {
        "the present": dataset.error(run),
        "the past": dataset.error(run, "series_rmse"),
        "straight lines": dataset.error(peers.straight_lines(truth, run.polled)),
        "worst stretch": worst_stretch(truth, run),
    }


def worst_stretch(truth: np.ndarray, run: Run) -> float:
    """The estimates' error over that of the last values, in the stretch where this is highest."""
    last = pd.DataFrame(np.where(run.polled, truth, np.nan)).ffill().to_numpy()
    squares = (np.array([run.estimates.estimate, last]) - truth) ** 2
    by_step = np.where(np.isnan(squares).any(axis=0), 0, squares).sum(axis=2)
    scored = by_step[:, ~np.isnan(run.estimates.estimate).all(axis=1)]
    ours, theirs = (np.convolve(each, np.ones(STRETCH_STEPS), "valid") for each in scored)
    return float(np.sqrt(np.max(ours / theirs)))


@benchmark
def beside_peers(options: Options):
    return by_dataset(_beside_peers, first_rows(options))


def _beside_peers(dataset: Dataset) -> dict[str, float]:
    table, run = dataset.table, dataset.run(history=True)
    k = choose_k(table, None)
    return {
        "the present": dataset.error(run),
        "trained filter": min(map(dataset.error, peers.trained_filter(table, k))),
        "PySensors": min(map(dataset.error, peers.pysensors(table.values, k))),
        "the past": dataset.error(run, "series_rmse"),
        "statsmodels": dataset.error(peers.dynamic_factors(table.values, run.polled)),
    }


@benchmark
def later_rows(options: Options):
    long_enough = [it for it in main_datasets(options) if len(it.table.times) >= STEPS + 1000]
    return by_dataset(_errors_and_coverage, [dataset.rows(STEPS) for dataset in long_enough])


def _errors_and_coverage(dataset: Dataset) -> dict[str, float]:
    run = dataset.run()
    return {
        "the present": dataset.error(run),
        "the past": dataset.error(run, "series_rmse"),
        "coverage": dataset.figure(run, "coverage"),
    }


@benchmark
def large_network(options: Options):
    table = load(path_of("pacific_sst.csv.gz", options))
    places = pd.read_csv(path_of("pacific_sst.locations.csv", options), index_col=0)
    # The file's order and names give the map away, so the cells are shuffled and renamed.
    order = np.random.default_rng(0).permutation(len(table.locations))
    order, steps = (order[:70], 20) if options.quick else (order, STEPS)
    positions = {f"cell {n}": tuple(places.loc[table.locations[i]]) for n, i in enumerate(order)}
    table = replace(table, locations=[*positions], values=table.values[:, order])
    datasets = [
        Dataset(replace(table, name=name, positions=known), options).rows(0, steps)
        for name, known in (("Pacific, with positions", positions), ("Pacific, without", None))
    ]
    *rows, _mean = by_dataset(_errors_and_coverage, datasets)
    return rows
