"""What each policy is worth, beside round robin."""

import numpy as np
from scipy.stats import gmean

from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.tabulate import by_dataset, in_parallel, with_range
from benchmarks.harness import Options, benchmark
from replay.comparing.search import matching_k
from replay.evaluation import choose_k
from replay.scoring import Run

POLICIES = ("sequential", "evar-raptor", "evar-field", "random")


@benchmark
def policies(options: Options):
    yield "policy", "error of last values", "error of estimates", "poll savings"
    figures = np.array(in_parallel(_errors_and_savings, first_rows(options)))
    for policy, columns in zip(POLICIES, figures.transpose(1, 2, 0), strict=True):
        yield f"`{policy}`", *(with_range(gmean(column), column) for column in columns)


@benchmark
def poll_savings(options: Options):
    return by_dataset(_savings_by_policy, first_rows(options))


def _errors_and_savings(dataset: Dataset) -> list[tuple[float, float, float]]:
    runs = map(dataset.run, POLICIES)
    return [
        (dataset.error(run, "rmse"), dataset.error(run), _savings(dataset, run)) for run in runs
    ]


def _savings_by_policy(dataset: Dataset) -> dict[str, float]:
    return {f"`{policy}`": _savings(dataset, dataset.run(policy)) for policy in POLICIES}


def _savings(dataset: Dataset, run: Run) -> float:
    """How many times more polls round robin's last values need to match the run's estimates."""

    def round_robin(k: int) -> float:
        return dataset.figure(dataset.run("sequential", k=k, estimates=False), "rmse")

    table = dataset.table
    k_needed = matching_k(round_robin, dataset.figure(run, "estimate_rmse"), len(table.locations))
    return k_needed / choose_k(table, None)
