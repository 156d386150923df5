"""Where locations start in the learned space: at their positions, or near those they move with."""

import numpy as np
from scipy.sparse import coo_array

from scheduler.columns import Array
from scheduler.field.evidence import Tracks
from scheduler.field.patches import CORE
from scheduler.field.training import DIMENSIONS

POS = 0.5
EMBED = 0.7
BESIDE = 0.03
RIDGE = 3.0
ROUNDS = 8
MINN = 0


def first_places(tracks: Tracks, times: Array, scores: Array, positions: Array) -> Array:
    """A row for each location, and a last for those yet to come. `times` are in cycles."""
    places = np.random.default_rng(0).normal(0, 0.07, (len(positions) + 1, DIMENSIONS))
    if len(positions) > MINN and len(scores) > 2 * len(positions):
        places = places * 0.3 + EMBED * _loadings(tracks, times, scores, places)
    known = np.flatnonzero(np.isfinite(positions).all(axis=1))
    offsets = positions[known] / (np.abs(positions[known]).max(initial=0) or 1)
    if len(known) > 1 and (spread := offsets.std(axis=0).max()) > 1e-12:
        # A patch starts out about one length scale across.
        scale = POS * np.sqrt(max(1, len(known) / CORE)) / spread
        places[known, 2:] = BESIDE * places[known, :-2]
        places[known, :2] = (offsets - offsets.mean(axis=0)) * scale
    return places


def _loadings(tracks: Tracks, times: Array, scores: Array, loadings: Array) -> Array:
    """The directions of a few factors' loadings, by alternating least squares."""
    step = np.unique(np.floor(16 * (times - times[0]) + 0.5), return_inverse=True)[1]
    shape = len(loadings), step.max() + 1
    sd = np.sqrt(np.bincount(tracks.row, scores**2) / np.maximum(np.bincount(tracks.row), 1) + 1e-9)
    seen = coo_array((np.ones(len(step)), (tracks.row, step)), shape).tocsr()
    table = coo_array((scores / sd[tracks.row], (tracks.row, step)), shape).tocsr()

    def regress(seen: coo_array, table: coo_array, on: Array, ridge: float) -> Array:
        gram = seen @ (on[:, :, None] * on[:, None, :]).reshape(len(on), -1)
        gram = gram.reshape(-1, DIMENSIONS, DIMENSIONS) + ridge * np.eye(DIMENSIONS)
        return np.linalg.solve(gram, (table @ on)[..., None])[..., 0]

    for _ in range(ROUNDS):
        factors = regress(seen.T, table.T, loadings, RIDGE)
        factors /= np.sqrt((factors**2).mean()) + 1e-9
        loadings = regress(seen, table, factors, RIDGE * DIMENSIONS)
    loadings = loadings @ np.linalg.cholesky(
        factors.T @ factors / len(factors) + 1e-9 * np.eye(DIMENSIONS)
    )
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True) + 0.1
    loadings[:-1] -= loadings[:-1].mean(axis=0)
    principal: Array = loadings @ np.linalg.eigh(loadings.T @ loadings)[1][:, ::-1]
    return principal
