"""Forecasts 1 to 12 steps ahead, for twelve locations that are all read."""

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.accuracy.datasets import Dataset, first_rows, path_of
from benchmarks.accuracy.tabulate import by_dataset
from benchmarks.harness import Options, benchmark
from replay.datasets import load
from replay.tables import ReadOptions, Table
from scheduler import Engine

STEPS, AHEAD, LOCATIONS = 1500, 12, 12


@benchmark
def forecasts(options: Options):
    molene = load(path_of("molene_weather.csv", options), ReadOptions(value_column=("temp",)))
    # Its twelve locations are taken in the order of their names.
    order = np.argsort(molene.locations)
    molene = replace(molene, name="Molène temperature", values=molene.values[:, order])
    dataset = Dataset(molene, options).rows(0, STEPS)
    return by_dataset(_figures, [*first_rows(options, STEPS), dataset])


def _figures(dataset: Dataset) -> dict[str, float]:
    return {"error over the last value's": forecast_error(dataset.table)}


def _report(network: Engine, times: np.ndarray, values: np.ndarray) -> None:
    """Report every cell that is not blank. A location's name is its column's number."""
    steps, columns = (~np.isnan(values)).nonzero()
    names = columns.astype(str).tolist()
    network.observe_many(names, values[steps, columns].tolist(), times[steps].tolist())


def forecast_error(table: Table, origins: int = 24) -> float:
    """The forecasts' error over the last values', from so many times in the table's second half."""
    times, stride = table.times, max(len(table.locations) // LOCATIONS, 1)
    values = table.values[:, ::stride][:, :LOCATIONS]
    last = pd.DataFrame(values).ffill().to_numpy()
    network, fed, errors = Engine([str(column) for column in range(values.shape[1])]), 0, []
    for origin in np.linspace(len(times) // 2, len(times) - AHEAD - 1, origins).astype(int):
        _report(network, times[fed : origin + 1], values[fed : origin + 1])
        fed, ahead = origin + 1, slice(origin + 1, origin + 1 + AHEAD)
        forecast = network.snapshot().series(times[ahead]).estimate
        errors.append([forecast - values[ahead], last[origin] - values[ahead]])
    ours, theirs = np.nanmean(np.square(errors), axis=(0, 2, 3))
    return float(np.sqrt(ours / theirs))
