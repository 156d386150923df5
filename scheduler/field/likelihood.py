"""The kernel's hyperparameters as vectors, and the log likelihood's gradient in those vectors.

The network has one vector, called `shared`, and each location has one, called `own`. Amplitudes,
noise and scales are held as logarithms. The unit of time is the usual interval between two readings
of a location.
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

# The layout of the vectors. Both kinds begin with nine amplitudes (three parts of three processes)
# and the noise. A location's value is the sum of the entry in `shared` and the entry in `own`.
AMPLITUDES, NOISE = slice(0, 9), 9
# `shared` continues with each process's time scale and inverse length scales.
TIME_SCALES, INVERSE_LENGTHS = slice(10, 13), slice(13, None)
# `own` continues with a factor that multiplies all the location's amplitudes and its noise, then
# the location's delay, and then its coordinates in the embedding.
SD_FACTOR, DELAY, EMBEDDING = 10, 11, slice(12, None)

SCALE_ITERATIONS = 12
"""This many fixed-point iterations find a window's most likely scale to within about 0.1%."""


def unpack(shared: Array, own: Array) -> tuple[Array, Array, Array, Array]:
    """Turns the vectors into time scales, inverse length scales, amplitudes and noise variances.

    The amplitudes have the shape (part, process, ...), where the last axes are those of the
    locations in `own`.
    """
    time_scales = np.exp(shared[TIME_SCALES])
    sd = np.exp(shared[: NOISE + 1] + own[..., : NOISE + 1] + own[..., SD_FACTOR, None])
    changes = sd[..., AMPLITUDES].reshape(*own.shape[:-1], 3, 3)
    amplitudes = np.moveaxis(changes / np.sqrt(_turnover(time_scales)[0]), (-2, -1), (0, 1))
    inverse_lengths = np.exp(shared[INVERSE_LENGTHS]).reshape(3, -1)
    return time_scales, inverse_lengths, amplitudes, sd[..., NOISE] ** 2


def gradient(
    shared: Array, own: Array, times: Array, residuals: Array, exists: Mask
) -> tuple[Array, Array]:
    """The gradient of some windows' log likelihood with respect to `shared` and to `own`.

    `own` is (window, location, hyperparameter). `times` and `residuals` are (window, depth,
    location), where depth counts a location's readings from the oldest. `exists` is False where
    they are only padding. A variable named `d_x` holds the gradient with respect to x.
    """
    batch, depth, width = times.shape
    size = depth * width

    def by_location(each: Floats, axis: int) -> Floats:
        # Sums an axis of readings over depth, which leaves one entry for each location.
        shape = (*each.shape[:axis], depth, width, *each.shape[axis + 1 :])
        total: Floats = each.reshape(shape).sum(axis=axis)
        return total

    # Build each window's covariance matrix.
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
    exists = exists.reshape(batch, size)
    if not exists.all():
        total *= exists[:, :, None] & exists[:, None, :]
    diagonal(total)[:] = variances
    weights = exists.astype(np.float32)
    weights[:, :width] *= tuning.FIRST_WEIGHT
    d_covariance = _covariance_gradient(total, residuals.reshape(batch, size) * exists, weights)

    # Apply the chain rule to the covariance between locations, for the amplitudes and embedding.
    correlation *= d_covariance
    d_between = by_location(by_location(correlation, 2), 3)
    near *= d_between
    d_amplitudes = np.empty_like(amplitudes)
    d_amplitudes[COMMON] = (d_between @ amplitudes[COMMON][..., None])[..., 0] * amplitudes[COMMON]
    d_amplitudes[NEAR] = near.sum(axis=-1)
    d_amplitudes[LOCAL] = diagonal(d_between) * amplitudes[LOCAL] ** 2
    d_embedding = 2 * (near @ embedding - d_amplitudes[NEAR][..., None] * embedding)

    # Apply the chain rule to the correlation in time, for the delays and the time scales. As a lag
    # x grows, exp(-x) falls at the rate of its own value. The smooth process's (1 + x) exp(-x)
    # falls at x / (1 + x) times its value.
    terms[SMOOTH] *= lags[SMOOTH] / (1 + lags[SMOOTH])
    d_delay = (
        np.einsum("bij,bij->bi", terms[SMOOTH] * direction, d_covariance) / time_scales[SMOOTH]
    )
    terms *= lags
    share, d_share = _turnover(time_scales)
    d_time_scales = terms.reshape(3, -1) @ d_covariance.ravel()
    d_time_scales -= d_amplitudes.sum(axis=(0, 2, 3)) * d_share / share

    d_own = np.empty_like(own)
    d_own[..., AMPLITUDES] = d_amplitudes.reshape(9, batch, width).transpose(1, 2, 0)
    d_own[..., NOISE] = by_location(diagonal(d_covariance), 1) * noise
    d_own[..., SD_FACTOR] = d_own[..., : NOISE + 1].sum(axis=-1)
    d_own[..., DELAY] = by_location(d_delay, 1)
    d_own[..., EMBEDDING] = (d_embedding * inverse_lengths[:, None, None]).sum(axis=0)
    d_inverse_lengths = (d_embedding * embedding).sum(axis=(1, 2)).ravel()
    d_shared = d_own[..., : NOISE + 1].sum(axis=(0, 1))
    return np.concatenate([d_shared, d_time_scales / 2, d_inverse_lengths]), d_own


