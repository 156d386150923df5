"""What `evar-field` costs as networks grow, in processor time."""

from time import process_time

import numpy as np

from scheduler import Network

CYCLES, ROUNDS = 6, 5


def measure(size: int) -> list[str]:
    """Loads a history, then polls a ninth of the locations a round and asks for estimates."""
    random, names = np.random.default_rng(0), [str(each) for each in range(size)]
    network = Network(names, k=-(-size // 9), policy="evar-field", step_seconds=60)
    steps = max(CYCLES, 5000 // size)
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
