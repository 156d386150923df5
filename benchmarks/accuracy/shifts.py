"""The search for shifts beside a simple regression and SaQC, on faults added to real records."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.tabulate import in_parallel, rmse
from benchmarks.harness import Options, benchmark
from scheduler import Network, Readings
from scheduler.field.ramps import offset
from scheduler.field.shifts import find_shifts
from scheduler.screening import Stretch

ONSET = 0.6
"""A fault begins after this share of the record."""
STATIONS, SAQC_STATIONS, QUICK_STATIONS = 16, 4, 2
"""Faults are tried at up to this many stations of each dataset. SaQC is slow, so it gets fewer."""
FLAGGED = 0.05
"""SaQC's spread is the smallest that flags at most this share of the untouched stations."""

Method = Callable[[np.ndarray], set[int]]
"""Gives the columns that it blames in a table of readings."""


class Fault(NamedTuple):
    """A fault of `size` standard deviations, in a record that is read in full or by a policy."""

    size: float
    is_ramp: bool = False
    policy: str | None = None

    def added(self, values: np.ndarray, station: int) -> np.ndarray:
        """The readings with this fault at one station. It is downward in odd columns."""
        faulty, start = values.copy(), int(ONSET * len(values))
        shape = np.linspace(0, 1, len(values) - start) if self.is_ramp else 1
        faulty[start:, station] += self.final_size(values, station) * shape
        return faulty

    def final_size(self, values: np.ndarray, station: int) -> float:
        return (-1) ** station * self.size * np.nanstd(values[:, station])


STEP = Fault(1)
FAULTS = {
    "a step of one standard deviation": STEP,
    "a step of a half": Fault(0.5),
    "a ramp to one": Fault(1, is_ramp=True),
    "a step of one, with k = N/9 polled by round robin": Fault(1, policy="sequential"),
    "a step of one, with k = N/9 polled by `evar-field`": Fault(1, policy="evar-field"),
}


@benchmark
def shifts(options: Options):
    shares = np.mean(in_parallel(_compare, first_rows(options)), axis=0)
    yield "stations blamed", "evar-raptor", "a simple regression", "SaQC"
    for name, row in zip([*FAULTS, "untouched stations"], shares.T, strict=True):
        yield name, *(f"{share:.0%}" if share >= 0.1 else f"{share:.1%}" for share in row)


@benchmark
def shift_effects(options: Options):
    datasets = first_rows(options)
    titles = "steps found", "error of size", "neighbours' error", "own coverage", "with no fault"
    yield "dataset", *titles
    for dataset, figures in zip(datasets, in_parallel(_effects, datasets), strict=True):
        found, size, *ratios = figures
        yield dataset.table.name, f"{found:.0%}", f"{size:.0%}", *(f"{it:.2f}" for it in ratios)


def _compare(dataset: Dataset) -> list[list[float]]:
    times, stations = dataset.table.times, _stations(dataset)
    few = _spread_over(stations, SAQC_STATIONS)
    saqc = [_shares(dataset, method, few) for method in _saqc_settings(dataset.table.values)]
    return [
        _shares(dataset, lambda values: set(_sizes(times, values)), stations),
        _shares(dataset, _simple_regression, stations),
        max(saqc, key=lambda shares: sum(shares[:-1])),
    ]


def _stations(dataset: Dataset) -> list[int]:
    """The stations that get a fault. Each was read both before and after the onset."""
    read = np.isfinite(dataset.table.values)
    before, after = (part.any(axis=0) for part in np.split(read, [int(ONSET * len(read))]))
    most = QUICK_STATIONS if dataset.options.quick else STATIONS
    return _spread_over(np.flatnonzero(before & after).tolist(), most)


