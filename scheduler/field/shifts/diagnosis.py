"""One location's ramps, and whether its neighbours bear them out."""

from typing import NamedTuple

import numpy as np

from scheduler.columns import Array
from scheduler.field.ramps import Ramp, offset, progress
from scheduler.field.shifts import regression
from scheduler.field.shifts.jumps import jumps, sharpness
from scheduler.field.shifts.panel import Panel, run_means
from scheduler.field.shifts.regression import Fit, Regression

LEAST_T, WANDERING_T = 4.6, 2.5
"""A ramp needs a t statistic of `LEAST_T + WANDERING_T * autocorrelation ** 2`. That is high, since
it is the best of many candidates, and errors that wander resemble ramps."""
LEAST_SHARPNESS = 6.0
"""A jump must be this sharp, and half as sharp again as the location's third sharpest."""
SMALL_SHIFT = 0.35
"""Sound locations do move a little against each other. So the evidence for a shift of under this
many of the location's standard deviations is discounted."""
RECENT_SHARE, ENOUGH_READINGS = 0.12, 300
"""A passing spell of weather looks like a shift for a while. So the evidence is also discounted if
the shift covers less than this share of the record, or the record has fewer readings than this."""
LASTING_SHARE = 0.25
"""A shift lasts if at least this share of it remains."""
WANDER = 3.0
"""Less of a jump need remain if the location wandered before it: by this many standard deviations."""
CONFIRMING_T = 3.0
"""This t statistic is enough for a ramp whose time is already known."""
MOST_RAMPS = 3
"""A location's shift is described by at most this many ramps, besides a step at its servicing."""


class Diagnosis(NamedTuple):
    """What was found at one location, in the units of its panel.

    Attributes
    ----------
    evidence
        That for the first ramp tried, as a multiple of what is needed.
    ramps
        The ramps that were accepted, without any step at the time of servicing.
    serviced
        That step, if there was one.
    apart
        (reading): how far the location is from what the others say.
    """

    evidence: float
    ramps: list[Ramp]
    serviced: list[Ramp]
    apart: Array


def diagnose(panel: Panel, serviced_at: float, steps_only: bool, credit: float) -> Diagnosis:
    """Adds ramps to the location one at a time, while the evidence for the best is enough.

    The evidence for a change of level is multiplied by `credit`.
    """
    times = panel.times
    model = Regression(times, panel.others, steps_only)
    serviced = [Ramp(serviced_at, serviced_at)] if times[0] < serviced_at <= times[-1] else []
    # A sharp step's size is that of its jump. The regression fits the sizes of the other ramps.
    sharp: list[Ramp] = []
    fitted: list[Ramp] = []
    own, strengths = panel.own, []
    while len(sharp) + len(fitted) < MOST_RAMPS:
        fit = model.fit(own, serviced + fitted, search=True)
        level = credit * _evidence(fit, own, times)
        jump, step = _best_jump(panel, own, fit.apart, serviced + fitted)
        strengths.append(max(level, jump))
        if strengths[-1] < 1:
            break
        if jump > level:
            sharp.append(step)
            own = own - step.at(times)
        else:
            fitted.append(_timed(fit, times))
        # The earlier ramps were chosen without this one, so choose them again.
        for _ in range(len(fitted) - (jump <= level)):
            fit = model.fit(own, serviced + fitted[1:], search=True)
            fitted = fitted[1:] + [_timed(fit, times)] * (credit * _evidence(fit, own, times) >= 1)
    if not (sharp or fitted or serviced):
        return Diagnosis(strengths[0], [], [], fit.apart)

    fit = model.fit(own, serviced + fitted)
    fitted = fit.ramps[len(serviced) :]
    serviced = fit.ramps[:1] if serviced and abs(fit.t[0]) > CONFIRMING_T else []
    ramps = sharp + fitted
    if ramps and (
        not _has_witnesses(panel, ramps)
        or any(_jumped_too(panel, step) for step in sharp)
        or (fitted and (_is_shared(panel, fitted) or _rests_on_one(panel, own, fit)))
    ):
        ramps = []
    return Diagnosis(strengths[0], sorted(ramps), serviced, fit.apart + offset(sharp, times))


def _discount(size: Array | float, sd: float) -> Array:
    return np.minimum(np.abs(size) / (SMALL_SHIFT * sd + 1e-300), 1)


