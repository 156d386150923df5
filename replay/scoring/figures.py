"""Work out each figure of a run, such as its errors, from every reading of the record."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from replay.networks.transport import Intervals
from replay.scoring.alarms import AlarmThresholds, count_spells
from replay.scoring.tally import Score, Tally
from replay.scoring.warnings import WarningScorer
from replay.tables.table import Array, Mask, difference, latest, mean_direction

PEAK_PERCENTILE = 95
CHANCE_BINS = 10
# The service skips a location that does not answer for up to 8 round-robin cycles, and the location
# may then wait one more cycle for its turn.
BACK_OFF_CYCLES = 9


@dataclass(frozen=True, eq=False)
class Run:
    """What one policy did with a table, as arrays of steps by locations."""

    polled: Mask
    """The polls and reports that reached the network."""
    estimates: Intervals | None
    """The estimates just after each step's polls. They are NaN before the first scored step."""
    series: Intervals | None = None
    """The estimates in hindsight, from `/series` at the end of the replay.

    None if they were not asked for, or if the network no longer held the earliest scored steps.
    """
    chance: Array | None = None
    """The chance, stated with each estimate, that the reading is beyond a threshold."""
    informed_steps: int = 0
    """The number of steps at which the policy's accuracy bound held, so its warm-up was over."""
    sent: Mask | None = None
    """Every poll or report, including the lost ones. None means the same as `polled`."""
    chance_within: Array | None = None
    """The stated chance of being beyond a threshold within the span of the warnings."""
    warning: Mask | None = None
    """Where the network's `warning` was true. Both are None unless warnings were asked for."""


def first_scored(steps: int) -> int:
    """The index of the first scored step. The first quarter of a replay is left for learning."""
    return steps // 4


def score(
    truth: Array,
    run: Run,
    *,
    thresholds: AlarmThresholds | None = None,
    kind: str = "level",
    warn_within: int | None = None,
) -> Score:
    """Score the steps after the first quarter. Cells with no true reading are skipped.

    Each error is averaged over all the readings, polled or not. A polled reading counts as known,
    so its error is zero. Every run is thus scored on the same cells, although a node that reports
    on change sends exactly those that are hardest to guess.
    """
    steps, polled = np.arange(len(truth))[:, None], run.polled
    start = first_scored(len(truth))
    present = ~np.isnan(truth)
    sent = polled if run.sent is None else run.sent
    polls = sent[start:].sum(axis=1)
    k = max(1, math.ceil(polls.mean()))
    asked = latest(sent)
    last = last_values(truth, polled)
    # A location with no last value is scored on the worst guess (see `_or_worst_guess`), so that a
    # policy gains nothing by ignoring it. That would be unfair if the location was polled recently
    # and did not answer, so it then gets the mean of the other locations.
    backed_off = (asked >= 0) & (steps - asked <= BACK_OFF_CYCLES * truth.shape[1] / k)
    last = np.where(backed_off, fill_unknown(last, kind), last)

    def distance(guess: Array) -> Array:
        return np.abs(difference(guess, truth, kind))

    def known(estimates: Intervals, otherwise: Array) -> Array:
        return np.where(polled, truth, _or(estimates.estimate, otherwise))

    def coverage(estimates: Intervals) -> Tally:
        over, under = estimates.low <= truth, truth <= estimates.high
        # An angle's interval that crosses north, such as 350 to 10, has its low end above its high
        # end.
        inside = np.where(estimates.low > estimates.high, over | under, over & under)
        return _share(inside, among=present & ~polled, start=start)

    held = _or_worst_guess(last, truth, distance, kind)
    previous = _or_worst_guess(np.vstack([last[:1] * np.nan, last[:-1]]), truth, distance, kind)
    change = np.nan_to_num(distance(previous)[start:])
    change /= change.max(axis=1, keepdims=True, initial=np.finfo(float).tiny)
    low_bar, high_bar = _peak_bars(truth[start:][present[start:]], kind)
    tallies = {
        "rmse": _error(distance(held)[start:]),
        "peak_recall": _share(polled, among=truth > high_bar, start=start),
        "trough_recall": _share(polled, among=truth < low_bar, start=start),
        "change_capture": capture(change**2, polled[start:], polls),
        "polls_per_step": Tally(polls.astype(float), np.ones(len(change))),
        "unanswered_share": _share(~(present & polled), among=sent, start=start),
    }
    if run.estimates is not None:
        tallies["estimate_rmse"] = _error(distance(known(run.estimates, held))[start:])
        tallies["coverage"] = coverage(run.estimates)
        tallies["series_rmse"] = tallies["series_coverage"] = Tally(*np.zeros((2, len(change))))
    if run.series is not None:
        tallies["series_rmse"] = _error(distance(known(run.series, held))[start:])
        tallies["series_coverage"] = coverage(run.series)
    if thresholds is not None:
        sides = thresholds.sides(truth)
        held = _or_worst_guess(last, truth, lambda guess: thresholds.sides(guess) != sides, kind)
        if run.estimates is not None:
            tallies |= _alarms(truth[start:], known(run.estimates, held)[start:], thresholds)
        on_last_values = _alarms(truth[start:], held[start:], thresholds)
        tallies["spells"] = on_last_values.pop("spells")
        tallies |= {f"last_value_{name}": tally for name, tally in on_last_values.items()}
        if warn_within and run.warning is not None:
            scorer = WarningScorer(truth[start:], thresholds, warn_within)
            tallies |= scorer.tallies(run.warning[start:])
    return Score(tallies, max_age_steps=int((steps - asked)[start:].max()))


