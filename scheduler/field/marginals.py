"""Each location's own distribution at each time: the model's, put right by what was read.

A believed reading replaces the model's distribution, and a disbelieved one widens it. The readings
also bound it: a total does not fall, and a level stays between its floor and its ceiling.
"""

from typing import NamedTuple

import numpy as np

from scheduler.columns import Array, Mask, Rows
from scheduler.field.distributions import Bounded, Circular, sd_and_wrap
from scheduler.field.parameters import Parameters
from scheduler.field.prediction import Chance, Prediction
from scheduler.screening import Kind, Stretch, Tracks
from scheduler.screening.kinds import TURN, turn_to, without_resets
from scheduler.silence import Silence


class Moments(NamedTuple):
    """The model's prediction for some locations, at `times` within one `stretch` of the record.

    `mean` and `spread` are the warped reading's, and `variance` is the residual's. They are (time,
    row), and so is the `silence`.
    """

    stretch: Stretch
    rows: Rows
    times: Array
    mean: Array
    spread: Array
    variance: Array
    silence: Silence | None = None

    def during(self, when: slice) -> "Moments":
        """The same for some of the times."""
        stretch, rows, times, mean, spread, variance, silence = self
        silence = silence and Silence(*(each[when] for each in silence))
        return Moments(
            stretch, rows, times[when], mean[when], spread[when], variance[when], silence
        )


def prediction_of(
    parameters: Parameters, bounds: tuple[float, float], moments: Moments
) -> Prediction:
    """The estimates, intervals and chances that these moments give."""
    if not len(moments.stretch.tracks):
        unknown = moments.mean
        measured = np.zeros(unknown.shape, np.bool_)
        return Prediction(unknown, unknown, unknown, unknown, measured, lambda *_: unknown)
    marginals = _Marginals(parameters, bounds, moments)
    estimate, low, high = figures = marginals.figures()
    sd = sd_and_wrap(figures, parameters.kind)
    return Prediction(estimate, sd, low, high, marginals.measured, marginals.chance)


def chances_of(parameters: Parameters, bounds: tuple[float, float], moments: Moments) -> Chance:
    """The chances of `prediction_of`, without the cost of its other figures."""
    if not len(moments.stretch.tracks):
        return lambda *_: moments.mean
    return _Marginals(parameters, bounds, moments).chance


class _Marginals:
    """The distributions for a stretch that has readings. Arrays are (time, row)."""

    def __init__(
        self, parameters: Parameters, bounds: tuple[float, float], moments: Moments
    ) -> None:
        stretch, rows, times, mean, spread, _, silence = moments
        self._kind, self._tracks = kind, tracks = parameters.kind, stretch.tracks
        # A location that has never been read gets no estimate.
        mean[:, tracks.edges[rows] == tracks.edges[1:][rows]] = np.nan
        self._resting: Array | None = None
        self._modelled: Bounded | Circular
        if kind == "angle":
            self._modelled = Circular(mean % TURN, spread, silence)
        elif kind == "total":
            self._modelled = _total(parameters, bounds, moments)
        else:
            self._modelled, self._resting = _level(parameters, bounds, moments)

        index, read = stretch.latest(rows, times)
        self._latest = tracks.value[index] % TURN if kind == "angle" else tracks.value[index]
        self.measured: Mask = read & (tracks.time[index] == times[:, None])
        # A reading that is not believed may still be right. Until the next one comes, the interval
        # includes it, and if it is beyond a threshold then the chance is at least a half.
        self._alternative: Array | None = None
        if stretch.believed is not tracks:
            disbelieved = read & (stretch.verdicts[index] > 0)
            self.measured &= ~disbelieved
            self._alternative = np.where(disbelieved, self._latest, np.nan)

    def figures(self) -> Array:
        """The estimate, low and high, stacked in one array."""
        estimate, low, high = figures = self._modelled.figures()
        if (resting := self._resting) is not None:
            np.copyto(estimate, resting.clip(low, high), where=resting == resting)
        if self._alternative is not None:
            _allow_for(self._alternative, figures, self._kind, self._tracks)
        np.copyto(figures, self._latest, where=self.measured)
        return figures

    def chance(self, threshold: Array, side: int) -> Array:
        """See `Bounded.chance`. It is NaN where there is no estimate or no threshold."""
        found, bar = self._modelled.chance(threshold, side), side * threshold
        unknown = np.isnan(self._modelled.mean)
        if (alternative := self._alternative) is not None:
            np.copyto(found, (1 + np.fmax(found, 0)) / 2, where=side * alternative > bar)
            unknown &= np.isnan(alternative)
        np.copyto(found, np.nan, where=unknown)
        np.copyto(found, side * self._latest > bar, where=self.measured)
        np.copyto(found, np.nan, where=np.isnan(threshold))
        return found


