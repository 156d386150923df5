"""Fits the kernel by stochastic gradient ascent on the likelihood of short windows of readings."""

import numpy as np
from scipy.linalg import lapack
from scipy.spatial import KDTree

from scheduler.columns import Array, Mask, Rows
from scheduler.field.evidence import Tracks
from scheduler.field.kernel import (
    COMMON,
    JITTER,
    LOCAL,
    NEAR,
    SMOOTH,
    Floats,
    Kernel,
    diagonal,
    in_space,
    in_time,
)

DIMENSIONS = 6
WINDOW = 96
WIDTHS = (24, 12, 24, 8)
"""Locations in a window, in turn. Wide ones show who moves with whom, and narrow ones how."""
POOL = 64
"""In a larger network, a window's locations are neighbours."""
MOST_SKIPPED = 4.0
"""Some windows skip readings, to show the slow process and what sparse polling will be like."""
TAILS = 25.0
"""Errors follow Student's t, so that a storm does not outweigh all calm days."""
FIRST_WEIGHT = 0.35
"""A location's first reading in a window mostly repeats what others showed of its level."""
RATE = 0.25
"""The largest step of the network's parameters."""
ENOUGH = 400
"""A location that is seen less often than this in training stays nearer the network's figures."""


# Columns of the network's parameters and of each location's. The logarithms of SIZES and NOISE
# are in both, and add up.
SIZES, NOISE = slice(0, 9), 9
SPANS, CLOSENESS = slice(10, 13), slice(13, None)
LIVELINESS, DELAY, PLACE = 10, 11, slice(12, None)

# Logarithms of the network's parameters: where they start, their bounds, and the prior's sd.
FIRST, LOWEST, HIGHEST, SHARED_PRIOR = np.log(
    [(size, 0.02, 20, 6) for size in (0.4, 0.3, 0.1, 0.3, 0.2, 0.1, 0.2, 0.15, 0.15)]
    + [(0.1, 0.01, 20, 6), (0.5, 0.001, 1000, 6), (1, 0.05, 100, 6), (15, 4, 3000, 6)]
    + [(1, 0.02, 50, 3)] * 3 * DIMENSIONS
).T
# A location's parameters: the prior's sd, and the largest step.
OWN_PRIOR, OWN_RATE = np.array(
    [(0.4, 0.1)] * 9 + [(0.5, 0.1), (0.5, 0.1), (0.2, 0.04)] + [(0.8, 0.14)] * DIMENSIONS
).T


