"""Whether the neighbours bear out a location's shift, or it may be weather or another's fault."""

import numpy as np

from scheduler.columns import Array
from scheduler.field.ramps import Ramp, offset
from scheduler.field.shifts import regression
from scheduler.field.shifts.jumps import jumps, sharpness
from scheduler.field.shifts.panel import Panel, run_means
from scheduler.field.shifts.regression import Regression

SHARED_SHOWS = 0.3
"""A neighbour shares a shift if less than this share of it shows between the two."""
CONFIRMING_T = 3.0
"""This t statistic is enough for a ramp whose time is already known."""


def is_borne_out(panel: Panel, weights: Array, ramps: list[Ramp]) -> bool:
    """Whether the location is to blame. `weights` are the neighbours' in the regression."""
    return (
        _has_witnesses(panel, ramps)
        and not _is_shared(panel, ramps)
        and not _rests_on_one(panel, weights, ramps)
    )


def _has_witnesses(panel: Panel, ramps: list[Ramp]) -> bool:
    """Whether two neighbours were reporting both before the shift and during it."""
    moved = np.abs(offset(ramps, panel.times))
    during = moved > moved.max() / 2
    before = panel.times < panel.times[during.argmax()]
    heard = [panel.heard[:, part].sum(axis=1) > part.sum() / 4 for part in (before, during)]
    return bool(np.count_nonzero(heard[0] & heard[1]) >= 2)


def jumped_too(panel: Panel, step: Ramp) -> bool:
    """Whether two neighbours jumped the same way at about the time of a sharp step."""
    at, alike = int(panel.times.searchsorted(step.since)) - 1, 0
    for values in panel.as_read:
        # A neighbour's jump may come a reading earlier or later, or be split by interpolation.
        changes, near = np.diff(values), slice(at - 1, at + 2)
        jump = changes[near].sum() - 2 * np.median(changes[max(at - 4, 0) : at + 5])
        changes[near] = 0, jump, 0
        alike += jump / step.size > 0.5 and sharpness(panel.times, changes)[at] > CONFIRMING_T
    return alike >= 2


def _is_shared(panel: Panel, ramps: list[Ramp]) -> bool:
    """Whether the location has clearly kept pace with two of its neighbours, taken one by one.

    One is enough if the other neighbours are too few to outvote that pair.
    """
    blocks = min(regression.BLOCKS, len(panel.times))
    shape = run_means(offset(ramps, panel.times), blocks)
    series = run_means(np.vstack([panel.own, panel.as_read]), blocks)
    shape, series = shape - shape.mean(), series - series.mean(axis=1, keepdims=True)
    changes = series @ shape / (shape @ shape + 1e-300)
    rest = series - changes[:, None] * shape
    # Scale each neighbour so that it varies as much as the location does, apart from any change.
    sd = rest.std(axis=1) + 1e-9
    changes, rest = changes * sd[0] / sd, rest * (sd[0] / sd)[:, None]
    # The share of the shift that shows against each neighbour, and the variance of that.
    shown, errors = changes[0] - changes[1:], rest[0] - rest[1:]
    squares = np.vecdot(errors, errors) + 1e-300
    autocorrelation = (np.vecdot(errors[:, 1:], errors[:, :-1]) / squares).clip(0, 0.98)
    variance = squares / blocks / (shape @ shape + 1e-300) * regression.redundancy(autocorrelation)
    sharing = (shown < SHARED_SHOWS) & (1 - shown > CONFIRMING_T * np.sqrt(variance))
    allies, opponents = np.count_nonzero(sharing), np.count_nonzero(~sharing)
    return bool(allies >= 2 or (allies == 1 and opponents <= 2))


def _rests_on_one(panel: Panel, weights: Array, ramps: list[Ramp]) -> bool:
    """Whether the ramps vanish without the weightiest neighbour, which may be the one to blame."""
    times, rest = panel.times, np.delete(panel.others, np.abs(weights).argmax(), axis=0)
    fit = Regression(times, rest, steps_only=True).fit(panel.own, ramps)
    sizes, sharp = jumps(times, panel.own, rest)
    for ramp, t in zip(ramps, fit.t, strict=True):
        at = times.searchsorted(ramp.since) - 1
        jump = sharp[at] * np.sign(sizes[at]) * (ramp.since == ramp.until)
        if max(t * np.sign(ramp.size), jump * np.sign(ramp.size)) > CONFIRMING_T:
            return False
    return True
