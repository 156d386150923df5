"""How often the 90% intervals hold the true value, under each policy."""

import numpy as np

from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.tabulate import in_parallel, with_range
from benchmarks.harness import Options, benchmark
from scheduler import POLICIES


@benchmark
def intervals(options: Options):
    yield "policy", "coverage of the present", "of the past"
    shares = np.array(in_parallel(_coverage, first_rows(options)))
    for policy, columns in zip(POLICIES, shares.transpose(1, 2, 0), strict=True):
        yield f"`{policy}`", *(with_range(column.mean(), column) for column in columns)


def _coverage(dataset: Dataset) -> list[list[float]]:
    runs = map(dataset.run, POLICIES)
    return [[dataset.figure(run, it) for it in ("coverage", "series_coverage")] for run in runs]
