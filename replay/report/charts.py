"""The charts of the reports."""

import io
import math
from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, PercentFormatter

from replay.comparing.comparison import Comparison, Result
from replay.comparing.paper import Panel
from replay.comparing.verdict import Verdict, about
from replay.networks.transport import Array
from replay.playing.policies import ROUND_ROBIN, label
from replay.report import style
from replay.report.style import INK, MUTED, is_narrow, on_time_axis, shortened, time_axis
from replay.scoring import Tally, Thresholds, calibration, first_scored
from replay.tables.table import sampled

DASHED = (0, (4, 2.5))
FEWEST_IN_A_BIN = 20
POLL_SHARES = ("#a8741a", "#eef0f3", "#0072b2")
"""The colours of no polls, an even share, and twice that or more."""


def error_against_k(figure: Figure, comparison: Comparison, verdict: Verdict | None) -> None:
    """Every k that was replayed, with the verdict's saving and target."""
    axes, colours = figure.subplots(), style.colours_of(comparison.results)
    ks = {*comparison.sweep, max(comparison.errors(ROUND_ROBIN, "rmse"), default=1)}
    for name, colour in colours.items():
        last, estimated = (comparison.errors(name, each) for each in ("rmse", "estimate_rmse"))
        axes.plot(list(last), list(last.values()), color=colour, ls=DASHED, lw=1.2)
        axes.plot(list(estimated), list(estimated.values()), color=colour, marker="o", ms=4)

    if (limit := comparison.max_error) is not None:
        axes.axhline(limit, color=INK, lw=0.8)
        place = axes.get_yaxis_transform()
        axes.text(1, limit, f"target {limit:g}", transform=place, ha="right", va="bottom")
    if verdict and verdict.worth_it:
        k, needed = verdict.k, verdict.round_robin_k
        error = comparison.score(verdict.policy, k)["estimate_rmse"]
        ring = axes.plot(k, error, "o", ms=11, mfc="none", mec=INK, zorder=4)
        instead = f", in place of {about(needed, k):g}" if needed else ""
        axes.legend(ring, [f"advised: k = {k}{instead}"], loc="lower left")
        if needed:
            arrow = {"arrowstyle": "->", "color": INK, "shrinkA": 6, "shrinkB": 0}
            axes.annotate("", (needed, error), (k, error), arrowprops=arrow)
    axes.set_xscale("log")
    axes.set_xticks(sorted(ks), [str(k) for k in sorted(ks)])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"k, polls a step, of {len(comparison.table.locations):,} locations")
    _error_axis(figure, axes, comparison)


def error_over_time(figure: Figure, comparison: Comparison) -> None:
    axes, table = figure.subplots(), comparison.table
    scored = table.times[first_scored(len(table.times)) :]
    starts = _bin_starts(comparison, len(scored), most=40 if is_narrow(figure) else 80)
    middles = np.add.reduceat(scored, starts) / np.diff(starts, append=len(scored))
    when = on_time_axis(table, middles)

    def binned(tally: Tally) -> Array:
        return tally.of(np.add.reduceat(tally.sums, starts), np.add.reduceat(tally.counts, starts))

    for name, colour in style.colours_of(comparison.results).items():
        tallies = comparison.results[name].score.tallies
        axes.plot(when, binned(tallies["estimate_rmse"]), color=colour, lw=1.5)
        if name == ROUND_ROBIN:
            axes.plot(when, binned(tallies["rmse"]), color=colour, ls=DASHED, lw=1.2)
    time_axis(figure, axes, table)
    _error_axis(figure, axes, comparison)


def poll_strips(comparison: Comparison, result: Result) -> list[str]:
    """For each location, an image one pixel high: how often it was polled in each stretch.

    It is transparent where the record has no reading.
    """
    starts = _bin_starts(comparison, len(comparison.table.times), most=100, cycles=2)
    present = sampled(comparison.scenario.tables)
    stretches = [slice(start, start + starts.step) for start in starts]
    share = np.array([result.run.polled[each].mean(axis=0) for each in stretches])
    has_data = np.array([present[each].any(axis=0) for each in stretches])
    shades = LinearSegmentedColormap.from_list("", POLL_SHARES)
    pixels = shades(np.where(has_data, share * _cycle(comparison) / 2, np.nan).T)
    strips = []
    for row in pixels:
        image = io.BytesIO()
        imsave(image, row[None], format="png")
        strips.append(style.data_address("png", image.getvalue()))
    return strips