def fit_kernel(tracks: Tracks, times: Array, scores: Array, places: Array) -> Kernel:
    """The kernel, from starting `places`. `times` are in cycles."""
    shared, own = FIRST, np.c_[np.zeros((len(places), PLACE.start)), places]
    counts = np.diff(tracks.edges)
    if (counts > 1).any():
        random = np.random.default_rng(0)
        shared = first = _first_guess(tracks, scores)
        # The effort grows more slowly than the record.
        steps = int(min(11 * len(scores) ** 0.2, len(scores) / 6 + 2))
        batch = int(np.clip(len(scores) ** 0.5 / 14, 1, 12))
        # A window holds the readings, up to an anchor, of some of the anchor's neighbours.
        anchors = random.integers(len(scores), size=(steps, batch))
        read = counts.nonzero()[0]
        nearest = np.arange(len(read) if len(read) <= POOL else POOL // 2) + 1
        pools = read[KDTree(places[read]).query(places[tracks.row[anchors]], nearest)[1]]
        visited = np.unique(pools)
        start, fitted = own[visited], own[visited]
        rates = OWN_RATE * min(1, steps * batch * WINDOW / len(read) / ENOUGH) ** 2
        shared_power, own_power = np.zeros_like(shared), np.zeros_like(fitted)
        for step, (anchor, pool) in enumerate(zip(anchors, pools, strict=True)):
            rows = random.permuted(pool, axis=1)[:, : WIDTHS[step % len(WIDTHS)]]
            index, present = _windows(tracks, rows, anchor, random)
            at = visited.searchsorted(rows)
            lags = times[index] - times[anchor, None, None]
            d_shared, d_each = gradient(shared, fitted[at], lags, scores[index], present)
            # Each reading carries its share of the prior.
            d_shared -= present.sum() / len(scores) * (shared - first) / SHARED_PRIOR**2
            share = present.sum(axis=1) / counts[rows]
            d_each -= share[..., None] * (fitted[at] - start[at]) / OWN_PRIOR**2
            d_own = np.zeros_like(fitted)
            np.add.at(d_own, at, d_each)
            decay = min(1, 1.5 * (1 - step / steps))
            shared = shared + decay * RATE * _scaled(d_shared, shared_power, step)
            shared = shared.clip(LOWEST, HIGHEST)
            fitted += decay * rates * _scaled(d_own, own_power, step)
        own[visited] = fitted
    spans, closeness, sizes, noise = unpack(shared, own)
    each = sizes.transpose(2, 0, 1), noise, own[:, DELAY], own[:, PLACE]
    return Kernel(spans, closeness, *(np.ascontiguousarray(part, np.float32) for part in each))


def _first_guess(tracks: Tracks, scores: Array) -> Array:
    """The network's parameters, with longer spans where scores range far beyond their changes."""
    changes = np.diff(scores)[np.diff(tracks.row) == 0]
    memory = 2 * np.mean(scores**2) / (np.mean(changes**2) + 1e-9)
    first: Array = FIRST.copy()
    first[SPANS] += np.log(max(memory / 3, 1)) * np.array([0.6, 0.6, 1])
    return first.clip(LOWEST, HIGHEST)


def _scaled(slope: Array, power: Array, step: int) -> Array:
    """RMSProp: the slope over its running root mean square, which `power` keeps."""
    power += max(0.1, 1 / (step + 1)) * (slope**2 - power)
    scaled: Array = slope / (np.sqrt(power) + 0.3)
    return scaled


def _windows(
    tracks: Tracks, rows: Rows, anchors: Rows, random: np.random.Generator
) -> tuple[Rows, Mask]:
    """Indices of readings as (window, depth, location), oldest first, and which of them exist."""
    batch, width = rows.shape
    first, stop = tracks.edges[rows][:, None], tracks.edges[rows + 1][:, None]
    depth = min(WINDOW // width, int((stop - first).max()))
    skipped = MOST_SKIPPED * random.random((batch, 1, 1)) ** 5
    back = (1 + random.exponential(skipped, (batch, depth, width))).astype(np.intp).cumsum(axis=1)
    end = tracks.search(rows, tracks.position[anchors, None] + 1)[:, None]
    index = (np.minimum(np.maximum(end, first + back[:, -1:]), stop) - back)[:, ::-1]
    return np.maximum(index, first), index >= first


def _turnover(spans: Array) -> tuple[Floats, Floats]:
    """The share of each process that one cycle renews, and its slope in the log of the span.

    Sizes are learned as changes over a cycle, so that a span can grow into a random walk alone.
    """
    lags = 1 / spans[:, None]
    kept = in_time(lags)
    lags[SMOOTH] *= lags[SMOOTH] / (1 + lags[SMOOTH])
    return 1 - kept.ravel(), -(kept * lags).ravel()


def unpack(shared: Array, own: Array) -> tuple[Array, Array, Array, Array]:
    """Spans, closeness, sizes as (part, process, ...) and noise."""
    spans = np.exp(shared[SPANS])
    deviations = np.exp(shared[: NOISE + 1] + own[..., : NOISE + 1] + own[..., LIVELINESS, None])
    sizes = deviations[..., SIZES].reshape(*own.shape[:-1], 3, 3) / np.sqrt(_turnover(spans)[0])
    sizes = np.moveaxis(sizes, (-2, -1), (0, 1))
    return spans, np.exp(shared[CLOSENESS]).reshape(3, -1), sizes, deviations[..., NOISE] ** 2


def gradient(
    shared: Array, own: Array, times: Array, scores: Array, present: Mask
) -> tuple[Array, Array]:
    """The slope of the log likelihood in the network's parameters and in the locations' own.

    `own` is (window, location, parameter), and the readings are (window, depth, location).
    """
    batch, depth, width = times.shape
    size = depth * width

    def by_location(each: Floats, axis: int) -> Floats:
        shape = (*each.shape[:axis], depth, width, *each.shape[axis + 1 :])
        total: Floats = each.reshape(shape).sum(axis=axis)
        return total

    spans, closeness, sizes, noise = unpack(shared, own)
    places = own[..., PLACE] * closeness[:, None, None]
    between, near = in_space(sizes, places)
    scaled = np.array([times, times - own[:, None, :, DELAY], times]).reshape(3, batch, size)
    scaled = (scaled / spans[:, None, None]).astype(np.float32)
    lags = scaled[..., :, None] - scaled[..., None, :]
    direction = np.sign(lags[SMOOTH])
    correlation = in_time(lags)
    terms = correlation.reshape(3, batch, depth, width, size)
    terms = (terms * np.tile(between.astype(np.float32), depth)[:, :, None]).reshape(lags.shape)
    total = terms.sum(axis=0)
    variances = diagonal(total) * (1 + JITTER) + np.tile(noise, depth)
    present = present.reshape(batch, size)
    if not present.all():
        total *= present[:, :, None] & present[:, None, :]
    diagonal(total)[:] = variances
    weights = present.astype(np.float32)
    weights[:, :width] *= FIRST_WEIGHT
    slope = _likelihood_slope(total, scores.reshape(batch, size) * present, weights)

    correlation *= slope
    d_between = by_location(by_location(correlation, 2), 3)
    near *= d_between
    d_sizes = np.empty_like(sizes)
    d_sizes[COMMON] = (d_between @ sizes[COMMON][..., None])[..., 0] * sizes[COMMON]
    d_sizes[NEAR] = near.sum(axis=-1)
    d_sizes[LOCAL] = diagonal(d_between) * sizes[LOCAL] ** 2
    d_places = 2 * (near @ places - d_sizes[NEAR][..., None] * places)
    terms[SMOOTH] *= lags[SMOOTH] / (1 + lags[SMOOTH])
    d_delay = np.einsum("bij,bij->bi", terms[SMOOTH] * direction, slope) / spans[SMOOTH]
    terms *= lags
    share, change = _turnover(spans)
    d_spans = terms.reshape(3, -1) @ slope.ravel() - d_sizes.sum(axis=(0, 2, 3)) * change / share

    d_own = np.empty_like(own)
    d_own[..., SIZES] = d_sizes.reshape(9, batch, width).transpose(1, 2, 0)
    d_own[..., NOISE] = by_location(diagonal(slope), 1) * noise
    d_own[..., LIVELINESS] = d_own[..., : NOISE + 1].sum(axis=-1)
    d_own[..., DELAY] = by_location(d_delay, 1)
    d_own[..., PLACE] = (d_places * closeness[:, None, None]).sum(axis=0)
    d_closeness = (d_places * places).sum(axis=(1, 2)).ravel()
    d_shared = d_own[..., : NOISE + 1].sum(axis=(0, 1))
    return np.concatenate([d_shared, d_spans / 2, d_closeness]), d_own


def _likelihood_slope(covariance: Floats, scores: Array, weights: Floats) -> Floats:
    """Twice the slope in each window's covariance, when innovations follow Student's t."""
    whiten = np.zeros_like(covariance)
    for window, matrix in enumerate(covariance):
        factor, failed = lapack.spotrf(matrix.T, lower=True, overwrite_a=True)
        if not failed:
            whiten[window] = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
    innovations = (whiten @ scores[..., None].astype(np.float32))[..., 0]
    squares = innovations**2
    # A window has a scale of its own too, so that a stormy one counts as much as a calm one.
    scale = (TAILS + np.vecdot(weights, squares.clip(max=100))) / (TAILS + weights.sum(axis=1))
    pull = weights * innovations * (TAILS + 1) / (TAILS * scale[:, None] + squares)
    # Back through the Cholesky factor, as in Murray (2016).
    inner = pull[:, :, None] * innovations[:, None, :]
    inner = np.where(np.tri(inner.shape[1], dtype=bool), inner, inner.swapaxes(1, 2))
    diagonal(inner)[:] -= weights
    slope: Floats = whiten.swapaxes(1, 2) @ inner @ whiten
    return slope
