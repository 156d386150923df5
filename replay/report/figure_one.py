"""The paper's Figure 1."""

import math
from collections.abc import Sequence
from string import ascii_lowercase

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from replay.paper import POLICIES, Panel
from replay.report import canvas


def figure_one(figure: Figure, panels: Sequence[Panel]) -> None:
    across = 1 if canvas.is_narrow(figure) else min(len(panels), 2)
    down = math.ceil(len(panels) / across)
    figure.set_figheight(0.5 + 3.0 * down)
    colours = canvas.colours_of(POLICIES)
    lines = {}
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1)
        # paper-pig's marker is the largest, since its line often lies under sequential's.
        for policy, marker, size in zip(POLICIES, "os^v", (6, 9, 5, 5), strict=True):
            scales = [point.d for point in panel.of(policy)]
            shares = [point.evar_capture for point in panel.of(policy)]
            (lines[policy],) = axes.plot(
                scales, shares, color=colours[policy], marker=marker, ms=size, clip_on=False
            )
        name = canvas.label(panel.table.name, 26)
        axes.set_title(f"({ascii_lowercase[place % 26]}) {name}, k = {panel.k}")
        axes.set(xscale="log", xlabel="scale d", ylabel="EVAR capture")
        axes.set_xticks(scales, [f"1e{math.log10(d):.0f}" for d in scales])
        axes.xaxis.set_minor_locator(NullLocator())
        # Readings below zero make EVAR, and so its capture, negative.
        axes.set_ylim(min(0.0, axes.get_ylim()[0]), 1.02)
    canvas.legend(figure, lines)
