"""Measures datasets side by side, and turns their figures into rows."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy.datasets import Dataset


def in_parallel(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Apply the function to each item, on every core."""
    with ProcessPoolExecutor(min(len(items), os.cpu_count() or 1)) as pool:
        return list(pool.map(function, items))


def by_dataset(
    measure: Callable[[Dataset], dict[str, float]], datasets: Sequence[Dataset]
) -> Iterator[Sequence[str]]:
    """A table with a row for each dataset. `measure` gives its figures, by column title."""
    measured = in_parallel(measure, datasets)
    yield "dataset", *measured[0]
    names = [dataset.table.name for dataset in datasets]
    yield from with_mean(names, [list(figures.values()) for figures in measured])


def with_mean(names: Sequence[str], figures: Sequence[Sequence[float]]) -> Iterator[Sequence[str]]:
    """A row of figures for each name, and a last row with each column's geometric mean."""
    for name, row in zip([*names, "geometric mean"], [*figures, gmean(figures)], strict=True):
        yield name, *(f"{figure:.2f}" for figure in row)


def with_range(mean: float, figures: Sequence[float]) -> str:
    return f"{mean:.2f} ({np.min(figures):.2f} to {np.max(figures):.2f})"


def rmse(estimates: np.ndarray, truth: np.ndarray) -> float:
    """The root mean square error over the cells whose truth is known."""
    return float(np.sqrt(np.mean((estimates - truth)[~np.isnan(truth)] ** 2)))
