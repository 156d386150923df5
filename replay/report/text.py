"""The results as tables and notes for people to read, in a terminal or on a page."""

import math
from collections.abc import Callable
from functools import partial

from replay.comparing import choice
from replay.comparing.findings import Alarms, ahead, duration, new_spells, spells
from replay.comparing.results import Results, Row
from replay.comparing.warnings import Warnings
from replay.playing.policies import DEADBAND, MARGIN_RULE, ROUND_ROBIN, label
from replay.scoring import first_scored
from replay.scoring.bootstrap import CONFIDENCE
from replay.wording import NOT_MEASURED, TextTable, amount, count, joined, percent, times

ERRORS = {
    "rmse": "Error of last values",
    "estimate_rmse": "Error of estimates",
    "series_rmse": "Error in hindsight",
}
SWEPT = ("rmse", "estimate_rmse")
SHARES = {
    "coverage": "Inside the 90% intervals",
    "series_coverage": "Inside the intervals in hindsight",
    "missed_alarms": "Readings beyond the threshold, missed",
    "false_alarms": "Alarmed readings that were not beyond it",
    "alarm_error": "Alarm error (1 - F1)",
    "last_value_alarm_error": "Alarm error of last values",
    "peak_recall": "Peaks polled",
    "trough_recall": "Troughs polled",
    "change_capture": "Change captured",
    "unanswered_share": "Polls unanswered",
}


def text_tables(results: Results) -> list[TextTable]:
    """One quantity's tables. Policies are columns, since there are fewer of them than figures."""
    table, policies = results.table, results.policies
    unit = f", {table.unit}" if table.unit else ""
    measured = [
        figure
        for figure in (*ERRORS, *SHARES)
        if not all(math.isnan(results.value(name, figure)) for name in policies)
    ]
    if not any(results.value(name, "unanswered_share") for name in policies):
        measured.remove("unanswered_share")

    def by_policy(
        title: str, names: list[str], column: Callable[[str], dict[str, str]]
    ) -> TextTable:
        columns = [column(name) for name in names]
        rows = [[row, *(cells[row] for cells in columns)] for row in columns[0]]
        return TextTable(title, ["", *map(label, names)], rows)

    def figures(name: str) -> dict[str, str]:
        value, cells = partial(results.value, name), {}
        for figure in measured:
            if figure in ERRORS:
                cells[f"{ERRORS[figure]} (RMSE{unit})"] = amount(value(figure))
            else:
                cells[SHARES[figure]] = percent(value(figure))
        clear = choice.saves_polls(results, name)
        unclear = "none clear" if choice.has_enough_steps(results) else "too few steps"
        if name == DEADBAND:
            unclear = NOT_MEASURED
        sent = "Messages" if results.scenario.on_change else "Polls"
        cells[f"{sent} a step"] = f"{value('polls_per_step'):,.2f}"
        cells["Longest wait (steps)"] = f"{value('max_age_steps'):,.0f}"
        cells["Poll savings"] = times(value("poll_savings")) if clear else unclear
        for part in ("estimator", "schedule"):
            share = value(f"poll_savings_from_{part}")
            cells[f"  from the {part}"] = times(share) if clear else NOT_MEASURED
        return cells

    def differences(name: str) -> dict[str, str]:
        titles = ERRORS | SHARES
        return {titles[figure]: _signed(results.row(name, figure)) for figure in measured}

    def swept(name: str) -> dict[str, str]:
        return {
            f"k = {k}": " / ".join(amount(results.value(name, it, k)) for it in SWEPT)
            for k in results.sweep
        }

    def smallest(name: str) -> dict[str, str]:
        kinds = {"Last values": "smallest_k_last_values", "Estimates": "smallest_k_estimates"}
        found = {kind: results.value(name, figure) for kind, figure in kinds.items()}
        return {kind: NOT_MEASURED if math.isnan(k) else f"{k:.0f}" for kind, k in found.items()}

    found = [
        by_policy(f"k = {results.k} of {len(table.locations):,} locations", results.shown, figures)
    ]
    if others := [name for name in policies if name != ROUND_ROBIN]:
        title = f"Against round robin, in % or points, with {CONFIDENCE:.0%} intervals"
        found.append(by_policy(title, others, differences))
    if len(results.sweep) > 1:
        names = [name for name in policies if all(results.figures(name, k) for k in results.sweep)]
        found.append(by_policy(f"Error of last values / of estimates (RMSE{unit})", names, swept))
    if results.max_error is not None and results.index == 0:
        title = f"Smallest k with an error within {results.max_error:g}{unit}"
        found.append(by_policy(title, policies, smallest))
    if results.thresholds:
        found.append(_alarm_table(results))
    if results.warns:
        found += _warning_tables(results)
    if len(results.scenario.tables) > 1:
        return [each._replace(title=f"{table.quantity}: {each.title}") for each in found]
    return found


