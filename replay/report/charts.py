"""The charts of the reports."""

import io
import math
from collections.abc import Sequence
from itertools import pairwise
from string import ascii_lowercase
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from replay.comparing import choice
from replay.comparing.findings import Alarms
from replay.comparing.paper import Panel
from replay.comparing.results import Results
from replay.comparing.verdict import ReplayVerdict
from replay.comparing.warnings import Warnings, advised_chance
from replay.playing.policies import DEADBAND, MARGIN_RULE, ROUND_ROBIN, label
from replay.report import style
from replay.report.style import INK, MUTED, is_narrow, on_time_axis, shortened, time_axis
from replay.scoring import Tally, calibration, first_scored
from replay.tables.table import Table, difference, mean_direction, sampled
from scheduler import Shift

DASHED = (0, (4, 2.5))
BASELINE_LABEL = "without estimates"
"""What the legend calls round robin's last values."""
FEWEST_IN_A_BIN = 20
SPELL_COLOURS = {"caught": "#26547c", "missed": "#cfd6df", "false": "#e69f00"}
POLL_SHARES = {
    "not polled": "#a8741a",
    "under an even share": "#e0c594",
    "about even": "#eef0f3",
    "over": "#8fbfdc",
    "twice or more": "#0072b2",
}
POLL_SHARE_EDGES = (1e-9, 0.75, 1.25, 2.0)
"""The boundaries between the `POLL_SHARES` colours, as multiples of an even share of the polls."""


def error_against_k(figure: Figure, results: Results, verdict: ReplayVerdict | None) -> None:
    """Plot each policy's error against k. With a verdict, also mark the target and the saving."""
    axes, entries = _against_k(figure, results, verdict, "estimate_rmse", "rmse")
    if verdict and results.max_error is not None:
        entries[f"target {results.max_error:g}"] = axes.axhline(results.max_error, c=INK, lw=0.8)
    if verdict and verdict.worth_it and verdict.round_robin_k:
        error = results.value(verdict.policy, "estimate_rmse")
        ends = [results.k, verdict.round_robin_k]
        (entries["polls saved"],) = axes.plot(ends, [error, error], ":", color=INK, lw=1.4)
    if results.scenario.on_change:
        for name, key, face in ("last values", "rmse", "none"), ("estimates", "estimate_rmse", INK):
            point = results.k, results.value(DEADBAND, key)
            (entries[f"fixed width, {name}"],) = axes.plot(*point, "D", ms=5, mec=INK, mfc=face)
    _error_axis(axes, results)
    style.legend(figure, entries)


def spells_against_k(figure: Figure, results: Results, verdict: ReplayVerdict | None) -> None:
    figures = "spells_caught", "last_value_spells_caught"
    axes, entries = _against_k(figure, results, verdict, *figures)
    spells = results.value(ROUND_ROBIN, "spells")
    entries["all spells"] = axes.axhline(spells, c=INK, lw=0.8)
    axes.set(ylabel="spells caught", ylim=(0, 1.1 * spells))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    style.legend(figure, entries)


def spell_bars(figure: Figure, results: Results) -> None:
    """Draw a bar of caught, missed and false spells for each policy and for the baseline."""
    axes, alarms, entries = figure.subplots(), Alarms.of_all(results), {}
    figure.set_figheight(0.3 + 0.7 * len(alarms))
    counts, places = np.array(list(alarms.values())), -np.arange(len(alarms))
    for column, (kind, colour) in enumerate(SPELL_COLOURS.items()):
        left = counts[:, :column].sum(axis=1)
        entries[kind] = axes.barh(places, counts[:, column], 0.28, left, color=colour)
    for place, (name, numbers) in zip(places, alarms.items(), strict=True):
        axes.text(0, place + 0.44, shortened(name, 32), weight="bold")
        axes.text(0, place + 0.21, str(numbers))
    axes.set_ylim(places[-1] - 0.3, 0.7)
    axes.set_axis_off()
    style.legend(figure, entries)


