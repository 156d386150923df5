"""The initial embedding, from which fitting starts.

The embedding gives each location coordinates, such that locations that move together are close. A
location starts at its geographic position if it has one. Otherwise it starts at random or, in a
large network, near the locations with which its readings are correlated.
"""

import numpy as np
from scipy.sparse import coo_array

from scheduler.columns import Array
from scheduler.field import tuning
from scheduler.field.geometry import is_placed, straddles_date_line, with_longitudes_to_360
from scheduler.field.transform import mean_by
from scheduler.screening import Tracks

RIDGE = 3.0
"""The ridge penalty in `_loadings`. It shrinks factors and loadings that rest on few readings."""


def first_embedding(tracks: Tracks, times: Array, residuals: Array, positions: Array) -> Array:
    """The initial coordinates: a row for each location, and a last row for any added later.

    `times` are the readings' times, as multiples of the usual interval between readings.
    """
    embedding = np.random.default_rng(0).normal(
        0, 0.07, (len(positions) + 1, tuning.EMBEDDING_DIMENSIONS)
    )
    known = np.flatnonzero(is_placed(positions))
    offsets = positions[known]
    if straddles_date_line(offsets):
        offsets = with_longitudes_to_360(offsets)
    offsets /= np.abs(offsets).max(initial=0) or 1
    spread = offsets.std(axis=0).max() if len(known) else 0.0
    placed = len(known) if spread > 1e-12 else 0
    if len(positions) > tuning.LARGEST_SINGLE_PATCH:
        # With this many locations, fitting cannot find the neighbours from a random start.
        embedding[known[:placed]] = 0
        if placed < len(positions) and len(residuals):
            embedding = _loadings(tracks, times, residuals, embedding)
    if placed:
        # A patch starts out about one length scale across.
        scale = np.sqrt(max(1, placed / tuning.LARGEST_SINGLE_PATCH)) / (2 * spread)
        embedding[known, :2] = (offsets - offsets.mean(axis=0)) * scale
    return embedding


def _loadings(tracks: Tracks, times: Array, residuals: Array, loadings: Array) -> Array:
    """Coordinates in which correlated locations are close, from a factor model of the residuals.

    The residuals form a sparse table of locations by times. Alternating least squares approximates
    it as loadings times factors, starting from `loadings`. Each location's loadings are then scaled
    to about unit length.
    """
    # Each column of the table is a sixteenth of the usual interval between readings.
    column = np.unique(np.rint(16 * (times - times[0])), return_inverse=True)[1]
    dimensions = loadings.shape[1]
    cells, shape = (tracks.row, column), (len(loadings), column.max() + 1)
    sd = np.sqrt(mean_by(tracks.row, residuals**2, len(loadings)) + 1e-9)
    seen = coo_array((np.ones(len(column)), cells), shape).tocsr()
    table = coo_array((residuals / sd[tracks.row], cells), shape).tocsr()

    def regress(seen: coo_array, table: coo_array, on: Array, ridge: float) -> Array:
        gram = seen @ (on[:, :, None] * on[:, None, :]).reshape(len(on), -1)
        gram = gram.reshape(-1, dimensions, dimensions) + ridge * np.eye(dimensions)
        return np.linalg.solve(gram, (table @ on)[..., None])[..., 0]

    for _ in range(8):
        factors = regress(seen.T, table.T, loadings, RIDGE)
        factors /= np.sqrt((factors**2).mean()) + 1e-9
        loadings = regress(seen, table, factors, RIDGE * dimensions)
    # Change to a basis in which the factors are uncorrelated. The angle between two locations'
    # loadings then reflects their correlation.
    covariance = factors.T @ factors / len(factors) + 1e-9 * np.eye(dimensions)
    loadings = loadings @ np.linalg.cholesky(covariance)
    loadings /= np.linalg.norm(loadings, axis=1, keepdims=True) + 0.1
    return loadings
