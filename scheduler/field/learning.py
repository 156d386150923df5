"""Learns the parameters from a record, one stage after another."""

from collections.abc import Callable

import numpy as np

from scheduler.columns import Array, Rows
from scheduler.field import tuning
from scheduler.field.embedding import first_embedding
from scheduler.field.fit import fit_kernel
from scheduler.field.limits import fit_limits
from scheduler.field.parameters import Parameters
from scheduler.field.ramps import Ramps
from scheduler.field.seasonality import HOUR, fit_seasonality, is_round_robin
from scheduler.field.shifts import find_shifts
from scheduler.field.transform import IDENTITY, fit_scale, fit_warp, mean_by, typical
from scheduler.record import Record
from scheduler.screening import Evidence, Kind, Stretch, Tracks
from scheduler.screening.kinds import TURN, turn_to, without_resets

MOST_READINGS = 2**17
"""Learning uses about this many readings. A longer record is sampled in runs across its span."""
SEARCHED_EACH, MOST_SEARCHED = 96, 2**21
"""In a large network the search for shifts takes more: this many a location, up to a limit."""
MINUTE = 60.0
FURTHEST_RESIDUAL = 300.0
"""Training clips residuals to this size, so that single precision is enough."""


def training_span(record: Record, finer: int = 1) -> tuple[int, int]:
    """The positions [start, stop) of the readings to learn from.

    Both positions are rounded to multiples of a stride, so that the model is not learned again
    after every reading. They are counted from the first reading ever kept, including those since
    dropped. The stride is a power of two: at most half the record's length, or a quarter once the
    record has 2,048 readings. A record of 1,000 readings with none dropped gives (0, 768).
    `finer`, a power of two, divides the stride.
    """
    bits = max(len(record).bit_length() - 1, 0)
    stride = max(2 ** (bits - (bits >= 2) - (bits >= 11)) // finer, 1)
    start, stop = -record.dropped % stride, len(record) - (len(record) + record.dropped) % stride
    return int(start), int(stop)


def learn(
    evidence: Evidence,
    positions: Array,
    kind: Kind = "level",
    serviced_at: Array | None = None,
    silences: Callable[[Tracks], tuple[Rows, Array]] | None = None,
) -> Parameters:
    """Fits every parameter to the believed readings. The same readings give the same result.

    `silences` picks times at which nodes that report on change were silent, each with the index of
    the reading before it. That reading is repeated at that time.
    """
    tracks = Stretch(evidence.sample(MOST_READINGS), evidence.ids, kind).believed
    shifts = _shifts(evidence, tracks, positions, kind, serviced_at)
    # Only a level has a floor or a ceiling, so the other kinds pass no readings.
    limited = tracks if kind == "level" else tracks[tracks.row < 0]
    values = without_resets(tracks) if kind == "total" else tracks.value
    values = values - shifts.at(tracks.row, tracks.time)
    repeats = silences(tracks) if silences and kind != "total" else None
    tracks = Tracks(tracks.row, tracks.time, values, tracks.rank, tracks.locations)
    if repeats and len(repeats[0]):
        tracks = tracks.with_repeats(*repeats)

    # Until some location has been read twice, guess the interval from the gaps between readings.
    guess = max(typical(np.diff(np.unique(tracks.time))) or HOUR, MINUTE)
    interval = max(typical(tracks.changes(tracks.time)) or guess, 1e-9)
    # Estimate the record's span from percentiles, which ignore stray times from a reset clock.
    start, end = np.quantile(tracks.time, [0.1, 0.9]) if len(tracks) else (0.0, 0.0)
    span = max((end - start) / 0.8, interval)

    warp, rise = IDENTITY, np.zeros(tracks.locations + 1)
    if kind == "angle":
        warped = _about_mean_direction(tracks)
    elif kind == "total":
        warped = warp(tracks.value)
        rise = _rises(tracks, warped)
        warped -= rise[tracks.row] * (tracks.time - end)
    else:
        warp = fit_warp(tracks)
        warped = warp(tracks.value)
    centre, own_scale = fit_scale(tracks, warped)
    residuals = ((warped - centre[tracks.row]) / own_scale[tracks.row]).clip(
        -FURTHEST_RESIDUAL, FURTHEST_RESIDUAL
    )
    seasonality, residuals = fit_seasonality(tracks, residuals, interval, span)
    embedding = first_embedding(tracks, tracks.time / interval, residuals, positions)

    # `drift` is the rate of a random walk that would show this variance. A walk that gains the
    # variance q each second has, over T seconds, a variance of qT/6 about its own mean.
    variance = max(typical(mean_by(tracks.row, residuals**2, len(own_scale))), 1.0)
    return Parameters(
        ids=evidence.ids,
        kind=kind,
        interval=interval,
        drift=6 * variance / span,
        horizon=max(span * tuning.HORIZON, interval),
        inflation=_inflation(tracks, interval),
        epoch=end,
        centre=centre,
        rise=rise,
        own_scale=own_scale,
        shifts=shifts,
        warp=warp,
        limits=fit_limits(limited, seasonality),
        seasonality=seasonality,
        kernel=fit_kernel(tracks, residuals, embedding, interval),
    )


def _shifts(
    evidence: Evidence, tracks: Tracks, positions: Array, kind: Kind, serviced_at: Array | None
) -> Ramps:
    """The shifts to correct, with a last row for new locations. `tracks` samples the evidence."""
    wanted = min(SEARCHED_EACH * tracks.locations, MOST_SEARCHED)
    if min(wanted, len(evidence.record)) > MOST_READINGS:
        tracks = Stretch(evidence.sample(wanted), evidence.ids, kind).believed
    if serviced_at is None:
        serviced_at = np.full(tracks.locations, np.nan)
    findings = find_shifts(tracks, positions, kind, serviced_at)
    clear = {row: each.ramps for row, each in findings.items() if each.is_clear_offset}
    return Ramps.of(clear, tracks.locations + 1)


def _inflation(tracks: Tracks, interval: float) -> float:
    """The factor that widens the spreads, since a short or round-robin record is overfitted."""
    changes = np.count_nonzero(tracks.changes(tracks.time) > 0)
    young = float(np.sqrt(1 + tuning.SHORT_RECORD / (changes + 2)))
    return young * (tuning.ROUND_ROBIN_INFLATION if is_round_robin(tracks, interval) else 1.0)


def _about_mean_direction(angles: Tracks) -> Array:
    """The angles, shifted by whole turns to within 180° of their location's mean direction."""
    if not len(angles):
        return angles.value
    directions = np.exp(2j * np.pi * (angles.value % TURN / TURN))
    parts = (
        mean_by(angles.row, part, angles.locations) for part in (directions.imag, directions.real)
    )
    means = np.degrees(np.arctan2(*parts))
    overall = np.angle(directions.sum(), deg=True)
    return turn_to(turn_to(overall, means)[angles.row], angles.value % TURN)


def _rises(totals: Tracks, values: Array) -> Array:
    """Each total's mean gain per second. The last row, for new locations, holds the median gain."""
    gained, waited = (np.nan_to_num(totals.changes(each)) for each in (values, totals.time))
    waited = mean_by(totals.row, waited, totals.locations + 1)
    rises = mean_by(totals.row, gained, len(waited)) / np.where(waited > 0, waited, np.inf)
    return np.where(waited > 0, rises, typical(rises))
