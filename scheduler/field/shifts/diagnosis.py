"""The ramps that describe one location's shift, and the evidence that they need."""

from typing import NamedTuple

import numpy as np

from scheduler.columns import Array
from scheduler.field.ramps import Ramp, offset, progress
from scheduler.field.shifts import regression
from scheduler.field.shifts.jumps import jumps
from scheduler.field.shifts.panel import Panel
from scheduler.field.shifts.regression import Fit, Regression, redundancy
from scheduler.field.shifts.witnesses import CONFIRMING_T, is_borne_out, jumped_too

LEAST_T, WANDERING_T = 4.6, 2.5
"""A ramp needs a t statistic of `LEAST_T + WANDERING_T * autocorrelation ** 2`. That is high, since
it is the best of many candidates, and errors that wander resemble ramps."""
LEAST_SHARPNESS = 6.0
"""A jump must be this sharp, and 1.5 times as sharp as the location's third sharpest."""
SMALL_SHIFT = 0.35
"""Sound locations do move a little against each other. So the evidence for a shift of under this
many of the location's standard deviations is discounted."""
RECENT_SHARE, ENOUGH_READINGS = 0.12, 200
"""A passing spell of weather looks like a shift for a while. So the evidence is also discounted if
the shift covers less than this share of the record, or the record has fewer readings than this."""
LASTING_SHARE = 0.25
"""A shift lasts if at least this share of it remains."""
WANDER = 3.0
"""A jump counts as undone only if the way back exceeds this many standard deviations of how the
location wandered before it."""
MOST_RAMPS = 3
"""A location's shift is described by at most this many ramps, besides a step at its servicing."""


class Strictness(NamedTuple):
    """How much more than usual it takes to accept a change of level.

    Attributes
    ----------
    factor
        The evidence needed is multiplied by this.
    autocorrelation
        That of the errors at the network's median location. Evidence is discounted where it is
        lower, since a ramp that happens to fit a random walk makes the errors look independent.
    """

    factor: float = 1.0
    autocorrelation: float = 0.0


class Diagnosis(NamedTuple):
    """What was found at one location, in the units of its panel.

    Attributes
    ----------
    evidence
        The evidence for the first ramp tried, as a multiple of what is needed.
    autocorrelation
        The autocorrelation of the errors that the regression leaves.
    ramps
        The ramps that were accepted, without any step at the time of servicing.
    serviced
        That step, if there was one.
    apart
        (reading): how far the location is from what the others say.
    """

    evidence: float
    autocorrelation: float
    ramps: list[Ramp]
    serviced: list[Ramp]
    apart: Array

    def scaled(self, unit: float) -> "Diagnosis":
        """The same with every size multiplied by `unit`."""
        ramps, serviced = (
            [ramp._replace(size=ramp.size * unit) for ramp in each]
            for each in (self.ramps, self.serviced)
        )
        return self._replace(ramps=ramps, serviced=serviced, apart=self.apart * unit)


def diagnose(
    panel: Panel, serviced_at: float, steps_only: bool, strictness: Strictness
) -> Diagnosis:
    """Adds ramps to the location one at a time, while the evidence for the best is enough."""
    times = panel.times
    model = Regression(times, panel.others, steps_only)
    serviced = [Ramp(serviced_at, serviced_at)] if times[0] < serviced_at <= times[-1] else []
    # A sharp step's size is that of its jump. The regression fits the sizes of the other ramps.
    sharp: list[Ramp] = []
    fitted: list[Ramp] = []
    own, evidences = panel.own, []
    while len(sharp) + len(fitted) < MOST_RAMPS:
        level, fit = _best_level(model, own, serviced + fitted, strictness)
        explained = offset(fit.ramps[len(serviced) : -1], times)
        jump, step = _best_jump(panel, own - explained, fit.apart - explained)
        evidences.append(max(level, jump))
        if evidences[-1] < 1:
            break
        earlier = len(fitted)
        if jump > level:
            sharp.append(step)
            own = own - step.at(times)
        else:
            fitted.append(fit.ramps[-1])
        # The earlier ramps were chosen without this one, so choose them again.
        for _ in range(earlier):
            del fitted[0]
            level, fit = _best_level(model, own, serviced + fitted, strictness)
            if level >= 1:
                fitted.append(fit.ramps[-1])
    if not (sharp or fitted or serviced):
        return Diagnosis(evidences[0], fit.autocorrelation, [], [], fit.apart)

    fit = model.fit(own, serviced + fitted)
    fitted = fit.ramps[len(serviced) :]
    serviced = fit.ramps[:1] if serviced and abs(fit.t[0]) > CONFIRMING_T else []
    panel = panel._replace(own=panel.own - offset(serviced, times))
    if (ramps := sorted(sharp + fitted)) and not is_borne_out(panel, fit.weights, ramps):
        ramps = []
    apart = fit.apart + offset(sharp, times)
    return Diagnosis(evidences[0], fit.autocorrelation, ramps, serviced, apart)


