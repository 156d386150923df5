"""Forecasts 1 to 12 steps ahead, for twelve locations that are all read."""

import numpy as np
import pandas as pd

from replay.tables import Table
from scheduler import Engine

STEPS, AHEAD, LOCATIONS = 1500, 12, 12


def feed(network: Engine, times: np.ndarray, values: np.ndarray) -> None:
    """Reports every cell that is not blank. Locations are named by their column."""
    steps, columns = (~np.isnan(values)).nonzero()
    names = columns.astype(str).tolist()
    network.observe_many(names, values[steps, columns].tolist(), times[steps].tolist())


def error(table: Table, origins: int = 24, steps: int = STEPS) -> float:
    """Over that of the last values, from evenly spaced origins in the record's second half."""
    times, stride = table.times[:steps], max(len(table.locations) // LOCATIONS, 1)
    values = table.values[:steps, ::stride][:, :LOCATIONS]
    last = pd.DataFrame(values).ffill().to_numpy()
    network, fed, errors = Engine([str(column) for column in range(values.shape[1])]), 0, []
    for origin in np.linspace(len(times) // 2, len(times) - AHEAD - 1, origins).astype(int):
        feed(network, times[fed : origin + 1], values[fed : origin + 1])
        fed, ahead = origin + 1, slice(origin + 1, origin + 1 + AHEAD)
        forecast = network.snapshot(times[origin]).series(times[ahead]).estimate
        errors.append([forecast - values[ahead], last[origin] - values[ahead]])
    ours, theirs = np.nanmean(np.square(errors), axis=(0, 2, 3))
    return float(np.sqrt(ours / theirs))
