"""Fits the kernel by stochastic gradient ascent on the likelihood of short windows of readings."""

import numpy as np
from scipy.linalg import lapack
from scipy.spatial import KDTree

from scheduler.columns import Array, Rows
from scheduler.field import kernel as k
from scheduler.field.evidence import Tracks
from scheduler.field.kernel import Kernel

WINDOW = 96
WIDTHS = (24, 8, 16)
STEPS = 48
BATCH = 12.0
MOST_BATCH = 16
RATE = 0.2
OWN_RATE = 0.1
PLACE_RATE = 0.1
EPS = 0.3
TAILS = 30.0
WTAILS = 30.0
GIVEN = 0.5
THIN = 0.0
FAR = 0.3
RECENT = 1.0
JITTER = 1e-5
BETA = 0.6
POOL = 64
FIRST_SIZES = np.log([0.4, 0.3, 0.1, 0.3, 0.2, 0.1, 0.2, 0.15, 0.15, 0.1])
FIRST_SPANS = np.log([0.5, 1.0, 15.0])
P_SIZE, P_NOISE, P_LIVE, P_PLACE, P_CLOSE = 0.25, 0.5, 0.35, 0.8, 1.0
LOW_SIZE = 0.02

SIZES, NOISE, LIVELINESS, PLACE = slice(0, 9), 9, 10, slice(11, None)
SPANS, CLOSENESS = slice(10, 13), slice(13, None)


def fit_kernel(tracks: Tracks, times: Array, scores: Array, places: Array) -> Kernel:
    """`times` are in cycles. `places` has a last row for locations yet to come."""
    dimensions = places.shape[1]
    first = np.r_[FIRST_SIZES, FIRST_SPANS, np.zeros(3 * dimensions)]
    lowest = np.log([LOW_SIZE] * 9 + [0.01] + [0.001, 0.05, 4] + [0.02] * 3 * dimensions)
    highest = np.log([20] * 10 + [1000, 30, 3000] + [50] * 3 * dimensions)
    prior = np.array([P_SIZE] * 9 + [P_NOISE, P_LIVE] + [P_PLACE] * dimensions)
    rates = np.array([OWN_RATE] * 11 + [PLACE_RATE] * dimensions)
    start = np.c_[np.zeros((len(places), 11)), places]
    shared, own = first.copy(), start.copy()
    counts = np.diff(tracks.edges)
    if (counts > 1).any():
        steps = int(min(STEPS, 2 * len(scores) ** 0.5))
        batch = int(np.clip(len(scores) ** 0.5 / BATCH, 1, MOST_BATCH))
        random = np.random.default_rng(0)
        read = counts.nonzero()[0]
        anchors = (len(scores) * random.random((steps, batch)) ** (1 / RECENT)).astype(int)
        anchors = tracks.order.argsort()[anchors]
        pools = KDTree(places[read]).query(
            places[tracks.row[anchors]], np.arange(min(POOL, len(read))) + 1
        )[1]
        pools = read[pools]
        visited = np.unique(pools)
        mine, begun = own[visited], start[visited]
        adam_shared, adam_own = _Adam(shared), _Adam(mine)
        for step in range(steps):
            width = min(WIDTHS[step % len(WIDTHS)], pools.shape[-1])
            rows = random.permuted(pools[step], axis=1)[:, :width]
            index, present = _windows(tracks, rows, anchors[step], random)
            lags = times[index] - times[anchors[step], None, None]
            at = visited.searchsorted(rows)
            d_shared, d_each = gradient(shared, mine[at], lags, scores[index] * present, present)
            # A window carries its share of the prior.
            share = present.sum(axis=1) / counts[rows]
            d_each -= share[..., None] * (mine[at] - begun[at]) / prior**2
            d_shared -= (
                (shared - first)
                * (present.sum() / len(scores))
                * np.r_[np.full(13, 0.3), np.full(3 * dimensions, P_CLOSE**-2)]
            )
            d_own = np.zeros_like(mine)
            np.add.at(d_own, at, d_each)
            decay = min(1, 1.5 * (1 - step / steps))
            shared = np.clip(shared + RATE * decay * adam_shared.step(d_shared), lowest, highest)
            mine += rates * decay * adam_own.step(d_own)
        own[visited] = mine
    spans, closeness, sizes, noise = _unpack(shared, own)
    return Kernel(
        spans,
        closeness,
        sizes.transpose(2, 0, 1).astype("f4"),
        noise.astype("f4"),
        own[:, PLACE].astype("f4"),
    )


class _Adam:
    def __init__(self, like: Array) -> None:
        self.mean, self.power, self.steps = np.zeros_like(like), np.zeros_like(like), 0

    def step(self, slope: Array) -> Array:
        self.steps += 1
        self.mean += (1 - BETA) * (slope - self.mean)
        self.power += max(0.1, 1 / self.steps) * (slope**2 - self.power)
        return self.mean / (self.power**0.5 + EPS)


