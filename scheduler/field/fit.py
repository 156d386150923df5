"""Fits the kernel by stochastic gradient ascent on the likelihood of short windows of readings."""

import numpy as np
from scipy.spatial import KDTree

from scheduler.columns import Array, Mask, Rows
from scheduler.field import tuning
from scheduler.field.kernel import Kernel
from scheduler.field.likelihood import DELAY, EMBEDDING, TIME_SCALES, gradient, unpack
from scheduler.field.transform import typical
from scheduler.screening import Tracks

LARGEST_BATCH = 12
"""One iteration of gradient ascent uses at most this many training windows."""


def shared_ranges() -> Array:
    """The shared hyperparameters' logarithms, in three rows: initial values, minima and maxima."""
    amplitudes = [
        (part * process, 0.02, 20) for part in (0.4, 0.3, 0.2) for process in (1, 0.7, 0.4)
    ]
    noise, time_scales = (0.1, 0.01, 20), [(0.5, 0.001, 1000), (1, 0.05, 100), (15, 4, 3000)]
    inverse_lengths = [(1, 0.02, 50)] * 3 * tuning.EMBEDDING_DIMENSIONS
    return np.asarray(np.log([*amplitudes, noise, *time_scales, *inverse_lengths]).T)


def fit_kernel(tracks: Tracks, residuals: Array, embedding: Array, interval: float) -> Kernel:
    """Fits the kernel, starting from `embedding`. `interval` is the usual time between readings."""
    shared, own = shared_ranges()[0], np.c_[np.zeros((len(embedding), EMBEDDING.start)), embedding]
    if (np.diff(tracks.edges) > 1).any():
        # The residuals' variance over half their mean squared change estimates their correlation
        # time, in intervals. Where that is long, start with longer time scales.
        correlation_time = (
            2 * np.mean(residuals**2) / (np.nanmean(tracks.changes(residuals) ** 2) + 1e-9)
        )
        shared[TIME_SCALES] += np.log(max(correlation_time / 3, 1)) * np.array([0.6, 0.6, 1])
        shared = _ascend(tracks, tracks.time / interval, residuals, shared, own)
    time_scales, inverse_lengths, amplitudes, noise = unpack(shared, own)
    each = amplitudes.transpose(2, 0, 1), noise, own[:, DELAY] * interval, own[:, EMBEDDING]
    singles = (np.ascontiguousarray(part, np.float32) for part in each)
    return Kernel(time_scales * interval, 1 / inverse_lengths, *singles)


