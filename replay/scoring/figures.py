"""What a run was worth, scored against the readings that it never saw."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from replay.networks.transport import Array, Estimates

Mask = NDArray[np.bool_]

PEAK_PERCENTILE = 95
CHANCE_BINS = 10
# The service rests a silent location for up to 8 cycles, and then it must wait its turn.
BACK_OFF_CYCLES = 9


@dataclass(frozen=True, eq=False)
class Run:
    """What one policy did with a table, as arrays of steps by locations."""

    polled: Mask
    estimates: Estimates | None
    """After each scored step's readings; NaN before the first scored step."""
    series: Estimates | None = None
    """The same steps as `/series` gives them at the end, if the history reaches that far back."""
    chance: Array | None = None
    """Stated with each estimate: that the reading is beyond a threshold."""
    informed_steps: int = 0
    """On how many steps the policy's accuracy bound held."""


class Thresholds(NamedTuple):
    """For each location; NaN where it has none."""

    below: Array
    above: Array

    def crossed(self, values: Array) -> Mask:
        return (values < self.below) | (values > self.above)


@dataclass(frozen=True, eq=False)
class Tally:
    """A figure kept step by step, as a sum over a count, so that steps can be resampled."""

    sums: Array
    counts: Array
    root: bool = False
    scale: float = 1.0
    """What errors were divided by, so that their squares neither overflow nor vanish."""

    @property
    def value(self) -> float:
        """The figure over all scored steps; NaN if there was nothing to count."""
        return float(self.of(self.sums.sum(), self.counts.sum()))

    def of(self, sums: Array | np.float64, counts: Array | np.float64) -> Array:
        """The figure for other totals, such as those of a resampling."""
        with np.errstate(invalid="ignore"):
            mean = np.asarray(sums / counts)
        return self.scale * (np.sqrt(mean) if self.root else mean)


@dataclass(frozen=True, eq=False)
class Score:
    """Every figure of one run, or of several seeds' runs together."""

    tallies: dict[str, Tally]
    max_age_steps: int

    def __getitem__(self, name: str) -> float:
        """A figure by name; NaN if it was not measured."""
        if name == "max_age_steps":
            return self.max_age_steps
        return self.tallies[name].value if name in self.tallies else math.nan

    @property
    def figures(self) -> dict[str, float]:
        return {name: self[name] for name in (*self.tallies, "max_age_steps")}


def first_scored(steps: int) -> int:
    """The first quarter of a replay is left for learning."""
    return steps // 4


def score(
    truth: Array, run: Run, *, thresholds: Thresholds | None = None, held_out: bool = False
) -> Score:
    """Score the steps after the first quarter. Missing truth is skipped, never filled in.

    With `held_out`, the errors leave out the readings that were polled.
    """
    steps, polled = np.arange(len(truth))[:, None], run.polled
    start = first_scored(len(truth))
    target = np.where(polled, np.nan, truth) if held_out else truth
    present = ~np.isnan(truth)
    unpolled = present & ~polled
    k = max(1, int(polled[start:].sum(axis=1).max()))
    asked = _latest(polled)
    last = last_values(truth, polled)
    # One that was asked lately and has never answered is not being ignored.
    backed_off = (asked >= 0) & (steps - asked <= BACK_OFF_CYCLES * truth.shape[1] / k)
    last = np.where(backed_off, fill_unknown(last), last)

    def distance(guess: Array) -> Array:
        return np.abs(guess - truth)

    def inside(estimates: Estimates) -> Tally:
        hit = (estimates.low <= truth) & (truth <= estimates.high)
        return _share(hit, among=unpolled, start=start)

    held = _or_worst_guess(last, truth, distance)
    previous = _or_worst_guess(np.vstack([last[:1] * np.nan, last[:-1]]), truth, distance)
    change = np.nan_to_num(distance(previous)[start:])
    change /= change.max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    low_bar, high_bar = _peak_bars(truth[start:][present[start:]])
    tallies = {
        "rmse": _error(held, target, start),
        "peak_recall": _share(polled, among=truth > high_bar, start=start),
        "trough_recall": _share(polled, among=truth < low_bar, start=start),
        "change_capture": capture(change**2, polled[start:], k),
        "polls_per_step": Tally(polled[start:].sum(axis=1, dtype=float), np.ones(len(change))),
        "unanswered_share": _share(~present, among=polled, start=start),
    }
    if run.estimates is not None:
        tallies["estimate_rmse"] = _error(_or(run.estimates.estimate, held), target, start)
        tallies["coverage"] = inside(run.estimates)
        tallies["series_rmse"] = tallies["series_coverage"] = Tally(*np.zeros((2, len(change))))
    if run.series is not None:
        tallies["series_rmse"] = _error(_or(run.series.estimate, held), target, start)
        tallies["series_coverage"] = inside(run.series)
    if thresholds is not None:
        crossed, judged = thresholds.crossed(truth), ~np.isnan(target)
        held = _or_worst_guess(last, truth, lambda guess: thresholds.crossed(guess) != crossed)
        crossings = crossed & judged
        alarms = thresholds.crossed(held) & judged
        tallies["last_value_alarm_error"] = _alarm_error(alarms, crossings, start)
        if run.estimates is not None:
            alarms = thresholds.crossed(_or(run.estimates.estimate, held)) & judged
            tallies["alarm_error"] = _alarm_error(alarms, crossings, start)
            tallies["missed_alarms"] = _share(~alarms, among=crossings, start=start)
            tallies["false_alarms"] = _share(~crossings, among=alarms, start=start)
    return Score(tallies, max_age_steps=int((steps - asked)[start:].max()))