def warned_against_false(figure: Figure, results: Results) -> None:
    """Plot the spells warned of against the false warnings, with a point for each `warn_chance`."""
    axes, best, entries = figure.subplots(), choice.best_policy(results), {}
    colours = style.colours_of(results.policies)

    def point(name: str, chance: float) -> tuple[float, float]:
        found = Warnings.of(results, name, chance)
        return found.false, found.warned

    for name, colour, line in (best, colours[best], "-"), (MARGIN_RULE, MUTED, DASHED):
        points = np.array([point(name, chance) for chance in results.warn_chances])
        (entries[label(name)],) = axes.plot(*points.T, "o", ls=line, c=colour, ms=4, clip_on=False)
    named = {results.warn_chances[0], results.warn_chances[-1], results.warn_chance}
    if choice.has_enough_new_spells(results):
        advised = advised_chance(results, best)
        (ring,) = axes.plot(*point(best, advised), "o", ms=12, mfc="none", mec=INK, clip_on=False)
        entries[f"advised: {advised:g}"] = ring
    for chance in named:
        axes.annotate(f"{chance:g}", point(best, chance), (4, -12), textcoords="offset points")
    spells = Warnings.of(results, best).spells
    entries["all new spells"] = axes.axhline(spells, c=INK, lw=0.8)
    axes.set(xlabel="false warnings", ylabel="spells warned of", ylim=(0, 1.12 * spells))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    style.legend(figure, entries)


def error_over_time(figure: Figure, results: Results) -> None:
    axes, table = figure.subplots(), results.table
    scored = table.times[first_scored(len(table.times)) :]
    starts = _bin_starts(results, len(scored), most=30 if is_narrow(figure) else 80)
    middles = np.add.reduceat(scored, starts) / np.diff(starts, append=len(scored))
    when = on_time_axis(table, middles)

    def line(tally: Tally, **look: Any) -> Any:
        sums, counts = (np.add.reduceat(each, starts) for each in (tally.sums, tally.counts))
        return axes.plot(when, tally.of(sums, counts), **look)[0]

    colours = style.colours_of(results.policies)
    entries = {
        label(name): line(results.score(name).tallies["estimate_rmse"], color=colour, lw=1.5)
        for name, colour in colours.items()
    }
    baseline = results.score(ROUND_ROBIN).tallies["rmse"]
    entries[BASELINE_LABEL] = line(baseline, color=colours[ROUND_ROBIN], ls=DASHED, lw=1.2)
    time_axis(figure, axes, table)
    _error_axis(axes, results)
    style.legend(figure, entries)


def poll_strips(results: Results, policy: str) -> list[str]:
    """For each location, a one-pixel-high image that shows how often it was polled over time.

    The images are `data:` URLs. They are transparent where the record has no reading.
    """
    starts = _bin_starts(results, len(results.table.times), most=100, cycles=4)
    present = sampled(results.scenario.tables)
    stretches = [slice(*ends) for ends in pairwise([*starts, None])]
    share = np.array([results.run(policy).polled[each].mean(axis=0) for each in stretches])
    shades = np.digitize(share.T * results.cycle_steps, POLL_SHARE_EDGES)
    pixels = to_rgba_array(list(POLL_SHARES.values()))[shades]
    pixels[..., 3] = np.array([present[each].any(axis=0) for each in stretches]).T
    strips = []
    for row in pixels:
        image = io.BytesIO()
        imsave(image, row[None], format="png")
        strips.append(style.data_address("png", image.getvalue()))
    return strips


