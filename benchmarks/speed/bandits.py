"""The scheduler, with no service, beside two libraries of multi-armed bandits.

A round chooses k of N and learns from those k answers. Each library gets the same warm-up, and is
driven in the quickest way that its interface allows.
"""

import heapq
import itertools
import timeit
from collections.abc import Callable
from time import process_time

import numpy as np

from benchmarks.harness import Options, benchmark
from scheduler import Network

K = 6
STEP = 60.0
WARM_UP_READINGS = 8
LARGEST_MABWISER = 10_000
"""MABWiser's first fit scans every reading for every arm, which is too slow beyond this."""

Round = Callable[[list[float]], None]
"""Chooses k locations, and learns that they gave these values."""
_random = np.random.default_rng(0)


@benchmark
def bandits(options: Options):
    yield "locations", "`evar-raptor`, µs", "MABWiser, µs", "River, µs"
    for size in (12,) if options.quick else (12, 54, 1000, 10_000, 100_000):
        names = [f"sensor-{number}" for number in range(size)]
        libraries = _raptor, _mabwiser if size <= LARGEST_MABWISER else None, _river
        yield f"{size:,}", *(_microseconds(it(names)) if it else "not run" for it in libraries)


def _microseconds(one_round: Round) -> str:
    """The CPU time of one round, over enough rounds to take a fifth of a second."""
    values = itertools.cycle([_values(K) for _ in range(10_000)])
    rounds, spent = timeit.Timer(lambda: one_round(next(values)), timer=process_time).autorange()
    return f"{1e6 * spent / rounds:,.0f}"


def _values(count: int) -> list[float]:
    return _random.normal(20, 1, count).tolist()


def _raptor(names: list[str]) -> Round:
    network = Network(names, k=K, step_seconds=STEP)
    times = np.arange(WARM_UP_READINGS * len(names)) // K * STEP
    network.observe_many(names * WARM_UP_READINGS, _values(len(times)), times.tolist())
    clock = itertools.count(float(times[-1]) + STEP, STEP)

    def one_round(values: list[float]) -> None:
        at = next(clock)
        network.observe_many(network.schedule(at).locations, values, [at] * K)

    return one_round


def _mabwiser(names: list[str]) -> Round:
    from mabwiser.mab import MAB, LearningPolicy

    model = MAB(names, LearningPolicy.UCB1())
    model.fit(names * WARM_UP_READINGS, _values(WARM_UP_READINGS * len(names)))

    def one_round(values: list[float]) -> None:
        bounds = model.predict_expectations()
        model.partial_fit(heapq.nlargest(K, bounds, key=bounds.get), values)

    return one_round


def _river(names: list[str]) -> Round:
    """River's policies pull one arm at a time, so this takes the top k of its ranking instead."""
    from river import bandit

    model = bandit.EpsilonGreedy(epsilon=0)
    for name in names:
        for value in _values(WARM_UP_READINGS):
            model.update(name, value)

    def one_round(values: list[float]) -> None:
        for name, value in zip(model.ranking[:K], values, strict=True):
            model.update(name, value)

    return one_round
