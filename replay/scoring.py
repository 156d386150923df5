"""What a run was worth, scored against the readings that it never saw."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from replay.transport import Array, Estimates

Mask = NDArray[np.bool_]

PEAK_PERCENTILE = 95


@dataclass(frozen=True, eq=False)
class Run:
    """What one policy did with a table, as arrays of steps by locations."""

    polled: Mask
    estimates: Estimates | None
    """After each scored step's readings; NaN before the first scored step."""
    informed_steps: int = 0
    """On how many steps the policy's accuracy bound held."""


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


def score(truth: Array, run: Run, *, held_out: bool = False) -> Score:
    """Score the steps after the first quarter. Missing truth is skipped, never filled in.

    With `held_out`, the errors leave out the readings that were polled.
    """
    scored = slice(first_scored(len(truth)), None)
    last = last_values(truth, run.polled)
    previous = np.vstack([np.full_like(last[:1], np.nan), last[:-1]])
    last, previous = (_or_worst_guess(each, truth)[scored] for each in (last, previous))
    max_age = int((np.arange(len(truth))[:, None] - _latest(run.polled))[scored].max())
    truth, polled = truth[scored], run.polled[scored]
    present = ~np.isnan(truth)
    target = np.where(polled, np.nan, truth) if held_out else truth

    low_bar, high_bar = _peak_bars(truth[present])
    change = np.nan_to_num(np.abs(truth - previous))
    change /= change.max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    tallies = {
        "rmse": _error(last, target),
        "peak_recall": _share(polled, among=truth > high_bar),
        "trough_recall": _share(polled, among=truth < low_bar),
        "change_capture": capture(change**2, polled, k=int(polled.sum(axis=1).max())),
        "unanswered_share": _share(~present, among=polled),
    }
    if run.estimates is not None:
        estimate, low, high = (part[scored] for part in run.estimates)
        tallies["estimate_rmse"] = _error(np.where(np.isnan(estimate), last, estimate), target)
        tallies["coverage"] = _share((low <= truth) & (truth <= high), among=present & ~polled)
    return Score(tallies, max_age)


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


def _or_worst_guess(last: Array, truth: Array) -> Array:
    """Fill in the locations not yet read, so that ignoring one never pays.

    Any poll would have left one of its readings so far. It gets the furthest of those from the
    truth, or the others' mean if that is further still.
    """
    unknown = np.isnan(last) & ~np.isnan(truth)
    earlier = (np.fmin.accumulate(truth), np.fmax.accumulate(truth), fill_unknown(last))
    guesses = np.array([each[unknown] for each in earlier])
    worst = np.nanargmax(np.abs(guesses - truth[unknown]), axis=0)
    filled = last.copy()
    filled[unknown] = np.choose(worst, guesses)
    return filled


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


def _error(guess: Array, truth: Array) -> Tally:
    errors = np.abs(guess - truth)
    scale = float(np.nanmax(errors, initial=0.0)) or 1.0
    squares = (errors / scale) ** 2
    counts = (~np.isnan(squares)).sum(axis=1, dtype=float)
    return Tally(np.nansum(squares, axis=1), counts, root=True, scale=scale)


def _share(hit: Mask, among: Mask) -> Tally:
    return Tally((hit & among).sum(axis=1, dtype=float), among.sum(axis=1, dtype=float))