def close_up(figure: Figure, results: Results, policy: str, column: int) -> None:
    """Plot one location's readings and estimates, around its most extreme reading."""
    axes, table, run = figure.subplots(), results.table, results.run(policy)
    assert run.estimates is not None
    colour = style.colours_of(results.policies)[policy]
    figure.set_figheight(2.8)
    steps = math.ceil((8 if is_narrow(figure) else 16) * max(results.cycle_steps, 5))
    start = min(_most_extreme(results, column) - steps // 2, len(table.times) - steps)
    start = max(start, first_scored(len(table.times)))
    shown = slice(start, start + steps)
    when, truth = on_time_axis(table, table.times[shown]), table.values[shown, column]
    estimate, low, high = (part[shown, column] for part in run.estimates)
    polled = run.polled[shown, column]
    limits = heights = np.array([each[column] for each in results.thresholds or ()])
    if table.kind == "angle":
        # Centre the axis on the mean direction, so that the lines seldom wrap from top to bottom.
        usual = mean_direction(truth)
        heights = usual + difference(limits, usual, "angle")
        under, over = (estimate - low) % 360, (high - estimate) % 360
        truth, estimate = (usual + difference(it, usual, "angle") for it in (truth, estimate))
        low, high = estimate - under, estimate + over
        axes.yaxis.set_major_formatter(FuncFormatter(lambda degrees, _: f"{degrees % 360:g}"))

    entries = {
        # Without markers, a lone reading between two gaps would be invisible.
        "reading": axes.plot(when, truth, ".-", color=INK, lw=0.8, ms=3.5, zorder=3)[0],
        "polled": axes.plot(
            when[polled], truth[polled], "o", ms=6, color=colour, mec="white", mew=0.8, zorder=4
        )[0],
        "estimate": axes.plot(when, estimate, color=colour, lw=1.6)[0],
        "90% interval": axes.fill_between(when, low, high, color=colour, alpha=0.16, lw=0),
    }
    for limit, height in zip(limits, heights, strict=True):
        if not np.isnan(limit):
            entries[f"threshold {limit:.5g}"] = axes.axhline(height, color=MUTED, ls=DASHED, lw=1.0)
    axes.set_ylabel(shortened(table.unit or table.quantity))
    time_axis(figure, axes, table)
    style.legend(figure, entries)


def calibration_curve(figure: Figure, results: Results) -> None:
    assert results.thresholds
    axes, lines = figure.subplots(), {}
    for name, colour in style.colours_of(results.policies).items():
        bins = calibration(results.table.values, results.run(name), results.thresholds)
        bins = [each for each in bins if each["readings"] >= FEWEST_IN_A_BIN]
        stated, observed = ([each[key] for each in bins] for key in ("stated", "observed"))
        (lines[label(name)],) = axes.plot(stated, observed, "o-", color=colour, ms=4, clip_on=False)
    (lines["ideal"],) = axes.plot([0, 1], [0, 1], color=MUTED, ls=DASHED, lw=1.0)
    axes.set(xlabel="stated chance", ylabel="came true", xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    style.legend(figure, lines)


def against_the_others(figure: Figure, table: Table, shift: Shift) -> None:
    """Plot a location's readings and what the others say, and below them the difference."""
    figure.set_figheight(3.8)
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
    times, readings, others = shift.comparison
    apart = difference(readings, others, table.kind)
    if table.kind == "angle":
        readings = np.unwrap(readings, period=360)
        above.yaxis.set_major_formatter(FuncFormatter(lambda degrees, _: f"{degrees % 360:g}"))
    when, (blue, *_), red = on_time_axis(table, times), style.COLOURS, "#d55e00"
    entries = {
        "its readings": above.plot(when, readings, color=INK, lw=1.1, zorder=3)[0],
        "what the others say": above.plot(when, readings - apart, color=blue, lw=1.1)[0],
        "difference": below.plot(when, apart, ".", color=MUTED, ms=3)[0],
        f"the {shift.kind} found": below.plot(when, shift.size_at(times), color=red)[0],
    }
    for axes in above, below:
        axes.axvline(on_time_axis(table, np.array([shift.since]))[0], c=red, ls=DASHED, lw=0.8)
        time_axis(figure, axes, table)
    above.set(xlabel="", ylabel=shortened(table.unit or table.quantity))
    below.set_ylabel("difference")
    style.legend(figure, entries)


def figure_one(figure: Figure, panels: Sequence[Panel]) -> None:
    """Draw the paper's Figure 1, with a panel for each dataset."""
    across = 1 if is_narrow(figure) else min(len(panels), 2)
    down = math.ceil(len(panels) / across)
    figure.set_figheight(0.2 + 3.0 * down)
    lines = {}
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1)
        for policy, colour in style.colours_of(panel.points).items():
            scales = [point.d for point in panel.points[policy]]
            shares = [point.evar_capture for point in panel.points[policy]]
            # paper-pig's line is often hidden behind round robin's, so it gets larger markers.
            marker, size = ("s", 9) if policy == "paper-pig" else ("o", 5)
            (lines[label(policy)],) = axes.plot(
                scales, shares, color=colour, marker=marker, ms=size, clip_on=False
            )
        letter = ascii_lowercase[place % 26]
        axes.set_title(f"({letter}) {shortened(panel.table.name)}, k = {panel.k}")
        axes.set(xscale="log", xlabel="scale d", ylabel="EVAR capture")
        axes.set_xticks(scales, [f"1e{math.log10(d):.0f}" for d in scales])
        axes.xaxis.set_minor_locator(NullLocator())
        # Readings below zero make EVAR, and so its capture, negative.
        axes.set_ylim(min(0.0, axes.get_ylim()[0]), 1.02)
    style.legend(figure, lines)


def _against_k(
    figure: Figure,
    results: Results,
    verdict: ReplayVerdict | None,
    estimated: str,
    last_values: str,
) -> tuple[Axes, dict[str, Any]]:
    """Plot two of the replay's figures against k, and return the axes and the legend's entries.

    `estimated` names the figure to plot for each policy, and `last_values` names the matching
    figure for round robin's last values.
    """
    axes, colours = figure.subplots(), style.colours_of(results.policies)
    entries = {}
    for name, colour in colours.items():
        curve = results.curve(name, estimated)
        # Policies that were played at only one k would hide each other's points, so they are left
        # out, apart from the best policy.
        if len(curve) > 1 or name == choice.best_policy(results):
            (entries[label(name)],) = axes.plot([*curve], [*curve.values()], "o-", c=colour, ms=4)
    baseline = results.curve(ROUND_ROBIN, last_values)
    (entries[BASELINE_LABEL],) = axes.plot(
        [*baseline], [*baseline.values()], ".", color=colours[ROUND_ROBIN], ls=DASHED, lw=1.2, ms=4
    )
    if verdict and verdict.worth_it:
        ours = results.value(verdict.policy, estimated)
        (ring,) = axes.plot(results.k, ours, "o", ms=12, mfc="none", mec=INK, zorder=4)
        entries[f"advised: k = {results.k}"] = ring
    ks = sorted({results.k, *results.sweep, *baseline})
    axes.set_xscale("log")
    axes.set_xticks(ks, [str(k) for k in ks])
    axes.get_xticklabels()[ks.index(results.k)].set_fontweight("bold")
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"k, polls a step, of {len(results.table.locations):,} locations")
    return axes, entries