def calibration(truth: Array, run: Run, thresholds: AlarmThresholds) -> list[dict[str, float]]:
    """Bin the unpolled readings by their stated chance of being beyond a threshold.

    Each bin has the mean `stated` chance, the `observed` share that were beyond it, and the number
    of `readings`.
    """
    assert run.chance is not None
    judged = ~(np.isnan(truth) | np.isnan(run.chance) | run.polled)
    stated, crossed = run.chance[judged], thresholds.sides(truth)[judged] != 0
    bins = np.minimum(stated * CHANCE_BINS, CHANCE_BINS - 1).astype(int)
    return [
        {
            "stated": float(stated[bins == each].mean()),
            "observed": float(crossed[bins == each].mean()),
            "readings": int(np.count_nonzero(bins == each)),
        }
        for each in np.unique(bins)
    ]


def last_values(truth: Array, polled: Mask) -> Array:
    """Each location's most recent polled reading at every step, or NaN if it has had none yet."""
    read = latest(polled & ~np.isnan(truth))
    return np.where(read >= 0, np.take_along_axis(truth, read, axis=0), np.nan)


def fill_unknown(last: Array, kind: str = "level") -> Array:
    """Replace each NaN with the mean of the other locations at that step."""
    known = ~np.isnan(last)
    with np.errstate(invalid="ignore"):
        if kind == "angle":
            mean = mean_direction(last, axis=1)[:, None] % 360
        else:
            mean = np.nansum(last / known.sum(axis=1, keepdims=True), axis=1, keepdims=True)
    return np.where(known | ~known.any(axis=1, keepdims=True), last, mean)


def capture(worth: Array, polled: Mask, k: int | NDArray[np.intp]) -> Tally:
    """At each step, the polled locations' total `worth` as a share of the k largest values' total.

    `worth` is an array of steps by locations, such as EVAR, and `k` may differ by step. A step is
    skipped unless the total of its k largest values is positive.
    """
    among_largest = np.arange(worth.shape[1]) < np.reshape(k, (-1, 1))
    best = np.sort(worth, axis=1)[:, ::-1].sum(axis=1, where=among_largest)
    counted = best > 0
    got = np.where(polled, worth, 0.0).sum(axis=1)
    return Tally(np.divide(got, best, out=np.zeros_like(got), where=counted), counted.astype(float))


def _or_worst_guess(
    last: Array, truth: Array, fault: Callable[[Array], NDArray[Any]], kind: str
) -> Array:
    """Fill the NaNs in `last` with the worst plausible guess.

    This ensures that a policy gains nothing by never reading a location. The candidates are the
    location's lowest true reading so far, its highest, and the other locations' mean. For an angle,
    the opposite of the true direction is a candidate too. `fault` gives the error of a guess, and
    the candidate with the largest is used. No real last value could be worse.
    """
    guesses = [np.fmin.accumulate(truth), np.fmax.accumulate(truth)]
    if kind == "angle":
        guesses.append((truth + 180) % 360)
    worst = fill_unknown(last, kind)
    for guess in guesses:
        worst = np.where(fault(worst) > fault(guess), worst, guess)
    return _or(last, worst)


def _or(values: Array, otherwise: Array) -> Array:
    return np.where(np.isnan(values), otherwise, values)


def _peak_bars(readings: Array, kind: str) -> tuple[float, float]:
    """The values below and above which a reading is a trough or a peak."""
    if not readings.size or kind == "angle":
        return math.nan, math.nan
    low, high = np.percentile(readings, [100 - PEAK_PERCENTILE, PEAK_PERCENTILE])
    return float(low), float(high)


def _error(errors: Array) -> Tally:
    scale = float(np.nanmax(errors, initial=0.0)) or 1.0
    squares = (errors / scale) ** 2
    counts = (~np.isnan(squares)).sum(axis=1, dtype=float)
    return Tally(np.nansum(squares, axis=1), counts, "root mean", scale)


def _share(hit: Mask, among: Mask, start: int = 0) -> Tally:
    return Tally(*(each[start:].sum(axis=1, dtype=float) for each in (hit & among, among)))


def _alarms(truth: Array, guesses: Array, thresholds: AlarmThresholds) -> dict[str, Tally]:
    """Score the alarms that these guesses raise, both by spell and reading by reading."""
    caught, missed, false = count_spells(truth, guesses, thresholds)
    totals = {
        "spells": caught + missed,
        "spells_caught": caught,
        "spells_missed": missed,
        "false_spells": false,
        "spell_errors": missed + false,
    }
    real = thresholds.sides(truth)
    raised = np.where(np.isnan(truth), 0, thresholds.sides(guesses))
    misses = _share(raised != real, among=real != 0)
    mistakes = _share(raised != real, among=raised != 0)
    return {name: Tally(each, np.ones(len(each)), "total") for name, each in totals.items()} | {
        "missed_alarms": misses,
        "false_alarms": mistakes,
        # This is 1 − F1.
        "alarm_error": Tally(misses.sums + mistakes.sums, misses.counts + mistakes.counts),
    }