def _best_level(
    model: Regression, own: Array, known: list[Ramp], strictness: Strictness
) -> tuple[float, Fit]:
    """The evidence for the best further ramp, and the fit in which it is the last."""
    fit, times = model.fit(own, known, search=True), model.times
    ramp = fit.ramps[-1]
    # A step is tried only at the edges of blocks, so a promising one is now timed exactly.
    if ramp.since == ramp.until and _evidence(fit, own, times, strictness) > 0.5:
        fit = model.fit(own, [*known, _timed(fit, times)])
    return _evidence(fit, own, times, strictness), fit


def _discount(size: Array | float, sd: float) -> Array:
    """The share of its evidence that a shift of this size keeps."""
    return np.minimum(np.abs(size) / (SMALL_SHIFT * sd + 1e-300), 1)


def _evidence(fit: Fit, own: Array, times: Array, strictness: Strictness) -> float:
    """The evidence for the fit's last ramp, as a multiple of what is needed."""
    ramp = fit.ramps[-1]
    discount = _discount(ramp.size, (own - offset(fit.ramps, times)).std())
    discount *= min(progress(times, ramp.since, ramp.until).mean() / RECENT_SHARE, 1) ** 0.5
    discount *= min(len(times) / ENOUGH_READINGS, 1) ** 0.25
    own_redundancy, usual = redundancy(np.array([fit.autocorrelation, strictness.autocorrelation]))
    discount *= min(own_redundancy / usual, 1) ** 0.25
    needed = strictness.factor * (LEAST_T + WANDERING_T * fit.autocorrelation**2)
    return float(abs(fit.t[-1]) * discount / needed)


def _timed(fit: Fit, times: Array) -> Ramp:
    """The fit's last ramp, a step, moved to the likeliest of the readings around it."""
    *earlier, ramp = fit.ramps
    edge, reach = int(times.searchsorted(ramp.since)), len(times) // regression.BLOCKS + 1
    near = slice(max(edge - reach, 1), edge + reach)
    shares = (fit.apart[near] - offset(earlier, times[near])) / (ramp.size or 1)
    # The step comes where the readings change from showing less than half of it to showing more.
    since = times[near].item(np.append(0, (shares[:-1] - 0.5).cumsum()).argmin())
    return Ramp(since, since, ramp.size)


def _best_jump(panel: Panel, own: Array, apart: Array) -> tuple[float, Ramp]:
    """The evidence for the sharpest step in `own`, and that step."""
    times = panel.times
    sizes, sharpness = jumps(times, own, panel.others)
    # Tiny jumps are common in smooth series, so their discount is steeper.
    sharpness *= _discount(sizes, own.std()) ** 2
    needed = max(LEAST_SHARPNESS, 1.5 * np.partition(sharpness, -3)[-3])
    # A step needs readings both before and after it.
    sharpness[: int(regression.SHARE_BEFORE * len(times))] = 0
    sharpness[1 - regression.least_after(times) :] = 0
    after = int(sharpness.argmax()) + 1
    step = Ramp(times.item(after), times.item(after), sizes.item(after - 1))
    evidence = sharpness.item(after - 1) / needed
    holds = evidence >= 1 and _lasts(apart / step.size, after) and not jumped_too(panel, step)
    return evidence if holds else 0.0, step


def _lasts(apart: Array, after: int) -> bool:
    """Whether a jump of 1, just before the index `after`, has not clearly been undone since."""
    before, since = apart[:after], apart[after:]
    remaining = np.median(since) - np.median(before)
    return bool(remaining > min(LASTING_SHARE, 1 - WANDER * before.std()))