def _most_extreme(results: Results, column: int) -> int:
    """The scored step at which the location in `column` has its most extreme reading.

    This is the reading furthest beyond a threshold or, with no thresholds, furthest from the
    location's typical reading.
    """
    start, kind = first_scored(len(results.table.times)), results.table.kind
    readings = results.table.values[start:, column]
    usual = mean_direction(readings) if kind == "angle" else np.nanmedian(readings)
    excess = np.abs(difference(readings, np.asarray(usual), kind))
    if results.thresholds:
        below, above = (limits[column] for limits in results.thresholds)
        excess = np.fmax(below - readings, readings - above)
    return start + int(np.nanargmax(excess))


def _bin_starts(results: Results, steps: int, most: int, cycles: int = 1) -> range:
    """Split `steps` into bins, and return the first step of each.

    The aim is at most `most` bins, each at least `cycles` round-robin cycles long. Bins hold whole
    cycles where possible, since otherwise round robin would seem to poll unevenly.
    """
    cycle = results.cycle_steps
    length = round(cycle * max(cycles, math.ceil(steps / most / cycle)))
    length = max(1, min(length, steps // 4))
    return range(0, steps - length + 1, length)


def _error_axis(axes: Axes, results: Results) -> None:
    unit = results.table.unit
    axes.set_ylabel(f"RMSE, {shortened(unit)}" if unit else "RMSE")
    axes.set_ylim(bottom=0)
