"""The charts of a study."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, TwoSlopeNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, PercentFormatter

from replay.figures import Tally
from replay.loop import Run, first_scored
from replay.report import canvas
from replay.report.canvas import INK, MUTED, is_narrow, label, on_time_axis, time_axis
from replay.study import Result, Study
from replay.transport import Array
from replay.wording import times

DASHED = (0, (4, 2.5))
PAPER, FEWER_POLLS = "#f3f5f8", "#8c6d31"
MOST_NAMED_ROWS = 30


def error_against_k(figure: Figure, study: Study, featured: Result) -> None:
    axes, colours = figure.subplots(), _colours(study)
    for result in reversed(study.with_round_robin):
        colour, ks = colours[result.policy], list(result.sweep)
        last = {k: score["rmse"] for k, score in result.sweep.items()}
        if result is study.round_robin:
            last = study.round_robin_errors
        estimated = [score["estimate_rmse"] for score in result.sweep.values()]
        axes.plot(list(last), list(last.values()), color=colour, ls=DASHED, lw=1.4)
        axes.plot(ks, estimated, color=colour, marker="o", ms=4)

    axes.axvline(study.k, color=MUTED, lw=0.8, ls=":")
    if (saved := featured.savings.total) > 1.15:
        error = featured.score["estimate_rmse"]
        arrow = {"arrowstyle": "->", "color": INK, "shrinkA": 3, "shrinkB": 0}
        axes.annotate("", (study.k * saved, error), (study.k, error), arrowprops=arrow)
        axes.annotate(
            f"{times(saved)} the polls",
            (study.k * math.sqrt(saved), error),
            (0, 5 if saved > 2 else -20),  # a short arrow leaves no room between the curves
            textcoords="offset points",
            ha="center",
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1, "alpha": 0.85},
        )
    ks = list(study.round_robin.sweep)
    if (furthest := max(study.round_robin_errors)) > 1.2 * ks[-1]:
        ks.append(furthest)
    axes.set_xscale("log")
    axes.set_xticks(ks, [str(k) for k in ks])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel(f"k, polls a step, of {len(study.table.locations):,} locations")
    _error_axis(figure, axes, study)


def error_over_time(figure: Figure, study: Study) -> None:
    axes, colours = figure.subplots(), _colours(study)
    scored = study.table.times[first_scored(len(study.table.times)) :]
    starts = _bin_starts(study, len(scored), most=40 if is_narrow(figure) else 80)
    middles = on_time_axis(
        study.table, np.add.reduceat(scored, starts) / np.diff(starts, append=len(scored))
    )

    def binned(tally: Tally) -> Array:
        return tally.of(np.add.reduceat(tally.sums, starts), np.add.reduceat(tally.counts, starts))

    plain = study.round_robin
    axes.plot(
        middles, binned(plain.score.tallies["rmse"]), color=colours[plain.policy], ls=DASHED, lw=1.2
    )
    for result in reversed(study.with_round_robin):
        errors = binned(result.score.tallies["estimate_rmse"])
        axes.plot(middles, errors, color=colours[result.policy], lw=1.5)
    time_axis(axes, study.table, is_narrow(figure))
    _error_axis(figure, axes, study)


def share_of_polls(figure: Figure, study: Study, policy: str, run: Run) -> None:
    """The whole replay: how often each location was polled in each stretch."""
    axes, table = figure.subplots(), study.table
    figure.set_figheight(1.0 + _rows_height(study))
    starts = _bin_starts(study, len(table.times), most=40 if is_narrow(figure) else 100, cycles=4)
    polls = np.add.reduceat(run.polled, starts, dtype=float)
    share = polls / np.diff(starts, append=len(table.times))[:, None]
    colours = LinearSegmentedColormap.from_list("", [FEWER_POLLS, PAPER, _colours(study)[policy]])
    even = 1 / _cycle(study)
    around_even = TwoSlopeNorm(even, vmin=0, vmax=max(share.max(), min(2 * even, 1.01)))
    edges = np.append(table.times[starts], table.times[-1] + table.step_seconds)
    rows = np.arange(len(table.locations) + 1)
    mesh = axes.pcolormesh(
        on_time_axis(study.table, edges),
        rows,
        share.T,
        cmap=colours,
        norm=around_even,
        rasterized=True,
    )
    bar = figure.colorbar(mesh, format=PercentFormatter(1, decimals=0), aspect=30, pad=0.015)
    bar.set_ticks([0, even, min(1.0, around_even.vmax or 1.0)])
    bar.outline.set_visible(False)
    axes.set_title(f"{label(policy, 26)}: share of steps polled")
    _location_axis(axes, study, named=True)
    time_axis(axes, study.table, is_narrow(figure))


def latest_polls(figure: Figure, study: Study) -> None:
    """The last few cycles, a mark for every poll, under each policy."""
    table, narrow = study.table, is_narrow(figure)
    runs = {result.policy: result.run for result in study.results if result.run}
    across = 1 if narrow else min(len(runs), 3)
    down = math.ceil(len(runs) / across)
    figure.set_figheight(down * 2.0)
    shown = min(len(table.times), max(48, math.ceil(6 * _cycle(study))))
    extent = (len(table.times) - shown, len(table.times), len(table.locations), 0)
    for place, (policy, run) in enumerate(runs.items()):
        axes = figure.add_subplot(down, across, place + 1)
        colours = ListedColormap([PAPER, _colours(study)[policy]])
        axes.imshow(run.polled[-shown:].T, colours, vmin=0, vmax=1, aspect="auto", extent=extent)
        axes.set(title=label(policy, 26), xlabel="step")
        axes.locator_params(axis="x", nbins=4, integer=True)
        _location_axis(axes, study, named=False)


def truth_and_estimate(figure: Figure, study: Study, policy: str, run: Run, column: int) -> None:
    """One location, over the last stretch in which it has readings."""
    assert run.estimates is not None
    axes, table, colour = figure.subplots(), study.table, _colours(study)[policy]
    figure.set_figheight(3.0)
    start = first_scored(len(table.times))
    end = 1 + np.flatnonzero(~np.isnan(table.values[:, column])).max(initial=start)
    steps = math.ceil((12 if is_narrow(figure) else 24) * max(_cycle(study), 4))
    shown = slice(max(start, end - steps), end)
    when, truth = on_time_axis(study.table, table.times[shown]), table.values[shown, column]
    estimate, low, high = (part[shown, column] for part in run.estimates)
    polled = run.polled[shown, column]

    axes.fill_between(when, low, high, color=colour, alpha=0.16, lw=0)
    entries = {
        "truth": axes.plot(when, truth, color=INK, lw=1.0, zorder=3)[0],
        "estimate": axes.plot(when, estimate, color=colour, lw=1.6)[0],
        "90% interval": Patch(color=colour, alpha=0.16, lw=0),
        "polled": axes.plot(
            when[polled], truth[polled], "o", ms=5, color=colour, mec="white", mew=0.8, zorder=4
        )[0],
    }
    axes.set_ylabel(label(table.unit or "reading"))
    time_axis(axes, study.table, is_narrow(figure))
    canvas.legend(figure, entries)


def _colours(study: Study) -> dict[str, str]:
    return canvas.colours_of(result.policy for result in study.with_round_robin)


def _cycle(study: Study) -> float:
    return len(study.table.locations) / study.k


def _bin_starts(study: Study, steps: int, most: int, cycles: int = 1) -> range:
    """Stretches of whole cycles, so that round robin's rhythm draws no false pattern."""
    cycle = _cycle(study)
    length = round(cycle * max(cycles, math.ceil(steps / most / cycle)))
    length = max(1, min(length, steps // 4))
    return range(0, steps - length + 1, length)


def _rows_height(study: Study) -> float:
    return 0.15 * min(max(len(study.table.locations), 8), MOST_NAMED_ROWS)


def _error_axis(figure: Figure, axes: Axes, study: Study) -> None:
    unit = study.table.unit
    axes.set_ylabel(f"RMSE, {label(unit)}" if unit else "RMSE")
    axes.set_ylim(bottom=0)
    entries = {policy: Patch(color=colour) for policy, colour in _colours(study).items()}
    kinds = {
        "estimates": Line2D([], [], color=INK),
        "last values": Line2D([], [], color=INK, ls=DASHED, lw=1.4),
    }
    canvas.legend(figure, entries | kinds)


def _location_axis(axes: Axes, study: Study, named: bool) -> None:
    names = study.table.locations
    rows = range(0, len(names), math.ceil(len(names) / MOST_NAMED_ROWS)) if named else range(0)
    axes.set_yticks([row + 0.5 for row in rows], [label(names[row], 14) for row in rows], size=8)
    axes.set_ylim(len(names), 0)
    axes.grid(False)