def truth_and_estimate(figure: Figure, comparison: Comparison, result: Result, column: int) -> None:
    """One location, over the last stretch in which it has readings."""
    assert result.run.estimates is not None
    axes, table = figure.subplots(), comparison.table
    colour = style.colours_of(comparison.results)[result.policy]
    figure.set_figheight(3.0)
    end = 1 + np.flatnonzero(~np.isnan(table.values[:, column]))[-1]
    steps = math.ceil((12 if is_narrow(figure) else 24) * max(_cycle(comparison), 4))
    shown = slice(max(first_scored(len(table.times)), end - steps), end)
    when, truth = on_time_axis(table, table.times[shown]), table.values[shown, column]
    estimate, low, high = (part[shown, column] for part in result.run.estimates)
    polled = result.run.polled[shown, column]

    entries = {
        # With markers, a reading between two gaps shows too.
        "truth": axes.plot(when, truth, ".-", color=INK, lw=0.8, ms=3.5, zorder=3)[0],
        "estimate": axes.plot(when, estimate, color=colour, lw=1.6)[0],
        "90% interval": axes.fill_between(when, low, high, color=colour, alpha=0.16, lw=0),
        "polled": axes.plot(
            when[polled], truth[polled], "o", ms=6, color=colour, mec="white", mew=0.8, zorder=4
        )[0],
    }
    for limits in comparison.thresholds or ():
        if not np.isnan(limits[column]):
            entries["threshold"] = axes.axhline(limits[column], color=MUTED, ls=DASHED, lw=1.0)
    axes.set_ylabel(shortened(table.unit or table.quantity))
    time_axis(figure, axes, table)
    style.legend(figure, entries)


def calibration_curve(figure: Figure, comparison: Comparison, thresholds: Thresholds) -> None:
    axes, lines = figure.subplots(), {}
    for name, colour in style.colours_of(comparison.results).items():
        bins = calibration(comparison.table.values, comparison.results[name].run, thresholds)
        bins = [each for each in bins if each["readings"] >= FEWEST_IN_A_BIN]
        stated, observed = ([each[key] for each in bins] for key in ("stated", "observed"))
        (lines[label(name)],) = axes.plot(stated, observed, "o-", color=colour, ms=4, clip_on=False)
    (lines["ideal"],) = axes.plot([0, 1], [0, 1], color=MUTED, ls=DASHED, lw=1.0)
    axes.set(xlabel="stated chance of a crossing", ylabel="came true", xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    style.legend(figure, lines)


def figure_one(figure: Figure, panels: Sequence[Panel]) -> None:
    """The paper's Figure 1."""
    across = 1 if is_narrow(figure) else min(len(panels), 2)
    down = math.ceil(len(panels) / across)
    figure.set_figheight(0.5 + 3.0 * down)
    lines = {}
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1)
        for policy, colour in style.colours_of(panel.points).items():
            scales = [point.d for point in panel.points[policy]]
            shares = [point.evar_capture for point in panel.points[policy]]
            # paper-pig's line often lies under round robin's.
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


def _cycle(comparison: Comparison) -> float:
    return len(comparison.table.locations) / comparison.k


def _bin_starts(comparison: Comparison, steps: int, most: int, cycles: int = 1) -> range:
    """Stretches of whole cycles, so that round robin's rhythm draws no false pattern."""
    cycle = _cycle(comparison)
    length = round(cycle * max(cycles, math.ceil(steps / most / cycle)))
    length = max(1, min(length, steps // 4))
    return range(0, steps - length + 1, length)


def _error_axis(figure: Figure, axes: Axes, comparison: Comparison) -> None:
    unit = comparison.table.unit
    axes.set_ylabel(f"RMSE, {shortened(unit)}" if unit else "RMSE")
    axes.set_ylim(bottom=0)
    colours = style.colours_of(comparison.results)
    entries = {label(name): Patch(color=colour) for name, colour in colours.items()}
    kinds = {
        "estimates": Line2D([], [], color=MUTED),
        "last values": Line2D([], [], color=MUTED, ls=DASHED, lw=1.4),
    }
    style.legend(figure, entries | kinds)
