"""What goes on each page."""

from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from replay.comparing.comparison import Comparison, Result
from replay.comparing.paper import CAVEATS, Panel
from replay.comparing.verdict import Verdict, about
from replay.networks.transport import Array
from replay.playing.policies import label
from replay.report import charts
from replay.report.style import picture
from replay.report.text import grids, method
from replay.tables import Table
from replay.tables.table import describe, has_clock, spell_time
from replay.wording import amount, polls

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("replay.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def comparison_page(
    comparisons: Sequence[Comparison], verdict: Verdict, locations: Sequence[str] = ()
) -> str:
    """The verdict, and the pictures behind it. `locations` are those to show one by one."""
    first = comparisons[0]
    strips = charts.poll_strips(first, first.results[verdict.policy])
    return _TEMPLATES.get_template("comparison.html").render(
        table=first.table,
        k=first.k,
        policy=label(verdict.policy),
        verdict=verdict,
        tiles=_tiles(first, verdict),
        quantities=[_quantity(each, verdict, locations, each is first) for each in comparisons],
        strips=zip(first.table.locations, strips, strict=True),
        shades=charts.POLL_SHARES,
        ticks=_time_ticks(first.table),
        facts=describe(first.scenario.tables) + method(first),
    )


def paper_page(panels: Sequence[Panel], left_out: Sequence[str] = ()) -> str:
    return _TEMPLATES.get_template("paper.html").render(
        panels=panels,
        figure=picture(charts.figure_one, panels),
        caveats=CAVEATS,
        left_out=left_out,
    )


def _tiles(comparison: Comparison, verdict: Verdict) -> list[tuple[str, str]]:
    """The decision's figures, each with its caption."""
    if not verdict.worth_it:
        return []
    table, k, needed = comparison.table, verdict.k, verdict.round_robin_k
    error = comparison.score(verdict.policy, k)["estimate_rmse"]
    tiles = [
        (label(verdict.policy), "policy"),
        (f"k = {k}", f"{polls(k, table)}, of {len(table.locations):,} locations"),
        (amount(error, table.unit), "typical error of the estimates (RMSE)"),
    ]
    if needed and needed > k:
        theirs = polls(about(needed, k), table)
        tiles.append((f"{1 - k / needed:.0%}", f"saved, of the {theirs} needed without estimates"))
    return tiles


def _quantity(
    comparison: Comparison, verdict: Verdict, locations: Sequence[str], leads: bool
) -> dict[str, Any]:
    table, result = comparison.table, comparison.results[verdict.policy]
    errors = _mean_errors(table, result)
    columns = {table.locations.index(name): "" for name in locations}
    # The middle location and the worst, so that the pictures flatter nothing.
    ranked = [int(each) for each in np.argsort(errors) if not np.isnan(errors[each])]
    if ranked and not columns:
        columns[ranked[(len(ranked) - 1) // 2]] = "a typical location"
        columns[ranked[-1]] = "the location with the largest error"
    close_ups = []
    for column, why in columns.items():
        drawn = not np.isnan(errors[column])
        chart = drawn and picture(charts.truth_and_estimate, comparison, result, column)
        close_ups.append((table.locations[column], why, chart))
    thresholds = comparison.thresholds
    return {
        "name": table.quantity,
        "against_k": picture(charts.error_against_k, comparison, verdict if leads else None),
        "over_time": picture(charts.error_over_time, comparison),
        "calibration": thresholds and picture(charts.calibration_curve, comparison, thresholds),
        "close_ups": close_ups,
        "grids": grids(comparison),
    }


def _mean_errors(table: Table, result: Result) -> Array:
    """By location; NaN for one that has no reading with an estimate."""
    assert result.run.estimates is not None
    errors = np.abs(result.run.estimates.estimate - table.values)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.nansum(errors, axis=0) / (~np.isnan(errors)).sum(axis=0))


def _time_ticks(table: Table) -> list[str]:
    """The first, middle and last step."""
    ticks = table.times[[0, len(table.times) // 2, -1]]
    if not has_clock(table.times):
        return [f"step {tick:g}" for tick in ticks]
    letters = len("2000-01-01" if table.step_seconds >= 86_400 else "2000-01-01 00:00")
    return [spell_time(tick)[:letters] for tick in ticks]
