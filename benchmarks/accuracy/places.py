"""Estimates where there is no sensor, beside inverse distance and PyKrige.

Every fifth station is hidden in turn, and becomes a virtual sensor. All the others are read at
every step.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.accuracy.datasets import Dataset, path_of
from benchmarks.accuracy.tabulate import by_dataset, rmse
from benchmarks.harness import Options, benchmark
from replay.datasets import load
from replay.tables import Table
from scheduler import Network, extent_of

STEPS, SCORED, FOLDS = 700, slice(None, None, 14), 5
MOST_STATIONS = 100

# A file, and the quantity if it has several.
TUNED_ON = {
    "Ireland wind": ("ireland_wind.csv", None),
    r"ERA5\*": ("era5_uk_t2m.csv", None),
    "Intel lab†": ("intel_lab_temperature_preprocessed.csv", None),
    "Molène temperature": ("molene_weather.csv", "temp"),
    "Cook Farm moisture": ("cookfarm_soil.csv", "vwc_30"),
}
OTHERS = {
    "Molène humidity": ("molene_weather.csv", "humidity"),
    "Molène wind": ("molene_weather.csv", "wind_speed"),
    "Molène rain": ("molene_weather.csv", "rain"),
    "Danube flow": ("danube_discharge.csv", None),
    "Swiss groundwater": ("swiss_groundwater.csv", None),
    "Auckland pedestrians": ("auckland_pedestrians.csv", None),
    "Pacific sea temperature": ("pacific_sst.csv.gz", None),
}

Rival = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes the sensors' points, their values at one step, and the points to estimate."""


@benchmark
def places(options: Options):
    return _table(TUNED_ON, options)


@benchmark
def places_elsewhere(options: Options):
    return _table(OTHERS, options)


def _table(files: dict[str, tuple[str, str | None]], options: Options) -> Iterator[Sequence[str]]:
    names = list(files)[: 1 if options.quick else None]
    return by_dataset(_compare, [_dataset(name, *files[name], options) for name in names])


def _dataset(name: str, file: str, quantity: str | None, options: Options) -> Dataset:
    path = path_of(file, options)
    positions = path.with_name(f"{file.partition('.')[0]}.locations.csv")
    table = load(path, quantity=[quantity] if quantity else [], locations=positions)
    table = Dataset(table, options).rows(0, STEPS).table
    columns = np.flatnonzero(np.isfinite(table.values).any(axis=0))
    if len(columns) > MOST_STATIONS:
        columns = np.random.default_rng(0).permutation(columns)[:MOST_STATIONS]
    locations = [table.locations[column] for column in columns]
    table = replace(table, name=name, locations=locations, values=table.values[:, columns])
    return Dataset(table, options)


def _compare(dataset: Dataset) -> dict[str, float]:
    from pykrige.ok import OrdinaryKriging

    def pykrige(points: np.ndarray, values: np.ndarray, places: np.ndarray) -> np.ndarray:
        if not np.ptp(values):  # It cannot fit a variogram to equal values.
            return np.full(len(places), values[0])
        # Two stations in one spot make its matrix singular.
        singular = len(np.unique(points, axis=0)) < len(points)
        kriging = OrdinaryKriging(
            *points.T, values, variogram_model="exponential", pseudo_inv=singular
        )
        return kriging.execute("points", *places.T)[0]

    table = dataset.table
    truth, folds = table.values[SCORED], np.arange(len(table.locations)) % FOLDS
    found = np.empty((5, *truth.shape))
    for fold in range(FOLDS):
        hidden = folds == fold
        found[:3, :, hidden] = _ours(table, hidden)
        found[3:, :, hidden] = [_rival(it, table, hidden) for it in (_inverse_distance, pykrige)]
    ours, low, high, weighted, kriged = found
    return {
        "error over PyKrige's": rmse(ours, truth) / rmse(kriged, truth),
        "over inverse distance's": rmse(ours, truth) / rmse(weighted, truth),
        "coverage": np.mean(((low <= truth) & (truth <= high))[~np.isnan(truth)]),
    }


def _ours(table: Table, hidden: np.ndarray) -> np.ndarray:
    """The hidden stations' estimates, lows and highs, as (figure, scored step, station)."""
    names, network = np.array(table.locations), Network(table.located())
    network.put_locations([{"location": name, "enabled": False} for name in names[hidden].tolist()])
    steps, columns = (np.isfinite(table.values) & ~hidden).nonzero()
    network.observe_many(names[columns], table.values[steps, columns], table.times[steps])
    found = [network.estimates(at, names[hidden], status=False) for at in table.times[SCORED]]
    return np.stack([[each.estimate, each.low, each.high] for each in found], axis=1)


def _rival(estimate: Rival, table: Table, hidden: np.ndarray) -> np.ndarray:
    """The rival's estimates of the hidden stations at the scored steps, on a flat map."""
    positions = np.array([table.positions[name] for name in table.locations])
    extent = extent_of(positions)
    east = (extent.unwrapped(positions[:, 1]) - extent.west) * extent.squeeze
    points, found = np.c_[east, positions[:, 0]], []
    for values in table.values[SCORED]:
        read = np.isfinite(values) & ~hidden
        found.append(estimate(points[read], values[read], points[hidden]))
    return np.array(found)


def _inverse_distance(points: np.ndarray, values: np.ndarray, places: np.ndarray) -> np.ndarray:
    weights = 1 / (((places[:, None] - points) ** 2).sum(axis=2) + 1e-18)
    return weights @ values / weights.sum(axis=1)
