"""Gather the charts and tables of each HTML page, and fill in its template."""

from collections.abc import Sequence
from typing import Any

import jinja2
import numpy as np

from replay.check import Faults
from replay.comparing import choice
from replay.comparing.findings import Alarms, about, ahead, new_spells, polls, spells
from replay.comparing.paper import CAVEATS, Panel
from replay.comparing.results import Results
from replay.comparing.verdict import ReplayVerdict
from replay.comparing.warnings import Warnings
from replay.playing.policies import MARGIN_RULE, ROUND_ROBIN, label
from replay.report import charts
from replay.report import faults as fault_text
from replay.report.style import picture
from replay.report.text import method, text_tables
from replay.scoring import first_scored
from replay.tables import Table
from replay.tables.table import describe, spell_step
from replay.wording import NOT_MEASURED, TextTable, amount, count

MOST_SHIFTS_DRAWN = 30

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("replay.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def comparison_page(results: Results, verdict: ReplayVerdict, locations: Sequence[str] = ()) -> str:
    """The report of `run`. Each of `locations` gets a chart of its readings and estimates."""
    lead = choice.leading(results)
    others = [each for each in results.quantities if each is not lead]
    strips = charts.poll_strips(results, verdict.policy)
    return _TEMPLATES.get_template("comparison.html").render(
        table=results.table,
        k=results.k,
        policy=label(verdict.policy),
        verdict=verdict,
        tiles=_tiles(lead, verdict),
        thresholds=_threshold_table(results, verdict),
        quantities=[_quantity(each, verdict, locations, each is lead) for each in (lead, *others)],
        strips=zip(results.table.locations, strips, strict=True),
        even_share=1 / results.cycle_steps,
        shades=charts.POLL_SHARES,
        ticks=_time_ticks(results.table),
        facts=describe(results.scenario.tables) + method(results),
    )


def paper_page(panels: Sequence[Panel], left_out: Sequence[str] = ()) -> str:
    return _TEMPLATES.get_template("paper.html").render(
        panels=panels,
        figure=picture(charts.figure_one, panels),
        caveats=CAVEATS,
        left_out=left_out,
    )


def faults_page(faults: Faults) -> str:
    """The report of `check`."""
    shifts = [
        (
            fault_text.name_of(faults, shift.location, shift.quantity),
            fault_text.story(faults, shift),
            picture(charts.against_the_others, faults.table(shift.quantity), shift),
        )
        for shift in faults.shifts[:MOST_SHIFTS_DRAWN]
    ]
    return _TEMPLATES.get_template("faults.html").render(
        table=faults.tables[0],
        headline=fault_text.headline(faults),
        notes=fault_text.notes(faults),
        shifts=shifts,
        undrawn=len(faults.shifts) - len(shifts),
        text_tables=fault_text.text_tables(faults),
        facts=describe(faults.tables),
    )


def _tiles(results: Results, verdict: ReplayVerdict) -> list[tuple[str, str]]:
    """The headline figures at the top of the report, as pairs of value and caption."""
    if not verdict.worth_it:
        return []
    table, policy = results.table, verdict.policy
    rate = results.value(policy, "polls_per_step")
    tiles = [
        (label(policy), "policy"),
        (f"k = {results.k}", f"{polls(rate, results)}, of {len(table.locations):,} locations"),
    ]
    if results.warns and results.max_error is None:
        warnings, margin = (Warnings.of(results, name) for name in (policy, MARGIN_RULE))
        warned = f"of {new_spells(results)} warned of; {margin.warned:,.0f} by the margin rule"
        early = f"ahead on average, with {count(warnings.false, 'false warning')}"
        lead = ahead(warnings.lead_steps, table)
        return [*tiles, (f"{warnings.warned:,.0f}", warned), (lead, early)]
    if results.thresholds and results.max_error is None:
        ours, theirs = Alarms.of(results, policy), Alarms.baseline(results)
        caught = f"caught, of {spells(results)}; {theirs.caught:,.0f} without estimates"
        false = f"false alarms; {theirs.false:,.0f} without estimates"
        return [*tiles, (f"{ours.caught:,.0f}", caught), (f"{ours.false:,.0f}", false)]
    error = amount(results.value(policy, "estimate_rmse"), table.unit)
    tiles.append((error, "typical error of the estimates (RMSE)"))
    if verdict.round_robin_polls:
        needed = polls(about(verdict.round_robin_polls, rate), results)
        saved = 1 - rate / verdict.round_robin_polls
        tiles.append((f"{saved:.0%}", f"saved, of the {needed} needed without estimates"))
    return tiles


def _threshold_table(results: Results, verdict: ReplayVerdict) -> TextTable | None:
    if not verdict.thresholds:
        return None
    sides, unit = list(results.scenario.percentiles), results.table.unit
    rows = [
        [own["location"], *(NOT_MEASURED if own[it] is None else f"{own[it]:.12g}" for it in sides)]
        for own in verdict.thresholds
    ]
    return TextTable(f"Thresholds, {unit}" if unit else "Thresholds", ["", *sides], rows)


def _quantity(
    results: Results, verdict: ReplayVerdict, locations: Sequence[str], leads: bool
) -> dict[str, Any]:
    table, marked = results.table, verdict if leads else None
    ranked = _rank_locations(results, verdict.policy)
    columns = {table.locations.index(name): "" for name in locations}
    has_spells = results.value(ROUND_ROBIN, "spells") > 0
    has_new_spells = Warnings.of(results, ROUND_ROBIN).spells > 0
    if ranked and not columns:
        # Show the median location and the worst one, so that the charts do not flatter the policy.
        among = " of those with spells" if has_spells else ""
        columns[ranked[(len(ranked) - 1) // 2]] = f"a typical location{among}"
        columns[ranked[-1]] = f"the location with the largest error{among}"
    scored = table.values[first_scored(len(table.times)) :]
    close_ups = []
    for column, why in columns.items():
        has_readings = not np.isnan(scored[:, column]).all()
        chart = has_readings and picture(charts.close_up, results, verdict.policy, column)
        close_ups.append((table.locations[column], why, chart))
    return {
        "name": table.quantity,
        "spells": results.thresholds and spells(results),
        "warnings": has_new_spells and picture(charts.warned_against_false, results),
        "spell_bars": has_spells and picture(charts.spell_bars, results),
        "spells_against_k": has_spells and picture(charts.spells_against_k, results, marked),
        "calibration": has_spells and picture(charts.calibration_curve, results),
        "against_k": picture(charts.error_against_k, results, marked),
        "over_time": picture(charts.error_over_time, results),
        "close_ups": close_ups,
        "text_tables": text_tables(results),
    }


def _rank_locations(results: Results, policy: str) -> list[int]:
    """The locations' column numbers, sorted by the policy's error there, smallest first.

    If any location has readings beyond a threshold, only such locations are included.
    """
    table, estimates = results.table, results.run(policy).estimates
    assert estimates is not None
    errors = np.abs(table.errors(estimates.estimate))
    judged = ~np.isnan(errors)
    beyond = judged & (results.thresholds.sides(table.values) != 0 if results.thresholds else False)
    columns = np.flatnonzero((beyond if beyond.any() else judged).any(axis=0))
    return [int(columns[place]) for place in np.nanmean(errors[:, columns], axis=0).argsort()]


def _time_ticks(table: Table) -> list[str]:
    """Labels for the first, middle and last step."""
    ticks = table.times[[0, len(table.times) // 2, -1]]
    return [spell_step(table, tick) for tick in ticks]