def _ascend(tracks: Tracks, times: Array, residuals: Array, shared: Array, own: Array) -> Array:
    """Runs the gradient ascent. It updates `own` in place, and returns the fitted `shared`.

    `shared` holds the network's hyperparameters, and `own` has a row of them for each location.
    """
    random, counts = np.random.default_rng(0), np.diff(tracks.edges)
    _, lowest, highest = shared_ranges()
    shared = first = shared.clip(lowest, highest)
    # The number of iterations and the batch size both grow more slowly than the record.
    iterations = int(min(tuning.EFFORT * len(residuals) ** 0.2, len(residuals) / 6 + 2))
    batch = int(np.clip(len(residuals) ** 0.5 / 14, 1, LARGEST_BATCH))

    # A training window ends at a random reading, its anchor. Its locations are drawn from a pool of
    # those nearest to the anchor's location in the embedding.
    anchors, read = random.integers(len(residuals), size=(iterations, batch)), counts.nonzero()[0]
    nearest = (
        np.arange(len(read) if len(read) <= tuning.LARGEST_SINGLE_PATCH else tuning.CORE_SIZE) + 1
    )
    embedding = own[:, EMBEDDING]
    pools = read[KDTree(embedding[read]).query(embedding[tracks.row[anchors]], nearest)[1]]
    visited = np.unique(pools)
    start, fitted = own[visited], own[visited]
    # `visits` is how many readings of an average location all the training windows hold together.
    visits = iterations * batch * tuning.TRAINING_READINGS / len(read)
    own_rate = tuning.OWN_RATE * min(1, visits / tuning.ENOUGH_VISITS) ** 2
    # `freedom` scales each hyperparameter's learning rate and prior standard deviation. It is 1 for
    # logarithms, which delays and the embedding are not. A delay may be a few polling steps.
    step_length = typical(np.diff(np.unique(times)))
    freedom = np.ones(own.shape[1])
    freedom[DELAY], freedom[EMBEDDING] = np.clip(2 * step_length, 0.4, 2), 1.5

    # Each iteration allocates and frees some megabytes. glibc would hand them back to the system
    # every time, which doubles the cost. It stops doing so once it has freed one larger block:
    # see M_MMAP_THRESHOLD in mallopt(3).
    np.empty(8 * 2**20, np.uint8)

    shared_power, own_power = np.zeros_like(shared), np.zeros_like(fitted)
    for iteration, (anchor, pool) in enumerate(zip(anchors, pools, strict=True)):
        rows = random.permuted(pool, axis=1)[
            :, : tuning.TRAINING_LOCATIONS[iteration % len(tuning.TRAINING_LOCATIONS)]
        ]
        index, exists = _windows(tracks, rows, anchor, random)
        at, lags = visited.searchsorted(rows), times[index] - times[anchor, None, None]
        d_shared, d_each = gradient(shared, fitted[at], lags, residuals[index], exists)
        # Add the gradient of the normal priors, which are centred on the initial values. It is
        # weighted by the batch's share of all the readings.
        d_shared -= exists.sum() / len(residuals) * (shared - first) / 2
        share = (exists.sum(axis=1) / counts[rows])[..., None]
        d_each -= share * (fitted[at] - start[at]) / (freedom * tuning.OWN_PRIOR_SD) ** 2
        d_own = np.zeros_like(fitted)
        np.add.at(d_own, at, d_each)
        decay = min(1, 1.5 * (1 - iteration / iterations))
        shared = shared + decay * tuning.SHARED_RATE * _normalised(
            d_shared, shared_power, iteration
        )
        shared = shared.clip(lowest, highest)
        fitted += decay * own_rate * freedom * _normalised(d_own, own_power, iteration)
    own[visited] = fitted
    return shared


def _normalised(d_value: Array, power: Array, iteration: int) -> Array:
    """RMSProp: divides the gradient by its running root mean square.

    `power` is the running mean square, and is updated in place.
    """
    power += max(0.1, 1 / (iteration + 1)) * (d_value**2 - power)
    return np.asarray(d_value / (np.sqrt(power) + 0.3))


def _windows(
    tracks: Tracks, rows: Rows, anchors: Rows, random: np.random.Generator
) -> tuple[Rows, Mask]:
    """Draws a training window for each of the `anchors`, from the locations in that row of `rows`.

    Returns indices into `tracks` as (window, depth, location), where depth counts a location's
    readings from the oldest. Also returns a mask that is False where a short track was padded.
    """
    batch, width = rows.shape
    first, stop = tracks.edges[rows][:, None], tracks.edges[rows + 1][:, None]
    depth = min(tuning.TRAINING_READINGS // width, int((stop - first).max()))
    # Go back from the anchor in random strides. Most windows skip few readings, and some skip many.
    skipped = tuning.MOST_SKIPPED * random.random((batch, 1, 1)) ** 5
    back = (1 + random.exponential(skipped, (batch, depth, width))).astype(np.intp).cumsum(axis=1)
    end = tracks.search(rows, tracks.rank[anchors, None] + 1)[:, None]
    # A location with too few readings before the anchor uses later ones too.
    index = (np.minimum(np.maximum(end, first + back[:, -1:]), stop) - back)[:, ::-1]
    return np.maximum(index, first), index >= first
