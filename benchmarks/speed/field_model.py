"""What `evar-field` costs as networks grow, in CPU time, with no service."""

from time import process_time

import numpy as np

from benchmarks.harness import Options, benchmark
from scheduler import Network

FEWEST_STEPS, ROUNDS = 6, 5


@benchmark
def field_model(options: Options):
    yield "locations", "first estimate, s", "schedule, ms", "readings and estimates, ms"
    yield from map(_row, (12,) if options.quick else (12, 50, 1000, 10_000, 100_000))


def _row(size: int) -> list[str]:
    """Load a history. Then, in each round, poll a ninth of the locations and estimate them all."""
    random, names = np.random.default_rng(0), [str(each) for each in range(size)]
    network = Network(names, k=-(-size // 9), policy="evar-field", step_seconds=60)
    steps = max(FEWEST_STEPS, 5000 // size)
    truth = random.normal(size=(steps + ROUNDS, size + 1)).cumsum(axis=0)
    truth = truth[:, 1:] + truth[:, :1]
    for step in range(steps):
        network.observe_many(names, truth[step].tolist(), [60.0 * step] * size)
    start = process_time()
    network.estimates(60.0 * steps)
    first, rounds = process_time() - start, []
    for step in range(steps, steps + ROUNDS):
        start = process_time()
        polled = network.schedule(60.0 * step).locations
        between = process_time()
        values = truth[step, [int(name) for name in polled]].tolist()
        network.observe_many(polled, values, [60.0 * step] * len(polled))
        network.estimates(60.0 * step)
        rounds.append((between - start, process_time() - between))
    return [f"{size:,}", f"{first:.2f}", *(f"{each * 1e3:,.1f}" for each in np.median(rounds, 0))]