def _allow_for(alternative: Array, figures: Array, kind: Kind, tracks: Tracks) -> None:
    """Widens the `figures` to include each disbelieved reading. `alternative` is NaN elsewhere."""
    estimate, low, high = figures
    if kind == "level":
        # Keep such a location's estimate within the range of the stretch's readings.
        seen = estimate.clip(tracks.value.min(), tracks.value.max())
        np.copyto(estimate, seen, where=~np.isnan(alternative))
    np.copyto(estimate, alternative, where=np.isnan(estimate))
    allowed = turn_to(estimate, alternative) if kind == "angle" else alternative
    np.fmin(low, np.minimum(allowed, estimate), out=low)
    np.fmax(high, np.maximum(allowed, estimate), out=high)


def _level(
    parameters: Parameters, bounds: tuple[float, float], moments: Moments
) -> tuple[Bounded, Array | None]:
    """A level, which stays between its floor and its ceiling. At night the estimate is the floor.

    While every location is repeating its reading, each is expected to rest on its last value. The
    second result then holds those values, and NaN at earlier times.
    """
    stretch, rows, times, mean, spread, _, silence = moments
    believed, own_scale, resting = stretch.believed, parameters.own_scale[rows], None
    warp, limits = parameters.warp, parameters.limits.unbroken_by(believed)
    if len(limits.night):
        # With the mean a whole spread below the floor, the estimate is clipped to the floor.
        under = np.minimum(mean, warp(np.array(limits.floor)) - spread * (1 + 1e-9))
        mean = np.where(limits.is_night(times)[:, None], under, mean)
    if limits.all_at_rest(believed):
        last = believed.value[believed.edges[1:][rows] - 1]
        rests = times[:, None] >= believed.last_times()[rows]
        mean, resting = np.where(rests, warp(last), mean), np.where(rests, last, np.nan)
    lowest, highest = max(bounds[0], limits.floor), min(bounds[1], limits.ceiling)
    return Bounded(warp, mean, spread, own_scale, lowest, highest, silence), resting


def _total(parameters: Parameters, bounds: tuple[float, float], moments: Moments) -> Bounded:
    """A total, which lies between the location's previous and next readings.

    If the meter was reset between two readings, the reset is taken to happen at the later one.
    """
    stretch, rows, times, mean, spread, _, silence = moments
    totals, own_scale = stretch.believed, parameters.own_scale[rows]
    if not len(totals):
        return Bounded(parameters.warp, mean, spread, own_scale, *bounds)
    counted = without_resets(totals)
    after = totals.search(rows[:, None], stretch.times.searchsorted(times, "right")).T
    has_before, has_after = after > totals.edges[rows], after < totals.edges[1:][rows]
    # The model predicts the total without resets. Subtract what resets had taken off by each time.
    lost = (counted - totals.value).take(after - has_before, mode="clip")
    lowest = np.where(has_before, totals.value[after - 1], bounds[0])
    highest = np.where(has_after, counted.take(after, mode="clip") - lost, bounds[1])
    highest = np.maximum(highest, lowest)
    return Bounded(parameters.warp, mean - lost, spread, own_scale, lowest, highest, silence)
