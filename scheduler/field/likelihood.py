"""The kernel's hyperparameters as vectors, and the gradient of the likelihood in them.

There is one `shared` vector for the network and an `own` one for each location. Scales are held as
logarithms, and time is counted in the usual intervals between a location's readings.
"""

import numpy as np
from scipy.linalg import blas, lapack

from scheduler.columns import Array, Mask
from scheduler.field import tuning
from scheduler.field.kernel import (
    COMMON,
    JITTER,
    LOCAL,
    NEAR,
    SMOOTH,
    Floats,
    diagonal,
    in_space,
    in_time,
)

# These are in both vectors. A location's value is the sum of the shared one and its own.
AMPLITUDES, NOISE = slice(0, 9), 9
# The rest of the shared vector.
TIME_SCALES, INVERSE_LENGTHS = slice(10, 13), slice(13, None)
# The rest of a location's own. Its liveliness scales all of its amplitudes and its noise.
LIVELINESS, DELAY, EMBEDDING = 10, 11, slice(12, None)

SCALE_ITERATIONS = 12
"""This many iterations find a window's scale to about a thousandth."""


def unpack(shared: Array, own: Array) -> tuple[Array, Array, Array, Array]:
    """Time scales, inverse length scales, amplitudes as (part, process, ...), and noise level."""
    time_scales = np.exp(shared[TIME_SCALES])
    sd = np.exp(shared[: NOISE + 1] + own[..., : NOISE + 1] + own[..., LIVELINESS, None])
    changes = sd[..., AMPLITUDES].reshape(*own.shape[:-1], 3, 3)
    amplitudes = np.moveaxis(changes / np.sqrt(_turnover(time_scales)[0]), (-2, -1), (0, 1))
    inverse_lengths = np.exp(shared[INVERSE_LENGTHS]).reshape(3, -1)
    return time_scales, inverse_lengths, amplitudes, sd[..., NOISE] ** 2


def gradient(
    shared: Array, own: Array, times: Array, residuals: Array, present: Mask
) -> tuple[Array, Array]:
    """The slope of the log likelihood of some windows, in `shared` and in `own`.

    `own` is (window, location, hyperparameter). The readings are (window, depth, location), oldest
    first, and `present` says which of them exist. Names that start with `d_` hold slopes.
    """
    batch, depth, width = times.shape
    size = depth * width

    def by_location(each: Floats, axis: int) -> Floats:
        shape = (*each.shape[:axis], depth, width, *each.shape[axis + 1 :])
        total: Floats = each.reshape(shape).sum(axis=axis)
        return total

    # Forward, to each window's covariance.
    time_scales, inverse_lengths, amplitudes, noise = unpack(shared, own)
    embedding = own[..., EMBEDDING] * inverse_lengths[:, None, None]
    between, near = in_space(amplitudes, embedding)
    scaled = np.array([times, times - own[:, None, :, DELAY], times]).reshape(3, batch, size)
    scaled = (scaled / time_scales[:, None, None]).astype(np.float32)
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
    weights[:, :width] *= tuning.FIRST_WEIGHT
    slope = _slope_in_covariance(total, residuals.reshape(batch, size) * present, weights)

    # Back, through the covariance between locations.
    correlation *= slope
    d_between = by_location(by_location(correlation, 2), 3)
    near *= d_between
    d_amplitudes = np.empty_like(amplitudes)
    d_amplitudes[COMMON] = (d_between @ amplitudes[COMMON][..., None])[..., 0] * amplitudes[COMMON]
    d_amplitudes[NEAR] = near.sum(axis=-1)
    d_amplitudes[LOCAL] = diagonal(d_between) * amplitudes[LOCAL] ** 2
    d_embedding = 2 * (near @ embedding - d_amplitudes[NEAR][..., None] * embedding)

    # Back, through the correlation in time.
    terms[SMOOTH] *= lags[SMOOTH] / (1 + lags[SMOOTH])
    d_delay = np.einsum("bij,bij->bi", terms[SMOOTH] * direction, slope) / time_scales[SMOOTH]
    terms *= lags
    share, d_share = _turnover(time_scales)
    d_time_scales = terms.reshape(3, -1) @ slope.ravel()
    d_time_scales -= d_amplitudes.sum(axis=(0, 2, 3)) * d_share / share

    d_own = np.empty_like(own)
    d_own[..., AMPLITUDES] = d_amplitudes.reshape(9, batch, width).transpose(1, 2, 0)
    d_own[..., NOISE] = by_location(diagonal(slope), 1) * noise
    d_own[..., LIVELINESS] = d_own[..., : NOISE + 1].sum(axis=-1)
    d_own[..., DELAY] = by_location(d_delay, 1)
    d_own[..., EMBEDDING] = (d_embedding * inverse_lengths[:, None, None]).sum(axis=0)
    d_inverse_lengths = (d_embedding * embedding).sum(axis=(1, 2)).ravel()
    d_shared = d_own[..., : NOISE + 1].sum(axis=(0, 1))
    return np.concatenate([d_shared, d_time_scales / 2, d_inverse_lengths]), d_own


def _turnover(time_scales: Array) -> tuple[Floats, Floats]:
    """The share of each process that one interval renews, and its slope in the log time scale.

    What is learned is each process's change over one interval, and not its amplitude. For a field
    that is nearly a random walk, the time scale can then grow with no need for the rest to follow.
    """
    lags = 1 / time_scales[:, None]
    kept = in_time(lags)
    lags[SMOOTH] *= lags[SMOOTH] / (1 + lags[SMOOTH])
    return 1 - kept.ravel(), -(kept * lags).ravel()


def _slope_in_covariance(covariance: Floats, residuals: Array, weights: Floats) -> Floats:
    """Twice the slope of the log likelihood in each window's covariance.

    The innovations follow Student's t. Each window has a scale of its own, which is set to its most
    likely value, so that a stormy window counts as much as a calm one.
    """
    factors, innovations = {}, np.zeros(residuals.shape, np.float32)
    for window, matrix in enumerate(covariance):
        factor, failed = lapack.spotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            factors[window] = factor
            innovations[window] = blas.strsv(factor, residuals[window], lower=True)
    squares, tails = innovations**2, tuning.DEGREES_OF_FREEDOM
    scale, count = np.ones((len(squares), 1), np.float32), weights.sum(axis=1, keepdims=True)
    for _ in range(SCALE_ITERATIONS):
        trust = weights * (tails + 1) / (tails + squares / scale)
        scale = (tails + np.vecdot(trust, squares)[:, None]) / (tails + count)
    pull = weights * innovations * (tails + 1) / (tails * scale + squares)
    # Back through the Cholesky factor, as in Murray (2016).
    inner = pull[:, :, None] * innovations[:, None, :]
    inner = np.where(np.tri(inner.shape[1], dtype=bool), inner, inner.swapaxes(1, 2))
    diagonal(inner)[:] -= weights
    slope = np.zeros_like(inner)
    for window, factor in factors.items():
        half = blas.strsm(1.0, factor, inner[window].T, lower=True, trans_a=1, overwrite_b=True)
        slope[window] = blas.strsm(1.0, factor, half, side=1, lower=True, overwrite_b=True).T
    return slope