def _alarm_table(results: Results) -> TextTable:
    rows = [
        [name, *(f"{number:,.0f}" for number in alarms)]
        for name, alarms in Alarms.of_all(results).items()
    ]
    return TextTable(f"Alarms at k = {results.k}: {spells(results)}", ["", *Alarms._fields], rows)


def _warning_tables(results: Results) -> list[TextTable]:
    table, best = results.table, choice.best_policy(results)
    assert results.scenario.warn_within

    def cells(found: Warnings) -> list[str]:
        early = ahead(found.lead_steps, table) if found.warned else NOT_MEASURED
        return [f"{found.warned:,.0f}", early, f"{found.false:,.0f}"]

    def beside_margin(chance: float) -> list[str]:
        ours, theirs = (Warnings.of(results, name, chance) for name in (best, MARGIN_RULE))
        margin = amount(theirs.margin, table.unit)
        return [
            f"{chance:g}",
            *cells(ours),
            margin,
            f"{theirs.warned:,.0f}",
            f"{theirs.false:,.0f}",
        ]

    header = ["warned of", "ahead", "false"]
    names = [*results.shown, MARGIN_RULE]
    return [
        TextTable(
            f"Warnings within {duration(results.scenario.warn_within, table)}, at warn_chance "
            f"{results.warn_chance:g}: {new_spells(results)}",
            ["", *header],
            [[label(name), *cells(Warnings.of(results, name))] for name in names],
        ),
        TextTable(
            f"By warn_chance, under {label(best)}, and the margin with as many false warnings",
            ["", *header, "margin", "margin: warned of", "margin: false"],
            list(map(beside_margin, results.warn_chances)),
        ),
    ]


def method(results: Results) -> list[str]:
    """Sentences on how the figures were measured, for a reader who has only the output."""
    scenario, steps = results.scenario, len(results.table.times)
    way = "in-process"
    if results.over_http:
        way = "through the HTTP service (other k and seeds in-process)"
    notes = [f"Replayed {steps:,} steps {way}; scoring starts at step {first_scored(steps) + 1:,}."]
    if choice.has_enough_steps(results):
        notes.append(f"Intervals are bootstrapped in blocks of {results.block_steps:,} steps.")
    if scenario.history:
        notes.append("The network was given every reading of the unscored steps.")
    if scenario.on_change:
        notes.append(
            "Under every policy but round robin, the nodes measured at every step, and reported at "
            "their wake-up or on leaving their band. Every message counts, and errors are taken "
            "over all readings, sent or not. The fixed width is one for all locations, set with "
            "hindsight to send as many messages."
        )
    elif scenario.sleep or scenario.plan:
        how = "slept between reports" if scenario.sleep else f"followed {scenario.plan}-step plans"
        notes.append(f"Under every policy but round robin, the nodes {how}.")
    if stand_ins := scenario.stand_ins(results.asked):
        (played,) = set(stand_ins.values())
        notes.append(
            f"Bands are the same under every policy, so {played} also stands for "
            f"{joined(list(stand_ins))}."
        )
    if scenario.loss:
        notes.append(f"{percent(scenario.loss)} of the messages were lost; they count as sent.")
    if any(scenario.thresholds):
        notes.append(
            "A spell is a run of one location's readings beyond the threshold. It is caught if "
            "there is an alarm at any of them. A run of alarms that overlaps no spell is one "
            "false alarm."
        )
    if scenario.warn_within:
        span = count(scenario.warn_within, "step")
        notes.append(
            f"A spell is warned of if a warning stood in the {span} before it. A warning is false "
            f"if no spell follows in that time, and counts once for each {span} that it stands in "
            "vain."
        )
    for side, percentile in scenario.percentiles.items():
        notes.append(f"Alarms are {side} percentile {percentile:g} of each location's readings.")
    if any(table.kind == "angle" for table in scenario.tables):
        notes.append("Errors of an angle are measured the short way round the circle.")
    if scenario.settings:
        given = ", ".join(f"{name} = {value}" for name, value in scenario.settings.items())
        notes.append(f"Settings: {given}.")
    for name in results.policies:
        if (seeds := len(results.seeds(name))) > 1:
            notes.append(f"The figures for {name} are averaged over {seeds} seeds.")
    return notes


def _signed(row: Row) -> str:
    """Format a difference and its interval: in % for an error, in percentage points for a share."""
    relative = row.figure in ERRORS
    shares = [row.difference, row.low, row.high]
    if relative:
        shares = [ratio - 1 for ratio in (row.ratio, row.ratio_low, row.ratio_high)]
    if not math.isfinite(shares[0]):
        return NOT_MEASURED
    middle, low, high = (
        f"{100 * each:+z.1f}" if abs(each) < 100 else f"{100 * each:+.2g}" for each in shares
    )
    return middle + "%" * relative + ("" if math.isnan(shares[1]) else f" ({low} to {high})")
