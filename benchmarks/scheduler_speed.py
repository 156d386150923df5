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

from scheduler import Network

K = 6
STEP = 60.0
WARM_UP_READINGS = 8
LEAST_SPEED_UP = 2.0
MOST_BYTES = 2000

random = np.random.default_rng(0)


def names_of(n):
    return [f"sensor-{i}" for i in range(n)]


def readings(count):
    return random.normal(20, 1, count).tolist()


def warmed(n, policy="evar-raptor"):
    """A network that round robin has been over several times, and the time of its next round."""
    names = names_of(n)
    network = Network(names, k=K, policy=policy, step_seconds=STEP)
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
    """Prints a round's cost. Returns the speed-up over the quicker peer at N = 1,000."""
    print(f"\nA round, k = {K} (µs)\n{'N':>8} {'evar-raptor':>12} {'MABWiser':>12} {'River':>12}")
    speed_ups = {}
    for n in sizes:
        # MABWiser's first fit scans every reading for every arm, which is too slow past this.
        makers = (ours, mabwiser if n <= 10_000 else None, river)
        costs = [make and microseconds(make(n), lambda: readings(K), seconds) for make in makers]
        speed_ups[n] = min(filter(None, costs[1:])) / costs[0]
        cells = " ".join(f"{cost:12,.0f}" if cost else f"{'not run':>12}" for cost in costs)
        print(f"{n:8,} {cells}   {speed_ups[n]:.1f}x the quicker peer's speed")
    return speed_ups[1000]


def time_ingest(seconds):
    print("\nA reading (µs)")
    for label, n, size in (
        ("batches of 1,000, N = 54", 54, 1000),
        ("batches of 10,000, N = 1", 1, 10_000),
        ("batches of 1,000, N = 10,000", 10_000, 1000),
        ("one at a time, N = 54", 54, 1),
    ):
        network, start = warmed(n)
        stream = ((name, start + STEP * i) for i in itertools.count() for name in names_of(n))

        def batch(stream=stream, size=size):
            locations, times = zip(*itertools.islice(stream, size), strict=True)
            return locations, readings(size), times

        cost = microseconds(lambda each, to=network: to.observe_many(*each), batch, seconds)
        print(f"{cost / size:8.1f}  {label}")


def time_new_locations(most):
    print("\nA reading that brings a new location (µs)")
    for n, size in itertools.product((most // 10, most), (1, 10_000)):
        network, names = Network(), names_of(n)
        started = time.process_time()
        for first in range(0, n, size):
            part = names[first : first + size]
            network.observe_many(part, [20.0] * len(part), [0.0] * len(part))
        print(f"{(time.process_time() - started) / n * 1e6:8.1f}  {n:,} in batches of {size:,}")


def time_array_update(seconds):
    """Why readings are folded one at a time: a round is too few for numpy's cost per call."""
    beliefs = warmed(54)[0].beliefs

    def one_by_one(values):
        beliefs.learn([(row, value, 9 * STEP, row) for row, value in enumerate(values)], 0.5)

    mean, alpha, beta, rate, anomaly, follow, revert = np.ones((7, 54)) / 2

    def on_arrays(values):
        """The drift and the gamma model alone, with none of the screening."""
        rows, values = np.arange(K), np.array(values)
        change, was, follows, reverts = (
            values - mean[rows],
            anomaly[rows],
            follow[rows],
            revert[rows],
        )
        shift, predicted = was.sum() / K, rate[rows] * STEP
        surprise = change - follows * shift + reverts * was
        gain = surprise * surprise / 2
        step = 0.08 * surprise / (shift * shift + was * was + predicted + gain)
        follow[rows], revert[rows] = follows + step * shift, reverts - step * was
        mean[rows], anomaly[rows] = values, 0.92 * (was + change)
        alpha[rows] = alphas = 0.9 * alpha[rows] + np.minimum(gain, 25 * predicted)
        beta[rows] = betas = 0.9 * beta[rows] + STEP
        rate[rows] = (alphas + 1) / (betas + STEP)

    print(f"\nLearning from {K} readings (µs)")
    for work, label in (one_by_one, "one at a time, as shipped"), (on_arrays, "on whole arrays"):
        print(f"{microseconds(work, lambda: readings(K), seconds):8.1f}  {label}")


def bytes_per_location(networks, n):
    """Memory held after warm-up and a round, without the log that only estimates read."""
    gc.collect()
    tracemalloc.start()
    kept = []
    for _ in range(networks):
        network, at = warmed(n)
        network.schedule(at)
        network.log.discard_before(network.log.end)
        kept.append(network)
    gc.collect()
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    print(f"{held / networks / n:8,.0f}  {networks:,} × {n:,} locations")
    return held / networks / n


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="smaller sizes and shorter runs")
    quick = parser.parse_args().quick
    seconds, most = (0.1, 10_000) if quick else (1.0, 100_000)

    speed_up = compare_rounds((12, 1000) if quick else (12, 54, 1000, 10_000, most), seconds)
    time_ingest(seconds)
    time_new_locations(most)
    time_array_update(seconds)
    print("\nHeld for a location (bytes)")
    held = max(bytes_per_location(1, most // 10), bytes_per_location(100 if quick else 10_000, 12))

    print(f"\nSpeed-up at N = 1,000: {speed_up:.1f}x; the target is {LEAST_SPEED_UP:g}x or more.")
    print(f"Most bytes a location: {held:,.0f}; the target is {MOST_BYTES:,} or fewer.")


if __name__ == "__main__":
    main()
