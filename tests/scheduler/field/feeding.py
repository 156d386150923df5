"""Simulated fields, and ways to feed them to the model."""

import numpy as np

from scheduler.field import Field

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


def round_robin(truth, k=3, step=60.0, start=START):
    """(ids, times, values) of reading k locations a step, in turn."""
    steps = np.repeat(np.arange(len(truth)), k)
    ids = np.arange(len(steps)) % truth.shape[1]
    return ids, start + steps * step, truth[steps, ids]


def tell(field, ids, times, values, suspect=False):
    ids, times, values, suspect = np.broadcast_arrays(np.atleast_1d(ids), times, values, suspect)
    field.learn(ids.astype(np.int64), times.astype(float), values.astype(float), suspect)
    return field


def estimate(field, size, at):
    return np.array(field.estimate(np.arange(size), at))


def choose(field, size, k, at, taken=(), weights=None, bonus=None):
    ids, taken = np.arange(size), np.array(taken, int)
    weights = np.ones(size) if weights is None else weights
    return field.choose(ids, np.setdiff1d(ids, taken), taken, weights, k, at, bonus)


def follow(truth, k=3, step=60.0, start=START, field=None, skew=0.0, suspect=None):
    """(step, [estimate, sd, low, high], location) under round robin; clocks are off by `skew`."""
    field, size = field or Field(), truth.shape[1]
    ids, times, values = (each.reshape(-1, k) for each in round_robin(truth, k, step, start))
    skew, answers = np.broadcast_to(skew, truth.shape), []
    for row in range(len(truth)):
        doubted = False if suspect is None else suspect[row, ids[row]]
        tell(field, ids[row], times[row] + skew[row, ids[row]], values[row], doubted)
        answers.append(estimate(field, size, times[row, 0]))
    return np.array(answers)


def error(answers, truth, columns=slice(None)):
    """Root mean square, over the second half."""
    return np.sqrt(np.mean((answers[:, 0] - truth)[len(truth) // 2 :, columns] ** 2))


def last_value_error(truth, k=3):
    last, answers = np.full(truth.shape[1], np.nan), []
    for step, row in enumerate(truth):
        ids = (step * k + np.arange(k)) % len(row)
        last[ids] = row[ids]
        answers.append([last.copy()])
    return error(np.array(answers), truth)


def same_state(one, other):
    one, other = one.state(), other.state()
    return one.keys() == other.keys() and all(
        one[key].dtype == other[key].dtype and one[key].tobytes() == other[key].tobytes()
        for key in one
    )
