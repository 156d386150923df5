"""Times the bare scheduler against two bandit libraries, and weighs it.

    python -m benchmarks.scheduler_speed [--quick]

A round chooses k of N and learns from those k answers. Each peer is driven the quickest way that
its interface allows, after the same warm-up.
"""

import argparse
import gc
import heapq
import itertools
import time
import tracemalloc

import numpy as np
from mabwiser.mab import MAB, LearningPolicy
from river import bandit

from benchmarks.serving.bench import table
from scheduler import Engine

K = 6
STEP = 60.0
WARM_UP_READINGS = 8

random = np.random.default_rng(0)


def names_of(n):
    return [f"sensor-{i}" for i in range(n)]


def readings(count):
    return random.normal(20, 1, count).tolist()


def warmed(n, policy="evar-raptor"):
    """A network that round robin has been over several times, and the time of its next round."""
    names = names_of(n)
    network = Engine(names, k=K, policy=policy, step_seconds=STEP)
    steps = np.arange(WARM_UP_READINGS * n) // K * STEP
    network.observe_many(names * WARM_UP_READINGS, readings(len(steps)), steps.tolist())
    return network, float(steps[-1]) + STEP


def ours(n):
    network, start = warmed(n)
    clock = itertools.count(start, STEP)

    def one_round(values):
        at = next(clock)
        network.observe_many(network.schedule(at).locations, values, [at] * K)

    return one_round


def mabwiser(n):
    names = names_of(n)
    model = MAB(names, LearningPolicy.UCB1())
    model.fit(names * WARM_UP_READINGS, readings(WARM_UP_READINGS * n))

    def one_round(values):
        bounds = model.predict_expectations()
        model.partial_fit(heapq.nlargest(K, bounds, key=bounds.get), values)

    return one_round


def river(n):
    """River's policies pull one arm, so this ranks once by mean reward, with no exploration."""
    model = bandit.EpsilonGreedy(epsilon=0)
    for name in names_of(n):
        for value in readings(WARM_UP_READINGS):
            model.update(name, value)

    def one_round(values):
        for name, value in zip(model.ranking[:K], values, strict=True):
            model.update(name, value)

    return one_round


def microseconds(work, make_input, seconds):
    """CPU time for one call: the best of five stretches, inputs made beforehand."""
    stretches = []
    for _ in range(5):
        spent, calls = 0.0, 0
        while spent < seconds / 5:
            inputs = [make_input() for _ in range(max(calls, 1))]
            started = time.process_time()
            for each in inputs:
                work(each)
            spent += time.process_time() - started
            calls += len(inputs)
        stretches.append(spent / calls)
    return min(stretches) * 1e6


def compare_rounds(sizes, seconds):
    rows = []
    for n in sizes:
        # MABWiser's first fit scans every reading for every arm, which is too slow past this.
        makers = (ours, mabwiser if n <= 10_000 else None, river)
        costs = [make and microseconds(make(n), lambda: readings(K), seconds) for make in makers]
        cells = [f"{cost:,.0f}" if cost else "not run" for cost in costs]
        rows.append([f"{n:,}", *cells, f"{min(filter(None, costs[1:])) / costs[0]:,.1f}"])
    header = ["N", "`evar-raptor`, µs", "MABWiser, µs", "River, µs", "× the quicker peer's speed"]
    table(f"A round, k = {K}", header, rows)


def time_ingest(seconds):
    rows = []
    for label, n, size in (
        ("batches of 1,000, N = 54", 54, 1000),
        ("batches of 10,000, N = 1", 1, 10_000),
        ("batches of 1,000, N = 10,000", 10_000, 1000),
        ("batches of 1, N = 54", 54, 1),
    ):
        network, start = warmed(n)
        stream = ((name, start + STEP * i) for i in itertools.count() for name in names_of(n))

        def batch(stream=stream, size=size):
            locations, times = zip(*itertools.islice(stream, size), strict=True)
            return locations, readings(size), times

        cost = microseconds(lambda each, to=network: to.observe_many(*each), batch, seconds)
        rows.append([f"a reading, in {label}", f"{cost / size:.1f} µs"])
    return rows


def time_new_locations(most):
    rows = []
    for n, size in (most // 10, 1), (most, 1):
        network, names = Engine(), names_of(n)
        started = time.process_time()
        for first in range(0, n, size):
            part = names[first : first + size]
            network.observe_many(part, [20.0] * len(part), [0.0] * len(part))
        cost = (time.process_time() - started) / n * 1e6
        rows.append([f"a reading that brings a new location, up to {n:,}", f"{cost:.0f} µs"])
    return rows


def bytes_per_location(networks, n):
    """Memory held after warm-up and a round, without the history."""
    gc.collect()
    tracemalloc.start()
    kept = []
    for _ in range(networks):
        network, at = warmed(n)
        network.schedule(at)
        network.trim_history(0)
        kept.append(network)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return [f"memory for a location, in a network of {n:,}", f"{held / networks / n:,.0f} bytes"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="smaller sizes and shorter runs")
    quick = parser.parse_args().quick
    seconds, most = (0.1, 10_000) if quick else (1.0, 100_000)

    compare_rounds((12, 1000) if quick else (12, 54, 1000, 10_000, most), seconds)
    rows = [*time_ingest(seconds), *time_new_locations(most)]
    rows += [bytes_per_location(1, most // 10), bytes_per_location(100, 12)]
    table("Other costs", ["in the bare scheduler", "cost"], rows)


if __name__ == "__main__":
    main()