def calibration(truth: Array, run: Run, thresholds: Thresholds) -> list[dict[str, float]]:
    """The unpolled readings by their stated chance of crossing, and how many then did."""
    assert run.chance is not None
    judged = ~(np.isnan(truth) | np.isnan(run.chance) | run.polled)
    stated, crossed = run.chance[judged], thresholds.crossed(truth)[judged]
    bins = np.minimum(stated * CHANCE_BINS, CHANCE_BINS - 1).astype(int)
    return [
        {
            "stated": float(stated[bins == each].mean()),
            "observed": float(crossed[bins == each].mean()),
            "readings": int(np.count_nonzero(bins == each)),
        }
        for each in np.unique(bins)
    ]


def pooled(scores: Sequence[Score]) -> Score:
    """Several runs on one table as one: every step of every run counts the same."""
    tallies = {name: _mean([each.tallies[name] for each in scores]) for name in scores[0].tallies}
    return Score(tallies, max(each.max_age_steps for each in scores))


def last_values(truth: Array, polled: Mask) -> Array:
    """Each location's last answered poll, after every step; NaN before its first."""
    latest = _latest(polled & ~np.isnan(truth))
    return np.where(latest >= 0, np.take_along_axis(truth, latest, axis=0), np.nan)


def fill_unknown(last: Array) -> Array:
    """The others' mean in place of each unknown value."""
    known = ~np.isnan(last)
    with np.errstate(invalid="ignore"):
        mean = np.nansum(last / known.sum(axis=1, keepdims=True), axis=1, keepdims=True)
    return np.where(known | ~known.any(axis=1, keepdims=True), last, mean)


def capture(worth: Array, polled: Mask, k: int) -> Tally:
    """Per step, the worth of the polled locations over that of the best k, where positive."""
    best = np.sort(worth, axis=1)[:, ::-1][:, :k].sum(axis=1)
    counted = best > 0
    got = np.where(polled, worth, 0.0).sum(axis=1)
    return Tally(np.divide(got, best, out=np.zeros_like(got), where=counted), counted.astype(float))


def _or_worst_guess(last: Array, truth: Array, fault: Callable[[Array], NDArray[Any]]) -> Array:
    """Fill in the locations not yet read, so that ignoring one never pays.

    Any poll would have left one of its readings so far. It gets whichever is most at fault: the
    lowest of those, the highest, or the others' mean.
    """
    worst = fill_unknown(last)
    for earlier in (np.fmin.accumulate(truth), np.fmax.accumulate(truth)):
        worst = np.where(fault(worst) > fault(earlier), worst, earlier)
    return _or(last, worst)


def _or(values: Array, otherwise: Array) -> Array:
    return np.where(np.isnan(values), otherwise, values)


def _mean(tallies: Sequence[Tally]) -> Tally:
    scale = max(tally.scale for tally in tallies)
    return replace(
        tallies[0],
        sums=np.mean([tally.sums * (tally.scale / scale) ** 2 for tally in tallies], axis=0),
        counts=np.mean([tally.counts for tally in tallies], axis=0),
        scale=scale,
    )


def _latest(happened: Mask) -> NDArray[np.intp]:
    """The last step, up to each step, at which it happened; -1 before the first."""
    steps = np.arange(len(happened))[:, None]
    return np.maximum.accumulate(np.where(happened, steps, -1), axis=0)


def _peak_bars(readings: Array) -> tuple[float, float]:
    if not readings.size:
        return math.nan, math.nan
    low, high = np.percentile(readings, [100 - PEAK_PERCENTILE, PEAK_PERCENTILE])
    return float(low), float(high)


def _error(guess: Array, truth: Array, start: int) -> Tally:
    errors = np.abs(guess - truth)[start:]
    scale = float(np.nanmax(errors, initial=0.0)) or 1.0
    squares = (errors / scale) ** 2
    counts = (~np.isnan(squares)).sum(axis=1, dtype=float)
    return Tally(np.nansum(squares, axis=1), counts, root=True, scale=scale)


def _share(hit: Mask, among: Mask, start: int) -> Tally:
    return Tally(*(each[start:].sum(axis=1, dtype=float) for each in (hit & among, among)))


def _alarm_error(alarms: Mask, crossings: Mask, start: int) -> Tally:
    """1 − F1: the false alarms and the misses, over the alarms and the crossings."""
    wrong, total = alarms != crossings, alarms.astype(float) + crossings
    return Tally(wrong[start:].sum(axis=1, dtype=float), total[start:].sum(axis=1))
