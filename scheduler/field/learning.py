"""From history to parameters."""

import math

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array
from scheduler.field.evidence import Tracks
from scheduler.field.parameters import Parameters
from scheduler.field.scaling import fit_scale, fit_warp, typical
from scheduler.field.training import fit_kernel
from scheduler.readings import Readings
from scheduler.record import Record

RUNGS = 2
DIMS = 4
FIRST_PLACE = 0.07
POS = 0.5


def training_span(record: Record) -> tuple[int, int]:
    """The positions [start, stop) of the readings to learn from."""
    size = len(record)
    if size < 8:
        return 0, size
    stride = 2 ** int(math.log2(size)) // RUNGS
    start = -record.dropped % stride
    return start, size - (size + record.dropped) % stride


def learn(readings: Readings, ids: NDArray[np.uint32], positions: Array) -> Parameters:
    """Fit every parameter to readings in time order."""
    tracks = Tracks.of(readings, ids)
    gaps = np.diff(tracks.time)[tracks.row[1:] == tracks.row[:-1]]
    cycle = max(typical(gaps) or 3600.0, 1e-9)
    warp = fit_warp(tracks)
    warped = warp(tracks.value)
    centre, unit = fit_scale(tracks, warped)
    scores = np.clip((warped - centre[tracks.row]) / unit[tracks.row], -1e4, 1e4)
    places = np.random.default_rng(0).normal(0, FIRST_PLACE, (len(ids) + 1, DIMS))
    known = np.isfinite(positions).all(axis=1)
    if known.sum() > 1 and (spread := positions[known].std(axis=0).max()) > 0:
        scale = POS * max(1, known.sum() / 64) ** 0.5 / spread
        places[:-1][known, :2] = (positions[known] - positions[known].mean(axis=0)) * scale
    kernel = fit_kernel(tracks, tracks.time / cycle, scores, places)
    floor = -np.inf
    if len(scores):
        counts = np.unique_counts(tracks.value).counts
        if len(counts) > 1 and counts[0] >= max(counts[1:].max(), 5):
            floor = tracks.value.min()
    read = np.diff(tracks.edges) > 0
    centre[:-1][~read] = np.nan
    return Parameters(ids, cycle, floor, centre, unit, warp, kernel)
