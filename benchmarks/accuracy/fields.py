"""The tables that the benchmark runs on: real ones, other cuts of them, and simulated fields."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from replay.datasets import load
from replay.tables import Table

STEPS = 3000
MONDAY = 1_767_571_200.0

# * stands in for one of the paper's datasets; † was gridded and gap-filled by a third party.
REAL = {
    "Ireland wind": ("ireland_wind.csv", 2),
    "Thurston rain*": ("thurston_wa_rain.csv", 2),
    "ERA5*": ("era5_uk_t2m.csv", 6),
    "Beijing PM2.5": ("beijing_pm25.csv", 2),
    "Intel lab†": ("intel_lab_temperature_preprocessed.csv", 6),
}


def real(folder: Path) -> list[Table]:
    return [replace(load(folder / file), name=name, k=k) for name, (file, k) in REAL.items()]


def other_cuts(tables: list[Table]) -> list[Table]:
    """Later stretches, subsets of the locations and other k."""
    wind, rain, era5, beijing, intel = tables

    def cut(table: Table, how: str, k: int, start: int = 0, every: int = 1) -> Table:
        return replace(
            table,
            name=f"{table.name}, {how}",
            k=k,
            locations=table.locations[::every],
            times=table.times[start:],
            values=table.values[start:, ::every],
            positions=None,
        )

    return [
        cut(wind, "from step 3,500", k=3, start=3500),
        cut(rain, "more polls", k=4),
        cut(era5, "every other point", k=3, every=2),
        cut(beijing, "from step 10,000", k=2, start=10_000),
        cut(beijing, "from step 14,000", k=1, start=14_000),
        cut(intel, "from step 2,760", k=6, start=2760),
    ]


def simulated(steps: int, locations: int) -> list[Table]:
    random = np.random.default_rng(7)
    walks = random.normal(size=(steps, 30)).cumsum(axis=0)
    return [
        _table("uncorrelated walks", walks, 60),
        _table("uncorrelated, mean-reverting", _wander(random, steps, 30, 20), 60),
        _table("road speeds", _road_speeds(random, steps, locations), 300),
        _table("road counts", _road_counts(random, steps, locations), 3600),
    ]


def _table(name: str, values: np.ndarray, step_seconds: float) -> Table:
    steps, locations = values.shape
    times = MONDAY + np.arange(steps) * step_seconds
    return Table(f"simulated {name}", list(map(str, range(locations))), times, values, step_seconds)


def _wander(random: np.random.Generator, steps: int, columns: int, span: float) -> np.ndarray:
    """Independent series of unit variance that forget over `span` steps."""
    kept, series = np.exp(-1 / span), random.normal(size=(steps, columns))
    for step in range(1, steps):
        series[step] = kept * series[step - 1] + np.sqrt(1 - kept**2) * series[step]
    return series


def _bump(hours: np.ndarray, centre: np.ndarray | float, width: float) -> np.ndarray:
    return np.exp(-(((hours[:, None] % 24 - centre) / width) ** 2) / 2)


def _road_speeds(random: np.random.Generator, steps: int, size: int) -> np.ndarray:
    """Five-minute speeds on roads of ten detectors, which jam when demand passes capacity."""
    hours = np.arange(steps) / 12
    road, place = np.divmod(random.permutation(size), 10)

    def rush(hour: float, width: float) -> np.ndarray:
        height = random.uniform(0, 1, size)[road] * random.uniform(0.6, 1.4, size)
        return height * _bump(hours, random.normal(hour, 0.5, size)[road], width)

    weekday = np.where(hours // 24 % 7 < 5, 1, 0.3)[:, None]
    demand = (rush(8, 1.2) + rush(17.3, 1.7)) * weekday + 0.25 * _bump(hours, 13, 5)
    along = (road[:, None] == road) * np.exp(-np.abs(place[:, None] - place) / 4)
    demand *= 1 + 0.15 * _wander(random, steps, 1, 60)
    demand += 0.2 * _wander(random, steps, size, 14) @ np.linalg.cholesky(along).T
    speeds = random.normal(65, 3, size) - 42 / (1 + np.exp(10 * (0.72 - demand)))
    return (speeds + random.normal(size=speeds.shape) * random.uniform(1, 3.5, size)).clip(1)


def _road_counts(random: np.random.Generator, steps: int, size: int) -> np.ndarray:
    """Hourly vehicle counts, with each road's own rush hours on weekdays."""
    hours = np.arange(steps, dtype=float)

    def peak(hour: float, width: float) -> np.ndarray:
        return random.uniform(0.1, 0.8, size) * _bump(hours, random.normal(hour, 0.7, size), width)

    weekday = (hours // 24 % 7 < 5)[:, None]
    shape = 0.06 + peak(14, 4.5) + weekday * (peak(8, 1.1) + peak(17, 1.5))
    noise = 0.08 * _wander(random, steps, 1, 10) + 0.1 * _wander(random, steps, size, 3)
    return random.poisson(shape * random.lognormal(6, 0.5, size) * np.exp(noise)).astype(float)
