"""What accuracy is lost when nodes sleep, or when visits are planned ahead."""

import math

from benchmarks.accuracy.datasets import Dataset, first_rows
from benchmarks.accuracy.tabulate import by_dataset
from benchmarks.harness import Options, benchmark
from replay.evaluation import choose_k


@benchmark
def planning(options: Options):
    return by_dataset(_errors, first_rows(options))


def _errors(dataset: Dataset) -> dict[str, float]:
    k = choose_k(dataset.table, None)
    cycle_steps = math.ceil(len(dataset.table.locations) / k)
    asleep = dataset.run(sleep=True)
    return {
        "a schedule at each step": dataset.error(dataset.run()),
        "plans": dataset.error(dataset.run(plan=cycle_steps)),
        "wake-ups": dataset.error(asleep),
        "polls used by wake-ups": dataset.figure(asleep, "polls_per_step") / k,
    }
