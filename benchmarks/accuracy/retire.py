"""`retire` beside PySensors. Both choose stations on the first quarter, and estimate the rest."""

import math

import numpy as np

from benchmarks.accuracy import peers
from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.tabulate import by_dataset, rmse
from benchmarks.harness import Options, benchmark
from replay.retire.ranking import choose
from replay.retire.reconstruction import Reconstruction
from replay.scoring import first_scored


@benchmark
def retire(options: Options):
    return by_dataset(_compare, first_rows(options))


def _compare(dataset: Dataset) -> dict[str, float]:
    table, figures = dataset.table, {}
    truth, size, start = table.values, len(table.locations), first_scored(len(table.times))
    model = Reconstruction(table.times, truth, slice(start))

    def error(estimates: np.ndarray) -> float:
        return rmse(estimates[start:], truth[start:])

    for share, keep in ("a ninth", math.ceil(size / 9)), ("a third", round(size / 3)):
        # The `retire` command may amend this choice after seeing the scored steps.
        # PySensors cannot, so that part is left out.
        ours = error(model.estimate(choose(model.prior(), keep, [], range(size))))
        default = error(peers.default_pysensors(truth, keep).estimates.estimate)
        best = min(error(run.estimates.estimate) for run in peers.pysensors(truth, keep))
        figures[f"{share} kept: over its defaults"] = ours / default
        figures[f"{share}: over its best"] = ours / best
    return figures
