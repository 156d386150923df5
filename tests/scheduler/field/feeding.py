"""Simulated fields, and ways to feed them to a network."""

import numpy as np

from scheduler import Engine

START = 1_767_225_600.0


def wander(steps, size, span, seed=0):
    kept, series = np.exp(-1 / span), np.random.default_rng(seed).normal(size=(steps, size))
    for step in range(1, steps):
        series[step] = kept * series[step - 1] + np.sqrt(1 - kept**2) * series[step]
    return series


def rooms(steps=400, size=12, seed=0):
    """Temperatures near 20 that mostly move together."""
    offsets = np.random.default_rng(seed).normal(20, 0.5, size)
    return offsets + wander(steps, 1, 5, seed + 1) + 0.2 * wander(steps, size, 20, seed + 2)


def network(size=12, k=3, step=60.0, **settings):
    names = [str(row) for row in range(size)]
    return Engine(names, k=k, step_seconds=step, **{"policy": "evar-field", **settings})


def in_turn(truth, k=3):
    """`truth` with NaN wherever round robin with k polls a step would not have read it."""
    steps = np.repeat(np.arange(len(truth)), k)
    rows, seen = np.arange(len(steps)) % truth.shape[1], np.full(truth.shape, np.nan)
    seen[steps, rows] = truth[steps, rows]
    return seen


def load(seen, into=None, step=60.0, start=START, **settings):
    """Reports every cell that is not NaN."""
    into = into or network(seen.shape[1], step=step, **settings)
    steps, rows = (~np.isnan(seen)).nonzero()
    names, times = [str(row) for row in rows], start + step * steps
    into.observe_many(names, seen[steps, rows].tolist(), times.tolist())
    return into


def figures(found):
    return np.array([found.estimate, found.sd, found.low, found.high])


def follow(seen, into=None, last=100, step=60.0, start=START):
    """[estimate, sd, low, high] after each of the last steps, as (figure, step, location)."""
    first, answers = len(seen) - last, []
    into = load(seen[:first], into, step, start)
    for now in range(first, len(seen)):
        load(seen[now : now + 1], into, step, start + step * now)
        answers.append(figures(into.estimates(start + step * now)))
    return np.stack(answers, axis=1)


def error(estimates, truth, columns=slice(None)):
    """Root mean square, over the last steps of `truth`."""
    return np.sqrt(np.mean((estimates - truth[-len(estimates) :])[:, columns] ** 2))


def last_values(seen, last=100):
    steps = np.where(np.isnan(seen), 0, np.arange(len(seen))[:, None])
    return np.take_along_axis(seen, np.maximum.accumulate(steps), axis=0)[-last:]


def coverage(answers, truth):
    _, sd, low, high = answers
    truth = truth[-len(sd) :]
    return ((low <= truth) & (truth <= high))[sd > 0].mean()
