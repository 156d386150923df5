"""The style that all charts share. Each chart is drawn twice, for wide and for narrow screens."""

import base64
import io
import itertools
import math
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from numpy.typing import NDArray

from replay.playing.policies import RANDOM, ROUND_ROBIN
from replay.tables import Table
from replay.tables.table import Array, has_clock
from replay.wording import printable

INK, MUTED, RULE = "#1c2430", "#5b6675", "#e3e7ed"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
BASELINE_COLOURS = {ROUND_ROBIN: "#d55e00", RANDOM: "#8c96a3"}
COLOURS = ("#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", INK)
WIDE_INCHES, NARROW_INCHES = 9.0, 3.9
LABEL_MARGIN_PIXELS = 4

STYLE: dict[Any, Any] = {
    "axes.edgecolor": MUTED,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.labelcolor": MUTED,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "figure.constrained_layout.hspace": 0.07,
    "figure.constrained_layout.wspace": 0.05,
    "font.size": 10,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "grid.color": RULE,
    "legend.columnspacing": 1.0,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "savefig.dpi": 150,
    # Labels stay as text, so the browser draws them with its fonts for every script.
    "svg.fonttype": "none",
    "svg.hashsalt": "replay",
    "text.color": INK,
    # Otherwise a name with two dollar signs would be typeset as a formula.
    "text.parse_math": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.major.size": 0,
    "ytick.minor.size": 0,
}

Drawing = Callable[[Figure], None]
"""A function that draws on a figure. It keeps the figure's width, and may set its height."""


class Picture(NamedTuple):
    """A chart at both widths, as `data:` URLs."""

    wide: str
    narrow: str


def picture(chart: Callable[..., None], *arguments: Any) -> Picture:
    """Call `chart(figure, *arguments)` once for each width."""
    wide, narrow = (
        data_address("svg+xml", render(lambda it: chart(it, *arguments), width, "svg"))
        for width in (WIDE_INCHES, NARROW_INCHES)
    )
    return Picture(wide, narrow)


def data_address(kind: str, image: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def render(draw: Drawing, width: float, kind: str) -> bytes:
    # Starting from the defaults ignores the user's matplotlibrc, which may ask for LaTeX.
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "AutoDateLocator was unable")
        figure = Figure(figsize=(width, 3.3), layout="constrained")
        draw(figure)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for axes in figure.axes:
            _hide_crowded_labels(axes)
        image = io.BytesIO()
        figure.savefig(image, format=kind, metadata={"Date": None} if kind == "svg" else None)
    return image.getvalue()


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() <= NARROW_INCHES


def colours_of(policies: Iterable[str]) -> dict[str, str]:
    spare = itertools.cycle(COLOURS)
    return {policy: BASELINE_COLOURS.get(policy) or next(spare) for policy in policies}


def legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Put a legend above the chart, in as many columns as fit. The figure grows to make room."""
    labels = [shortened(name) for name in entries]
    column_inches = 0.55 + 0.075 * max(map(len, labels))
    columns = max(1, int(figure.get_figwidth() / column_inches))
    figure.legend(entries.values(), labels, loc="outside upper left", ncols=columns)
    figure.set_figheight(figure.get_figheight() + 0.22 * math.ceil(len(labels) / columns))


def shortened(text: str, longest: int = 26) -> str:
    """Cut the middle out of a long name, since names often differ only at the start or the end."""
    text = printable(text).replace("\n", " ")
    half = longest // 2
    return text if len(text) <= longest else f"{text[: half - 1]}…{text[-half:]}"


def on_time_axis(table: Table, seconds: Array) -> NDArray[Any]:
    return (seconds * 1e6).astype("datetime64[us]") if has_clock(table.times) else seconds


def time_axis(figure: Figure, axes: Axes, table: Table) -> None:
    axes.margins(x=0)
    if not has_clock(table.times):
        axes.set_xlabel("step")
        return
    most = 5 if is_narrow(figure) else 9
    ticks = dates.AutoDateLocator(minticks=2, maxticks=most)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(ticks)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(ticks))  # type: ignore[no-untyped-call]


def _hide_crowded_labels(axes: Axes) -> None:
    """Hide tick labels that would overlap.

    Of two that overlap, a bold label is kept, or else the later one (so 'Feb' is kept over '29').
    """
    kept: list[Bbox] = []
    latest_first = axes.get_xticklabels()[::-1]
    for label in sorted(latest_first, key=lambda it: it.get_fontweight() != "bold"):
        # Pad the label, since the browser's font may be a little wider than matplotlib's.
        box = label.get_window_extent().padded(LABEL_MARGIN_PIXELS)
        if box.count_overlaps(kept):
            label.set_visible(False)
        else:
            kept.append(box)
