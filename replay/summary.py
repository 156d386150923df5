"""A study as rows of text, the same for the terminal and the report."""

import math
from collections.abc import Callable
from typing import NamedTuple

from replay.bootstrap import CONFIDENCE, Difference, Interval
from replay.loop import first_scored
from replay.study import Result, Study
from replay.wording import NOT_MEASURED, amount, percent, times


class Grid(NamedTuple):
    """A table of text. Its first column names the rows."""

    title: str
    header: list[str]
    rows: list[list[str]]


def grids(study: Study) -> list[Grid]:
    """A column for each policy, since there are fewer policies than figures."""
    results = study.with_round_robin
    compared = [result for result in results if result.versus]
    unit = f", {study.table.unit}" if study.table.unit else ""
    errors = {"rmse": "Error of last values", "estimate_rmse": "Error of estimates"}
    shares = {
        "coverage": "Inside the 90% intervals",
        "peak_recall": "Peaks polled",
        "trough_recall": "Troughs polled",
        "change_capture": "Change captured",
    }
    if any(result.score["unanswered_share"] for result in results):
        shares["unanswered_share"] = "Polls unanswered"

    def grid(title: str, of: list[Result], rows: dict[str, Callable[[Result], str]]) -> Grid:
        cells = [[label, *map(cell, of)] for label, cell in rows.items()]
        return Grid(title, ["", *(result.policy for result in of)], cells)

    def figure(name: str, spell: Callable[[float], str]) -> Callable[[Result], str]:
        return lambda result: spell(result.score[name])

    def versus(name: str, spell: Callable[[Difference], str]) -> Callable[[Result], str]:
        return lambda result: spell(result.versus[name])

    def swept(k: int) -> Callable[[Result], str]:
        return lambda result: " / ".join(amount(result.sweep[k][name]) for name in errors)

    found = [
        grid(
            f"k = {study.k} of {len(study.table.locations):,} locations",
            results,
            {
                **{f"{label} (RMSE{unit})": figure(name, amount) for name, label in errors.items()},
                **{label: figure(name, percent) for name, label in shares.items()},
                "Longest wait (steps)": figure("max_age_steps", "{:,}".format),
                "Poll savings": lambda result: saved(result.savings.total, study.k),
                "  from the estimator": lambda result: saved(result.savings.estimator, study.k),
                "  from the schedule": lambda result: times(result.savings.schedule),
            },
        )
    ]
    if compared:
        title = f"Against round robin (sequential), in % or points, with {CONFIDENCE:.0%} intervals"
        rows = {label: versus(name, relative) for name, label in errors.items()}
        rows |= {label: versus(name, _points) for name, label in shares.items()}
        found.append(grid(title, compared, rows))
    if ks := study.round_robin.sweep:
        title = f"Error of last values / of estimates (RMSE{unit})"
        found.append(grid(title, results, {f"k = {k}": swept(k) for k in ks}))
    if study.max_error is not None:
        title = f"Smallest k with an error within {amount(study.max_error, study.table.unit)}"
        rows = {"Last values": _fewest("last_values"), "Estimates": _fewest("estimates")}
        found.append(grid(title, results, rows))
    return found


def method(study: Study) -> list[str]:
    """How the figures were got, for someone who has only the output."""
    steps = len(study.table.times)
    way = "through the HTTP service" if study.over_http else "in-process"
    notes = [
        f"Replayed {steps:,} steps {way}; the first {first_scored(steps):,} are not scored.",
        f"Intervals resample blocks of {study.block_steps:,} steps.",
    ]
    if study.settings:
        given = ", ".join(f"{name} = {value}" for name, value in study.settings.items())
        notes.append(f"Settings: {given}.")
    notes += [
        f"{result.policy} pools {len(result.seeds)} seeds."
        for result in study.results
        if len(result.seeds) > 1
    ]
    if study.over_http and study.supporting_replays:
        notes.append(
            f"{study.supporting_replays} more replays, at other k or seeds, ran in-process."
        )
    return notes


def _fewest(kind: str) -> Callable[[Result], str]:
    return lambda result: str(getattr(result.smallest_k, kind) or NOT_MEASURED)


def saved(ratio: float, k: int) -> str:
    return f"under {times(1 / k)}" if math.isnan(ratio) else times(ratio)


def relative(error: Difference) -> str:
    low, high = error.ratio_interval
    return _signed(error.ratio - 1, (low - 1, high - 1), "%")


def _points(share: Difference) -> str:
    return _signed(share.difference, share.interval, "")


def _signed(share: float, interval: Interval, suffix: str) -> str:
    if not math.isfinite(share):
        return NOT_MEASURED
    middle, low, high = (
        f"{100 * each:+z.1f}" if abs(each) < 100 else f"{100 * each:+.2g}"
        for each in (share, *interval)
    )
    return middle + suffix + ("" if math.isnan(interval[0]) else f" ({low} to {high})")