def _windows(tracks: Tracks, rows: Rows, anchors: Rows, random: np.random.Generator):
    """(window, depth, location) indices of each row's readings up to an anchor, oldest first."""
    batch, width = rows.shape
    first, stop = tracks.edges[rows][:, None], tracks.edges[rows + 1][:, None]
    depth = min(WINDOW // width, int((stop - first).max()))
    gaps = 1 + (
        random.exponential(size=(batch, depth, width)) * THIN * random.random((batch, 1, 1))
    ).astype(int)
    far = random.random((batch, 1, 1)) < FAR
    back = gaps.cumsum(axis=1)
    leap = ((stop - first).mean(axis=2, keepdims=True) / 2) ** random.random((batch, 1, 1))
    back[:, depth // 2 :] += (far * leap).astype(int)
    end = tracks.search(rows, tracks.order[anchors, None] + 1)[:, None]
    end = np.minimum(np.maximum(end, first + back[:, -1:]), stop)
    index = (end - back)[:, ::-1]
    return np.maximum(index, first), index >= first


def _turnover(spans: Array) -> tuple[Array, Array]:
    """The share of each process that one cycle renews, and its slope in the log of the span."""
    kept, lags = (each.ravel() for each in k.correlations(np.ones(1), spans))
    lags[k.SMOOTH] *= lags[k.SMOOTH] / (1 + lags[k.SMOOTH])
    return 1 - kept, -kept * lags


def _unpack(shared: Array, own: Array):
    spans = np.exp(shared[SPANS])
    deviations = np.exp(shared[:10] + own[..., :10] + own[..., LIVELINESS, None])
    sizes = deviations[..., SIZES].reshape(*own.shape[:-1], 3, 3) / _turnover(spans)[0] ** 0.5
    return (
        spans,
        np.exp(shared[CLOSENESS]).reshape(3, -1),
        np.moveaxis(sizes, (-2, -1), (0, 1)),
        deviations[..., NOISE] ** 2,
    )


def gradient(shared: Array, own: Array, times: Array, scores: Array, present, dtype=np.float32):
    """`own` is (window, location, parameter), and the readings are (window, depth, location)."""
    batch, depth, width = times.shape
    size = depth * width
    spans, closeness, sizes, noise = _unpack(shared, own)
    places = own[..., PLACE] * closeness[:, None, None, :]
    near = k.near_covariance(sizes[k.NEAR], places)
    between = np.tile(k.covariance(sizes, near).astype(dtype), depth)[:, :, None]
    times = np.clip(times, -1e9, 1e9).reshape(batch, size).astype(dtype)
    present = present.reshape(batch, size)
    in_time, lags = k.correlations(times[:, :, None] - times[:, None, :], spans.astype(dtype))
    terms = (in_time.reshape(3, batch, depth, width, size) * between).reshape(in_time.shape)
    total = terms.sum(axis=0)
    diagonal = np.einsum("bii->bi", total)
    variances = diagonal * (1 + JITTER) + np.tile(noise, depth)
    if not present.all():
        total *= present[:, :, None] & present[:, None, :]
    diagonal[:] = variances
    whiten = np.array(
        [
            lapack.strtri(lapack.spotrf(each.T, lower=1, overwrite_a=1)[0], lower=1, overwrite_c=1)[
                0
            ]
            for each in total
        ]
    )
    innovations = (whiten @ scores.reshape(batch, size, 1).astype(dtype))[..., 0]
    weights = present.astype(dtype)
    weights[:, :width] *= 1 - GIVEN
    squares = innovations**2
    scale = (WTAILS + (weights * np.minimum(squares, 100)).sum(axis=1, keepdims=True)) / (
        WTAILS + weights.sum(axis=1, keepdims=True)
    )
    pull = weights * innovations * (TAILS + 1) / (TAILS * scale + squares)
    # Twice the slope in the readings' covariance, back through the Cholesky factor.
    inner = np.tril(pull[:, :, None] * innovations[:, None, :], -1)
    inner += inner.swapaxes(1, 2)
    np.einsum("bii->bi", inner)[:] = pull * innovations - weights
    slope = whiten.swapaxes(1, 2) @ inner @ whiten
    in_time *= slope
    by_process = (
        in_time.reshape(3, batch, depth, width, size)
        .sum(axis=2)
        .reshape(3, batch, width, depth, width)
        .sum(axis=3)
        .astype(float)
    )

    near *= by_process
    d_sizes = np.empty_like(sizes)
    d_sizes[k.COMMON] = (by_process @ sizes[k.COMMON][..., None])[..., 0] * sizes[k.COMMON]
    d_sizes[k.NEAR] = near.sum(axis=-1)
    d_sizes[k.LOCAL] = np.einsum("...ii->...i", by_process) * sizes[k.LOCAL] ** 2
    d_places = 2 * (near @ places - d_sizes[k.NEAR][..., None] * places)
    d_own = np.empty_like(own)
    d_own[..., SIZES] = d_sizes.reshape(9, batch, width).transpose(1, 2, 0)
    d_own[..., NOISE] = np.einsum("bii->bi", slope).reshape(batch, depth, width).sum(axis=1) * noise
    d_own[..., LIVELINESS] = d_own[..., :10].sum(axis=-1)
    d_own[..., PLACE] = (d_places * closeness[:, None, None, :]).sum(axis=0)

    lags[k.SMOOTH] *= lags[k.SMOOTH] / (1 + lags[k.SMOOTH])
    terms *= lags
    share, change = _turnover(spans)
    d_spans = (
        terms.reshape(3, -1) @ slope.ravel() - d_sizes.sum(axis=(0, 2, 3)) * change / share
    ) / 2
    d_closeness = (d_places * places).sum(axis=(1, 2))
    return np.r_[d_own[..., :10].sum(axis=(0, 1)), d_spans, d_closeness.ravel()], d_own