def _spread_over(stations: list[int], most: int) -> list[int]:
    count = min(most, len(stations))
    return [stations[index * len(stations) // count] for index in range(count)]


def _shares(dataset: Dataset, method: Method, stations: list[int]) -> list[float]:
    """The share of each fault that is blamed on its station, and then of untouched stations."""
    values, shares = dataset.table.values, []
    for fault in FAULTS.values():
        seen = _seen(dataset, fault.policy)
        shares.append(np.mean([it in method(fault.added(values, it) * seen) for it in stations]))
    return [*shares, len(method(values)) / values.shape[1]]


def _seen(dataset: Dataset, policy: str | None) -> np.ndarray | float:
    """1 where the policy polled the untouched record, and NaN elsewhere."""
    if policy is None:
        return 1.0
    run = dataset.run(policy, estimates=False) if policy == "sequential" else dataset.run()
    return np.where(run.polled, 1.0, np.nan)


def _sizes(times: np.ndarray, values: np.ndarray) -> dict[int, float]:
    """What `Network.shifts` finds, without the cost of filling a network for each fault."""
    steps, columns = np.isfinite(values).nonzero()
    readings, count = Readings.of(columns, times[steps], values[steps, columns]), values.shape[1]
    tracks = Stretch(readings, np.arange(count, dtype=np.uint32), "level").believed
    found = find_shifts(tracks, np.full((count, 2), np.nan), "level", np.full(count, np.nan))
    listed = {column: each.listed for column, each in found.items() if each.listed}
    return {column: offset(ramps, times[-1:]).item() for column, ramps in listed.items()}


def _simple_regression(values: np.ndarray) -> set[int]:
    """Regresses each station on the others, and tests 30 block medians of its residual for a break.

    Only the station with the clearest break is blamed, since its neighbours show one too.
    """
    table = pd.DataFrame(values)
    table = ((table - table.mean()) / table.std()).interpolate(limit=16)
    filled = table.T.fillna(table.mean(axis=1)).T.fillna(0).to_numpy()
    precision = np.linalg.inv(filled.T @ filled / len(filled) + 0.01 * np.eye(filled.shape[1]))
    residuals = pd.DataFrame(filled @ precision).where(table.notna())
    medians = residuals.groupby(np.arange(len(table)) * 30 // len(table)).median()
    medians, best = medians.fillna(medians.mean()).fillna(0).to_numpy(), 0
    for cut in range(3, 28):
        before, after = medians[:cut], medians[cut:]
        variance = (cut * before.var(axis=0) + (30 - cut) * after.var(axis=0)) / 28 + 1e-12
        t = (after.mean(axis=0) - before.mean(axis=0)) / np.sqrt(variance * 30 / cut / (30 - cut))
        best = np.maximum(best, np.abs(t))
    return {int(best.argmax())} if best.max() > 6 else set()


def _saqc_settings(untouched: np.ndarray) -> Iterator[Method]:
    """`flagDriftFromNorm` with a short and a long window, each with its best spread."""
    for window in 0.1, 1 - ONSET:
        spread, allowed = 2.0, FLAGGED * untouched.shape[1]
        while spread > 0.01 and len(_saqc(untouched, window, 0.8 * spread)) <= allowed:
            spread *= 0.8
        yield partial(_saqc, window=window, spread=spread)


def _saqc(values: np.ndarray, window: float, spread: float) -> set[int]:
    """The stations that SaQC flags in the last `window` of the record.

    It compares values as they are, and drops any row with a gap. So it is given each station's
    standard scores by the record's first half, averaged over each half of the window. It does
    worse with less averaging, or with average linkage.
    """
    from saqc import SaQC

    table = pd.DataFrame(values).rename(columns=str)
    early = table[: len(table) // 2]
    recent = ((table - early.mean()) / early.std())[-int(window * len(table)) :]
    means = recent.groupby(np.arange(len(recent)) * 2 // len(recent)).mean()
    means = means.dropna(axis=1, how="all").interpolate(limit_direction="both")
    means.index = pd.date_range("2000-01-01", periods=len(means), freq="min")
    flags = SaQC(means).flagDriftFromNorm(list(means), window="1D", spread=spread).flags
    return {int(name) for name in means if (flags[name] > 0).any()}


def _effects(dataset: Dataset) -> tuple[float, ...]:
    """How well steps are found and sized, and what one does to the estimates under round robin."""
    times, values, stations = dataset.table.times, dataset.table.values, _stations(dataset)
    sizes = {it: _sizes(times, STEP.added(values, it)).get(it) for it in stations}
    misses = [abs(size / STEP.final_size(values, it) - 1) for it, size in sizes.items() if size]

    # The fault is put where it can do most harm: at one of the two stations that are most alike.
    alike = pd.DataFrame(values).diff(4).corr().fillna(0).to_numpy() - np.eye(values.shape[1])
    station = stations[alike[stations].max(axis=1).argmax()]
    neighbours, faulty = (-alike[station]).argsort()[:3], STEP.added(values, station)
    steps = np.unique(np.linspace(0.8 * len(times), len(times) - 1, 150).astype(int))
    seen = _seen(dataset, "sequential")
    errors, coverages = [], []
    for readings in faulty, values:
        estimate, low, high = _estimates(dataset, readings * seen, steps)
        truth = readings[steps]
        errors.append(rmse(estimate[:, neighbours], truth[:, neighbours]))
        covered = ((low <= truth) & (truth <= high))[:, station]
        coverages.append(covered[np.isfinite(truth[:, station])].mean())
    return len(misses) / len(sizes), np.median(misses or np.nan), errors[0] / errors[1], *coverages


def _estimates(dataset: Dataset, seen: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """The estimates and their intervals' ends at these steps, from the readings until each."""
    times, names = dataset.table.times, np.array(dataset.table.locations)
    network, answers = Network(names.tolist()), []
    for start, stop in zip([0, *(steps[:-1] + 1)], steps + 1, strict=True):
        rows, columns = np.isfinite(seen[start:stop]).nonzero()
        network.observe_many(names[columns], seen[start + rows, columns], times[start + rows])
        found = network.estimates(times[stop - 1], status=False)
        answers.append([found.estimate, found.low, found.high])
    return np.swapaxes(answers, 0, 1)
