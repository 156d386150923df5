"""From history to parameters."""

import numpy as np
from numpy.typing import NDArray

from scheduler.columns import Array
from scheduler.field.cycles import fit_cycles
from scheduler.field.evidence import Tracks
from scheduler.field.parameters import Parameters
from scheduler.field.places import first_places
from scheduler.field.scaling import fit_scale, fit_warp, mean_by, typical, without_jumps
from scheduler.field.training import fit_kernel
from scheduler.readings import Readings
from scheduler.record import Record

MOST_READINGS = 2**17
"""A longer history is sampled, in runs from all of its span."""
FURTHEST_SCORE = 300.0
"""Training takes no score as further out, so that single precision is enough."""


def training_span(record: Record) -> tuple[int, int]:
    """The positions [start, stop) of the readings to learn from.

    Both ends move in strides that grow with the record, to an eighth or a quarter of it.
    """
    bits = max(len(record).bit_length() - 1, 0)
    stride = 2 ** (bits - (bits >= 2) - (bits >= 13))
    start, stop = -record.dropped % stride, len(record) - (len(record) + record.dropped) % stride
    return int(start), int(stop)


def learn(readings: Readings, ids: NDArray[np.uint32], positions: Array) -> Parameters:
    """Fits every parameter to readings in time order. The same readings give the same result."""
    readings = _sample(readings, len(ids))
    tracks = Tracks(readings[without_jumps(Tracks(readings, ids))], ids)
    gaps = np.diff(tracks.time)[np.diff(tracks.row) == 0]
    cycle = max(typical(gaps) or 3600.0, 1e-9)
    warp = fit_warp(tracks)
    warped = warp(tracks.value)
    centre, unit = fit_scale(tracks, warped)
    scores = (warped - centre[tracks.row]) / unit[tracks.row]
    cycles, scores = fit_cycles(tracks, scores.clip(-FURTHEST_SCORE, FURTHEST_SCORE), cycle)
    times = tracks.time / cycle
    kernel = fit_kernel(tracks, times, scores, first_places(tracks, times, scores, positions))
    # A random walk changes by six times its variance over its record, here without stray stamps.
    span = float(np.ptp(np.quantile(tracks.time, [0.1, 0.9]))) if len(scores) else 0.0
    variance = max(typical(mean_by(tracks.row, scores**2, len(unit))), 1.0)
    horizon = max(span / 22, cycle)
    drift = variance / 2 * horizon / max(span / 14, cycle)
    return Parameters(
        ids, cycle, horizon, drift, _floor(tracks.value), centre, unit, warp, cycles, kernel
    )


def _sample(readings: Readings, locations: int) -> Readings:
    length = max(1024, 8 * locations)
    runs = max(MOST_READINGS // length, 4)
    spare = len(readings) - runs * length
    if spare <= 0:
        return readings
    skipped = np.r_[0, np.sort(np.random.default_rng(0).integers(spare, size=runs - 2)), spare]
    return readings[np.arange(runs * length) + skipped.repeat(length)]


def _floor(values: Array) -> float:
    """The lowest value, if readings rest on it: it is far the most common."""
    distinct, counts = np.unique(values, return_counts=True)
    rests = len(counts) > 1 and counts[0] >= 2 * counts[1:].max() + 4
    return float(distinct[0]) if rests else -np.inf