def _turnover(time_scales: Array) -> tuple[Floats, Floats]:
    """Each process's 1 - correlation over one interval, and its derivative in the log time scale.

    The vectors hold the size of each process's change over one interval, and `unpack` divides that
    by the root of this result to get the amplitude. When a field is nearly a random walk, fitting
    can then lengthen the time scale without having to raise the amplitudes to match.
    """
    lags = 1 / time_scales[:, None]
    kept = in_time(lags)
    lags[SMOOTH] *= lags[SMOOTH] / (1 + lags[SMOOTH])
    return 1 - kept.ravel(), -(kept * lags).ravel()


def _covariance_gradient(covariance: Floats, residuals: Array, weights: Floats) -> Floats:
    """Twice the gradient of the log likelihood with respect to each window's covariance matrix.

    The innovations are taken to follow Student's t distribution, and `weights` says how much each
    counts. Each window has a scale of its own, which is set to its most likely value, so that a
    stormy window counts as much as a calm one. A window whose matrix cannot be factorised gets a
    gradient of zero.
    """
    factors, innovations = {}, np.zeros(residuals.shape, np.float32)
    for window, matrix in enumerate(covariance):
        factor, failed = lapack.spotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
        if not failed:
            factors[window] = factor
            innovations[window] = blas.strsv(factor, residuals[window], lower=True)
    squares, degrees = innovations**2, tuning.DEGREES_OF_FREEDOM
    scale, count = np.ones((len(squares), 1), np.float32), weights.sum(axis=1, keepdims=True)
    for _ in range(SCALE_ITERATIONS):
        trust = weights * (degrees + 1) / (degrees + squares / scale)
        scale = (degrees + np.vecdot(trust, squares)[:, None]) / (degrees + count)
    # `pull` is minus the derivative of the log likelihood with respect to each innovation.
    pull = weights * innovations * (degrees + 1) / (degrees * scale + squares)
    # Backpropagate through the Cholesky factorisation, as in Murray (2016).
    inner = pull[:, :, None] * innovations[:, None, :]
    inner = np.where(np.tri(inner.shape[1], dtype=bool), inner, inner.swapaxes(1, 2))
    diagonal(inner)[:] -= weights
    d_covariance = np.zeros_like(inner)
    for window, factor in factors.items():
        half = blas.strsm(1.0, factor, inner[window].T, lower=True, trans_a=1, overwrite_b=True)
        d_covariance[window] = blas.strsm(1.0, factor, half, side=1, lower=True, overwrite_b=True).T
    return d_covariance