def _evidence(fit: Fit, own: Array, times: Array) -> float:
    """The evidence for the fit's last ramp, as a multiple of what is needed."""
    ramp = fit.ramps[-1]
    discount = _discount(ramp.size, (own - offset(fit.ramps, times)).std())
    discount *= min(progress(times, ramp.since, ramp.until).mean() / RECENT_SHARE, 1) ** 0.5
    discount *= min(len(times) / ENOUGH_READINGS, 1) ** 0.25
    return float(abs(fit.t[-1]) * discount / (LEAST_T + WANDERING_T * fit.autocorrelation**2))


def _timed(fit: Fit, times: Array) -> Ramp:
    """The fit's last ramp. A step is moved from the edge of a block to the likeliest reading."""
    *earlier, ramp = fit.ramps
    if ramp.since < ramp.until:
        return ramp
    edge, reach = int(times.searchsorted(ramp.since)), len(times) // regression.BLOCKS + 1
    near = slice(max(edge - reach, 1), edge + reach)
    shares = (fit.apart[near] - offset(earlier, times[near])) / (ramp.size or 1)
    since = times[near].item(np.append(0, (shares[:-1] - 0.5).cumsum()).argmin())
    return Ramp(since, since, ramp.size)


def _best_jump(panel: Panel, own: Array, apart: Array, known: list[Ramp]) -> tuple[float, Ramp]:
    """The evidence for the sharpest step that is not yet `known`, and that step."""
    times = panel.times
    sizes, sharp = jumps(times, own, panel.others)
    sharp *= _discount(sizes, own.std() * 0.9) ** 2
    needed = max(LEAST_SHARPNESS, 1.5 * np.partition(sharp, -3)[-3])
    sharp[[times.searchsorted(ramp.since) - 1 for ramp in known if ramp.since == ramp.until]] = 0
    sharp[: int(regression.SHARE_BEFORE * len(times))] = 0
    sharp[1 - regression.least_after(times) :] = 0
    after = int(sharp.argmax()) + 1
    step = Ramp(times.item(after), times.item(after), sizes.item(after - 1))
    if sharp[after - 1] < needed:
        return 0.0, step
    return sharp[after - 1] / needed * _lasts(apart / step.size, after), step


def _lasts(apart: Array, after: int) -> bool:
    """Whether a jump of 1, just before the index `after`, has not clearly been undone since."""
    before, since = apart[:after], apart[after:]
    remaining = np.median(since) - np.median(before)
    return bool(remaining > min(LASTING_SHARE, 1 - WANDER * before.std()))


def _has_witnesses(panel: Panel, ramps: list[Ramp]) -> bool:
    """Whether two neighbours were reporting both before the shift and during it."""
    moved = np.abs(offset(ramps, panel.times))
    during = moved > moved.max() / 2
    before = panel.times < panel.times[during.argmax()]
    heard = [panel.heard[:, part].sum(axis=1) > part.sum() / 4 for part in (before, during)]
    return np.count_nonzero(heard[0] & heard[1]) >= 2


def _jumped_too(panel: Panel, step: Ramp) -> bool:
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
    """Whether two neighbours clearly made much the same change, each judged by its own record."""
    blocks = min(regression.BLOCKS, len(panel.times))
    shape = run_means(offset(ramps, panel.times), blocks)
    series = run_means(np.vstack([panel.own, panel.as_read]), blocks)
    shape, series = shape - shape.mean(), series - series.mean(axis=1, keepdims=True)
    # Each series' change, as a multiple of the shift.
    changes = series @ shape / (shape @ shape + 1e-300)
    errors = series - changes[:, None] * shape
    squares = np.vecdot(errors, errors) + 1e-300
    carried = (np.vecdot(errors[:, 1:], errors[:, :-1]) / squares).clip(0, 0.98)
    variances = squares / blocks / (shape @ shape + 1e-300) * (1 + carried) / (1 - carried)
    shared = (changes > LEAST_T * np.sqrt(variances)) & (changes > changes[0] - 0.5)
    return np.count_nonzero(shared[1:]) >= 2


def _rests_on_one(panel: Panel, own: Array, fit: Fit) -> bool:
    """Whether the ramps vanish without the weightiest neighbour, which may be the one to blame."""
    rest = np.delete(panel.others, np.abs(fit.weights).argmax(), axis=0)
    again = Regression(panel.times, rest, steps_only=True).fit(own, fit.ramps)
    return bool((again.t * np.sign(fit.t)).max() < CONFIRMING_T)
